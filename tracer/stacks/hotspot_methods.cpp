#include "tracer/stacks/hotspot_methods.hpp"

#include <algorithm>
#include <utility>

#include "tracer/stacks/script_frames.hpp"

namespace reprise {
namespace {

// Where a compiled method (nmethod) keeps its debug information.
struct DebugInformation {
    GuestAddress descriptors;  // PcDescs, by ascending pc
    GuestAddress descriptors_end;
    GuestAddress scopes;
    GuestAddress metadata;  // the Methods that scopes refer to, numbered from 1
};

// Version 23 moved the descriptors and scopes out of the code cache, and version 25 the metadata.
DebugInformation locate_debug_information(const HotSpotStructs& structs, GuestAddress blob) {
    const auto read_offset = [&](std::string_view name) { return structs.read_unsigned(blob, name); };
    if (!structs.has_field("nmethod::_immutable_data"))
        return {.descriptors = blob + read_offset("nmethod::_scopes_pcs_offset"),
                .descriptors_end = blob + read_offset("nmethod::_dependencies_offset"),
                .scopes = structs.read_field(blob, "CompiledMethod::_scopes_data_begin"),
                .metadata = blob + read_offset("nmethod::_metadata_offset")};
    const GuestAddress data = structs.read_field(blob, "nmethod::_immutable_data");
    const GuestAddress scopes = data + read_offset("nmethod::_scopes_data_offset");
    return {.descriptors = data + read_offset("nmethod::_scopes_pcs_offset"),
            .descriptors_end = scopes,
            .scopes = scopes,
            .metadata = structs.has_field("CodeBlob::_mutable_data")
                            ? structs.read_field(blob, "CodeBlob::_mutable_data") +
                                  read_offset("CodeBlob::_relocation_size")
                            : blob + read_offset("CodeBlob::_data_offset") +
                                  read_offset("nmethod::_metadata_offset")};
}

}  // namespace

GuestAddress HotSpotMethods::get_bytecode(GuestAddress method) const {
    return structs_.read_field(method, "Method::_constMethod") + structs_.get_type_size("ConstMethod");
}

uint64_t HotSpotMethods::get_bytecode_size(GuestAddress method) const {
    return structs_.read_unsigned(structs_.read_field(method, "Method::_constMethod"),
                                  "ConstMethod::_code_size");
}

std::string HotSpotMethods::read_symbol(GuestAddress symbol) const {
    return memory_.read_bytes(structs_.get_field_address(symbol, "Symbol::_body"),
                              std::min(structs_.read_unsigned(symbol, "Symbol::_length"), max_name_length));
}

// The table follows the bytecode, and is not sorted. An entry is a byte with both deltas, or 0xff and then
// both.
int HotSpotMethods::find_line(GuestAddress method, uint64_t bytecode_index) const {
    constexpr uint64_t has_line_table = 1;
    const uint64_t flags = structs_.read_unsigned(
        structs_.read_field(method, "Method::_constMethod"),
        structs_.has_field("ConstMethod::_flags") ? "ConstMethod::_flags" : "ConstMethod::_flags._flags");
    if ((flags & has_line_table) == 0 || bytecode_index >= get_bytecode_size(method)) return 0;
    GuestAddress cursor = get_bytecode(method) + get_bytecode_size(method);
    int64_t index = 0, line = 0, best_index = 0, best_line = 0;
    while (const auto entry = memory_.read<uint8_t>(std::exchange(cursor, cursor + 1))) {
        index += entry == 0xff ? decode_zigzag(structs_.read_compressed(cursor)) : entry >> 3;
        line += entry == 0xff ? decode_zigzag(structs_.read_compressed(cursor)) : entry & 7;
        if (index >= best_index && std::cmp_less_equal(index, bytecode_index)) {
            best_index = index;
            best_line = line;
        }
    }
    return static_cast<int>(best_line);
}

StackFrame HotSpotMethods::describe_method(GuestAddress method, uint64_t bytecode_index) const {
    const GuestAddress definition = structs_.read_field(method, "Method::_constMethod");
    const GuestAddress pool = structs_.read_field(definition, "ConstMethod::_constants");
    const auto read_pool_symbol = [&](uint64_t index) {
        return index == 0 ? ""
                          : read_symbol(memory_.read_pointer(pool + structs_.get_type_size("ConstantPool") +
                                                             8 * index));
    };
    std::string class_name = read_symbol(
        structs_.read_field(structs_.read_field(pool, "ConstantPool::_pool_holder"), "Klass::_name"));
    std::ranges::replace(class_name, '/', '.');
    return {.function = class_name + "." +
                        read_pool_symbol(structs_.read_unsigned(definition, "ConstMethod::_name_index")),
            .file = read_pool_symbol(structs_.read_unsigned(pool, "ConstantPool::_source_file_name_index")),
            .line = find_line(method, bytecode_index),
            .language = Language::java};
}

// A code heap's segment map has, for each segment, a distance back toward the first segment of its block.
GuestAddress HotSpotMethods::find_blob(GuestAddress address) const {
    constexpr uint8_t free_segment = 0xff;
    const GuestAddress heaps = structs_.read_static("CodeCache::_heaps");
    for (uint64_t i = 0; i < structs_.read_unsigned(heaps, "GrowableArrayBase::_len"); i++) {
        const GuestAddress heap =
            memory_.read_pointer(structs_.read_field(heaps, "GrowableArray<int>::_data") + 8 * i);
        const GuestAddress space = structs_.get_field_address(heap, "CodeHeap::_memory");
        const GuestAddress start = structs_.read_field(space, "VirtualSpace::_low");
        if (address < start || address >= structs_.read_field(space, "VirtualSpace::_high")) continue;
        const GuestAddress map =
            structs_.read_field(structs_.get_field_address(heap, "CodeHeap::_segmap"), "VirtualSpace::_low");
        const uint64_t shift = structs_.read_unsigned(heap, "CodeHeap::_log2_segment_size") % 64;
        uint64_t segment = (address - start) >> shift;
        while (const auto distance = memory_.read<uint8_t>(map + segment)) {
            if (distance == free_segment) return GuestAddress::null;
            segment -= distance;
        }
        return start + (segment << shift) + structs_.get_type_size("HeapBlock");
    }
    return GuestAddress::null;
}

GuestAddress HotSpotMethods::get_code_start(GuestAddress blob) const {
    return structs_.has_field("CodeBlob::_code_begin")
               ? structs_.read_field(blob, "CodeBlob::_code_begin")
               : blob + structs_.read_unsigned(blob, "CodeBlob::_code_offset");
}

bool HotSpotMethods::is_compiled_method(GuestAddress blob) const {
    return memory_.read_c_string(structs_.read_field(blob, "CodeBlob::_name")).ends_with("nmethod");
}

// A descriptor covers the instructions before its pc, and points to a chain of scopes, innermost first.
Stack HotSpotMethods::describe_compiled_method(GuestAddress blob, GuestAddress pc,
                                               bool is_return_address) const {
    const DebugInformation information = locate_debug_information(structs_, blob);
    const auto min_pc_offset = static_cast<int64_t>(pc - get_code_start(blob) + (is_return_address ? 0 : 1));
    uint64_t scope = 0;
    for (GuestAddress descriptor = information.descriptors;
         descriptor < information.descriptors_end && scope == 0;
         descriptor = descriptor + structs_.get_type_size("PcDesc"))
        if (structs_.read_field<int32_t>(descriptor, "PcDesc::_pc_offset") >= min_pc_offset)
            scope = structs_.read_unsigned(descriptor, "PcDesc::_scope_decode_offset");
    if (scope == 0) {
        const char* field =
            structs_.has_field("nmethod::_method") ? "nmethod::_method" : "CompiledMethod::_method";
        return {describe_method(structs_.read_field(blob, field), UINT64_MAX)};
    }

    Stack stack;
    while (scope != 0 && stack.size() < max_script_frames) {
        GuestAddress cursor = information.scopes + scope;
        scope = structs_.read_compressed(cursor);
        const uint64_t method_number = structs_.read_compressed(cursor);
        const uint64_t bytecode_index =
            std::max(structs_.read_compressed(cursor), 1U) - 1;  // 0 is the method's entry
        stack.push_back(describe_method(memory_.read_pointer(information.metadata + 8 * (method_number - 1)),
                                        bytecode_index));
    }
    return stack;
}

}  // namespace reprise
