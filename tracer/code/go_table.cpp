#include "tracer/code/go_table.hpp"

namespace reprise {

GoTable::GoTable(const ElfFile& elf) {
    const Elf64_Shdr* text = elf.find_section(".text");
    if (text == nullptr || (!elf.find_section(".go.buildinfo") && !elf.find_section(".gopclntab"))) return;
    text_ = text->sh_addr;
    // An external linker folds the table of a PIE program into .data.rel.ro.
    for (const char* name : {".gopclntab", ".data.rel.ro.gopclntab", ".data.rel.ro"}) {
        const Elf64_Shdr* section = elf.find_section(name);
        if (section == nullptr) continue;
        bytes_ = elf.read(*section);
        constexpr std::string_view rest_of_magic("\xff\xff\xff\0\0\x01\x08", 7);
        for (size_t at = 0; (at = bytes_.find(rest_of_magic, at + 1)) != std::string::npos;) {
            header_ = at - 1;
            if (read_header()) return;
        }
    }
}

// The runtime's pcHeader, whose first byte gives its layout.
bool GoTable::read_header() {
    const auto layout = load_at<uint8_t>(bytes_, header_);
    switch (layout) {
        case 0xfb: rows_ = header_ + 16; break;                   // Go 1.2
        case 0xfa: rows_ = header_ + read_header_word(7); break;  // Go 1.16
        case 0xf0:                                                // Go 1.18
        case 0xf1: rows_ = header_ + read_header_word(8); break;  // Go 1.20
        default: return false;
    }
    is_relative_ = layout <= 0xf1;
    const uint64_t count = read_header_word(1);
    if (count == 0 || rows_ > bytes_.size() || count > (bytes_.size() - rows_) / (is_relative_ ? 8 : 16))
        return false;
    count_ = count;
    if (is_relative_ && read_header_word(3) != 0) text_ = read_header_word(3);
    return true;
}

uint64_t GoTable::get_start(uint64_t index) const {
    return is_relative_ ? text_ + load_at<uint32_t>(bytes_, rows_ + 8 * index)
                        : load_at<uint64_t>(bytes_, rows_ + 16 * index);
}

std::string_view GoTable::get_name(uint64_t index) const {
    const uint64_t record = rows_ + load_at<uint32_t>(bytes_, rows_ + 8 * index + 4);
    const uint64_t name = header_ + read_header_word(4) + load_at<uint32_t>(bytes_, record + 4);
    return is_relative_ && name < bytes_.size() ? &bytes_[name] : "";
}

std::string GoTable::find_name(uint64_t address) const {
    for (uint64_t index = 0; index < count_; ++index)
        if (get_function(index).contains(address)) return std::string(get_name(index));
    return {};
}

}  // namespace reprise
