#include "tracer/stacks/symbol_table.hpp"

#include <unistd.h>

#include <algorithm>

#include "base/files.hpp"

namespace reprise {

ElfFile open_elf_file(const std::string& path) {
    UniqueFd file = try_open_to_read(path);
    const off_t size = std::max<off_t>(::lseek(file.get(), 0, SEEK_END), 0);
    return {std::move(file), static_cast<uint64_t>(size)};
}

SymbolTable::SymbolTable(std::string path, GuestAddress start)
    : path_(std::move(path)), file_(open_elf_file(path_)), exports_(read_section(SHT_DYNSYM)) {
    uint64_t link_address = UINT64_MAX;
    for (const Elf64_Phdr& segment : file_.segments())
        if (segment.p_type == PT_LOAD) link_address = std::min(link_address, segment.p_vaddr);
    load_bias_ = start - page_floor(link_address);
}

SymbolTable::Section SymbolTable::read_section(uint32_t type) const {
    const std::vector<Elf64_Shdr>& sections = file_.sections();
    const auto section = std::ranges::find(sections, type, &Elf64_Shdr::sh_type);
    if (section == sections.end() || section->sh_link >= sections.size()) return {};
    return {file_.read(*section), file_.read(sections[section->sh_link])};
}

std::optional<Symbol> SymbolTable::find_symbol(const Section& section, std::string_view name) const {
    for (size_t offset = 0; offset < section.entries.size(); offset += sizeof(Elf64_Sym)) {
        const auto entry = load_at<Elf64_Sym>(section.entries, offset);
        if (ELF64_ST_TYPE(entry.st_info) == STT_OBJECT && entry.st_shndx != SHN_UNDEF &&
            entry.st_name < section.names.size() && section.names.c_str() + entry.st_name == name)
            return Symbol{load_bias_ + entry.st_value, entry.st_size};
    }
    return std::nullopt;
}

}  // namespace reprise
