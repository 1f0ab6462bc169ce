#include "tracer/code/function_table.hpp"

#include <dwarf.h>

#include <algorithm>

#include "tracer/code/go_table.hpp"

namespace reprise {
namespace {

// Reads the fields of .eh_frame one after another. Past the end they are all zero.
struct FrameCursor {
    std::string_view bytes;
    uint64_t address;  // of bytes[0]
    uint64_t offset = 0;

    template <typename T>
    T read_next() {
        offset += sizeof(T);
        return load_at<T>(bytes, offset - sizeof(T));
    }

    void skip_leb128() {
        while (read_next<uint8_t>() & 0x80) {
        }
    }

    // 0 for the encodings that no x86-64 toolchain uses for code.
    uint64_t read_number(uint8_t encoding) {
        switch (encoding & 0x0f) {
            case DW_EH_PE_udata4: return read_next<uint32_t>();
            case DW_EH_PE_sdata4: return static_cast<uint64_t>(int64_t{read_next<int32_t>()});
            case DW_EH_PE_absptr:
            case DW_EH_PE_udata8:
            case DW_EH_PE_sdata8: return read_next<uint64_t>();
            default: return 0;
        }
    }

    uint64_t read_pointer(uint8_t encoding) {
        const uint64_t base = (encoding & 0x70) == DW_EH_PE_pcrel ? address + offset : 0;
        const uint64_t distance = read_number(encoding);
        return distance == 0 ? 0 : base + distance;
    }
};

struct CommonFrameInfo {
    uint8_t encoding = DW_EH_PE_absptr;
    bool has_landing_pads = false;
    bool is_signal_frame = false;
};

CommonFrameInfo read_common_info(FrameCursor cursor) {
    cursor.read_next<uint8_t>();  // version
    std::string augmentation;
    while (const char letter = cursor.read_next<char>()) augmentation += letter;
    // The two alignments, the return address column and the size of what the letters describe.
    for (int field = 0; field < 4; ++field) cursor.skip_leb128();
    CommonFrameInfo info;
    for (const char letter : augmentation) {
        if (letter == 'R') info.encoding = cursor.read_next<uint8_t>();
        if (letter == 'P') cursor.read_number(cursor.read_next<uint8_t>());
        if (letter == 'L') info.has_landing_pads = cursor.read_next<uint8_t>() != DW_EH_PE_omit;
        if (letter == 'S') info.is_signal_frame = true;
    }
    return info;
}

// Static programs have only the section, and programs without section headers only the segment.
AddressRange find_eh_frame(const ElfFile& elf) {
    if (const Elf64_Shdr* section = elf.find_section(".eh_frame"))
        return {section->sh_addr, section->sh_addr + section->sh_size};
    for (const Elf64_Phdr& segment : elf.segments()) {
        if (segment.p_type != PT_GNU_EH_FRAME) continue;
        const std::string header = elf.read_loaded(segment.p_vaddr, 12);
        return {FrameCursor{header, segment.p_vaddr, 4}.read_pointer(load_at<uint8_t>(header, 1)),
                UINT64_MAX};
    }
    return {};
}

void add_unwind_entries(const ElfFile& elf, std::vector<Function>& functions) {
    const AddressRange range = find_eh_frame(elf);
    const std::string bytes = elf.read_loaded(range.begin, range.end - range.begin);
    std::unordered_map<uint64_t, CommonFrameInfo> common;
    for (uint64_t offset = 0, size = 0; (size = load_at<uint32_t>(bytes, offset)) != 0; offset += 4 + size) {
        FrameCursor cursor{std::string_view(bytes).substr(offset + 4, size), range.begin + offset + 4};
        const auto distance_to_common = cursor.read_next<uint32_t>();
        if (distance_to_common == 0) {
            common[offset] = read_common_info(cursor);
            continue;
        }
        // The entry of a signal trampoline starts a byte early, which may be inside an instruction.
        const auto info = common.find(offset + 4 - distance_to_common);
        if (info == common.end() || info->second.is_signal_frame) continue;
        const uint64_t begin = cursor.read_pointer(info->second.encoding);
        functions.push_back(
            {{begin, begin + cursor.read_number(info->second.encoding)}, info->second.has_landing_pads});
    }
}

void add_symbols(std::string_view table, std::vector<Function>& functions) {
    for (uint64_t offset = 0; offset < table.size(); offset += sizeof(Elf64_Sym)) {
        const auto symbol = load_at<Elf64_Sym>(table, offset);
        const int type = ELF64_ST_TYPE(symbol.st_info);
        if ((type == STT_FUNC || type == STT_GNU_IFUNC) && symbol.st_shndx != SHN_UNDEF)
            functions.push_back({{symbol.st_value, symbol.st_value + symbol.st_size}});
    }
}

void add_constructors(std::string_view table, std::vector<Function>& functions) {
    for (uint64_t offset = 0; offset < table.size(); offset += sizeof(uint64_t)) {
        const auto address = load_at<uint64_t>(table, offset);
        functions.push_back({{address, address}});
    }
}

std::vector<Function> find_declared_functions(const ElfFile& elf) {
    std::vector<Function> functions;
    if (elf.entry() != 0) functions.push_back({{elf.entry(), elf.entry()}});
    add_unwind_entries(elf, functions);
    const GoTable go(elf);
    for (uint64_t i = 0; i < go.size(); ++i) functions.push_back({go.get_function(i)});
    for (const char* name : {".symtab", ".dynsym"})
        if (const Elf64_Shdr* section = elf.find_section(name)) add_symbols(elf.read(*section), functions);
    for (const char* name : {".init_array", ".fini_array"})
        if (const Elf64_Shdr* section = elf.find_section(name))
            add_constructors(elf.read(*section), functions);
    return functions;
}

}  // namespace

FunctionTable::FunctionTable(const ElfFile& elf) {
    std::vector<Function> declared = find_declared_functions(elf);
    std::ranges::stable_sort(declared, {}, &Function::begin);
    for (const Function& function : declared) {
        const AddressRange* code = elf.find_code_range(function.begin);
        if (code == nullptr || function.begin == 0 || function.end > code->end) continue;
        if (entries_.empty() || entries_.back() != function.begin) entries_.push_back(function.begin);
        if (function.end <= function.begin) continue;
        if (functions_.empty() || functions_.back().end <= function.begin) functions_.push_back(function);
        functions_.back().end = std::max(functions_.back().end, function.end);
        functions_.back().has_landing_pads |= function.has_landing_pads;
    }
}

const Function* FunctionTable::find_containing(uint64_t address) const {
    const auto function = std::ranges::upper_bound(functions_, address, {}, &Function::end);
    return function != functions_.end() && function->contains(address) ? &*function : nullptr;
}

const Function* FunctionTable::find_preceding(uint64_t address) const {
    const auto next = std::ranges::upper_bound(functions_, address, {}, &Function::end);
    return next == functions_.begin() ? nullptr : &*std::prev(next);
}

Function FunctionTable::find_gap(uint64_t address, AddressRange code) const {
    const auto next = std::ranges::upper_bound(functions_, address, {}, &Function::end);
    if (const Function* last = find_preceding(address)) code.begin = std::max(code.begin, last->end);
    if (next != functions_.end()) code.end = std::min(code.end, next->begin);
    return {code, false, false};
}

std::span<const uint64_t> FunctionTable::get_entries_in(AddressRange range) const {
    return {std::ranges::lower_bound(entries_, range.begin), std::ranges::lower_bound(entries_, range.end)};
}

}  // namespace reprise
