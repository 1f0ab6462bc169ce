#include "tracer/stacks/v8_source.hpp"

#include <algorithm>
#include <charconv>

namespace reprise {
namespace {

// An ES module's name is a URL.
std::string convert_file_url(std::string_view name) {
    constexpr std::string_view scheme = "file://";
    if (!name.starts_with(scheme)) return std::string(name);
    std::string path;
    for (size_t i = scheme.size(); i < name.size(); i++) {
        auto byte = static_cast<uint8_t>(name[i]);
        if (byte == '%' && i + 2 < name.size()) {
            std::from_chars(name.data() + i + 1, name.data() + i + 3, byte, 16);
            i += 2;
        }
        path += static_cast<char>(byte);
    }
    return path;
}

std::vector<uint32_t> find_line_starts(std::u32string_view source) {
    std::vector<uint32_t> starts{0};
    for (uint32_t i = 0; i < source.size(); i++) {
        const char32_t character = source[i];
        if (character == '\n' || character == U'\u2028' || character == U'\u2029' ||
            (character == '\r' && !source.substr(i + 1).starts_with('\n')))
            starts.push_back(i + 1);
    }
    return starts;
}

}  // namespace

// An entry holds two deltas: of the code offset, above two flag bits, and of the position.
V8SourcePosition V8SourceReader::find_position(V8Value table, uint64_t code_offset) {
    V8SourcePosition position;
    if (!heap_.has_type(table, "type_TrustedByteArray__TRUSTED_BYTE_ARRAY_TYPE")) return position;
    GuestAddress cursor = heap_.get_data(table);
    const GuestAddress end = cursor + heap_.get_length(table);
    // Offsets start at -1, which stands for the function's entry.
    for (uint64_t next_offset = 0; cursor < end;) {
        next_offset += memory_.read_leb128(cursor) >> 2;
        if (next_offset > code_offset + 1) break;
        position.bits += static_cast<uint64_t>(decode_zigzag(memory_.read_leb128(cursor)));
    }
    return position;
}

// A compiled function's name is in its ScopeInfo, after the names and flags of the context's variables. Two
// slots later comes the name that V8 inferred for an anonymous function.
std::string V8SourceReader::read_function_name(V8Value function) {
    constexpr uint64_t max_inline_names = 75;  // more are in one hash table
    const V8Value scope =
        heap_.read_field(function, "class_SharedFunctionInfo__name_or_scope_info__Tagged_NameOrScopeInfoT_");
    if (heap_.is_string(scope)) return encode_utf8(heap_.read_string(scope, max_name_length));
    if (!heap_.has_type(scope, "type_ScopeInfo__SCOPE_INFO_TYPE")) return {};
    const auto read_slot = [&](uint64_t index) {
        return heap_.read_field(scope, (1 + index) * sizeof(V8Value));
    };
    const uint64_t variable_count =
        V8Heap::to_integer(read_slot(heap_.get_constant("scopeinfo_idx_ncontextlocals")));
    const uint64_t name_index = heap_.get_constant("scopeinfo_idx_first_vars") + variable_count +
                                (variable_count < max_inline_names ? variable_count : 1);
    if (!heap_.is_string(read_slot(name_index))) return {};
    const std::u32string name = heap_.read_string(read_slot(name_index), max_name_length);
    return encode_utf8(name.empty() ? heap_.read_string(read_slot(name_index + 2), max_name_length) : name);
}

int V8SourceReader::find_line(V8Value script, uint32_t offset) {
    const auto [entry, is_new] = line_starts_.try_emplace(script);
    std::vector<uint32_t>& starts = entry->second;
    if (is_new) {
        constexpr uint64_t max_source_length = 16 << 20;
        const std::u32string source =
            heap_.read_string(heap_.read_field(script, "class_Script__source__Object"), max_source_length);
        starts = find_line_starts(source);
        starts.push_back(static_cast<uint32_t>(source.size()) + 1);
    }
    const auto next_line = std::ranges::upper_bound(starts, offset);
    if (next_line == starts.end()) return 0;
    const V8Value line_offset =
        heap_.read_field(script, heap_.get_constant("class_Script__name__Object") + 8);
    return static_cast<int>(V8Heap::to_integer(line_offset) + (next_line - starts.begin()));
}

std::optional<StackFrame> V8SourceReader::describe_function(V8Value function, V8SourcePosition position) {
    const V8Value script = heap_.read_field(function, "class_SharedFunctionInfo__script__Tagged_HeapObject_");
    if (!heap_.has_type(script, "type_Script__SCRIPT_TYPE")) return std::nullopt;
    const std::string name = read_function_name(function);
    const std::string file = encode_utf8(
        heap_.read_string(heap_.read_field(script, "class_Script__name__Object"), max_name_length));
    const std::optional<uint32_t> offset = position.get_script_offset();
    return StackFrame{.function = name.empty() ? "<anonymous>" : name,
                      .file = file.empty() ? "<eval>" : convert_file_url(file),
                      .line = offset ? find_line(script, *offset) : 0,
                      .language = Language::javascript};
}

}  // namespace reprise
