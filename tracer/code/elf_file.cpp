#include "tracer/code/elf_file.hpp"

#include <algorithm>

#include "tracer/code/decoder.hpp"

namespace reprise {
namespace {

// Small-model code cannot be larger, and this keeps sums of addresses and sizes from overflowing.
constexpr uint64_t max_segment_size = uint64_t{1} << 31;
constexpr uint64_t max_address = uint64_t{1} << 47;

bool is_code(const Elf64_Phdr& segment) { return segment.p_type == PT_LOAD && (segment.p_flags & PF_X); }

}  // namespace

ElfFile::ElfFile(UniqueFd file, uint64_t size) : file_(std::move(file)), size_(size) {
    const auto header = load_at<Elf64_Ehdr>(read(0, sizeof(Elf64_Ehdr)), 0);
    if (std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != ELFCLASS64 ||
        header.e_machine != EM_X86_64)
        return;
    entry_ = header.e_entry;
    segments_ = read_table<Elf64_Phdr>(header.e_phoff, header.e_phnum);
    sections_ = read_table<Elf64_Shdr>(header.e_shoff, header.e_shnum);
    if (header.e_shstrndx < sections_.size()) section_names_ = read(sections_[header.e_shstrndx]);
    find_code();
}

// Even if segments overlap, an address in code must have one offset.
void ElfFile::find_code() {
    std::stable_partition(segments_.begin(), segments_.end(), is_code);
    uint64_t code_end = 0;
    for (Elf64_Phdr segment : std::exchange(segments_, {})) {
        if (segment.p_offset >= size_ || segment.p_vaddr >= max_address) continue;
        segment.p_filesz = std::min({segment.p_filesz, size_ - segment.p_offset, max_segment_size});
        if (is_code(segment)) {
            if (segment.p_vaddr < code_end) continue;
            code_end = segment.p_vaddr + segment.p_filesz;
            add_code({segment.p_vaddr, code_end});
        }
        segments_.push_back(segment);
    }
}

// Some linkers put constants and unwind tables in the code's segment. Sections, if there are any, tell them
// apart.
void ElfFile::add_code(AddressRange segment) {
    std::vector<Elf64_Shdr> inside;
    std::ranges::copy_if(sections_, std::back_inserter(inside), [&](const Elf64_Shdr& section) {
        return (section.sh_flags & SHF_ALLOC) && section.sh_type != SHT_NOBITS && section.sh_size != 0 &&
               segment.contains(section.sh_addr);
    });
    std::ranges::sort(inside, {}, &Elf64_Shdr::sh_addr);
    const size_t ranges_before = code_.size();
    bool follows_code = false;
    for (const Elf64_Shdr& section : inside) {
        const bool is_executable = (section.sh_flags & SHF_EXECINSTR) != 0;
        const uint64_t end = section.sh_addr + std::min(section.sh_size, segment.end - section.sh_addr);
        if (is_executable && (follows_code || (!code_.empty() && section.sh_addr < code_.back().end))) {
            code_.back().end = std::max(code_.back().end, end);
        } else if (is_executable) {
            code_.push_back({section.sh_addr, end});
        }
        follows_code = is_executable;
    }
    if (code_.size() == ranges_before) code_.push_back(segment);
}

std::string ElfFile::read(uint64_t offset, uint64_t max_size) const {
    if (offset >= size_) return {};
    std::string bytes(std::min({max_size, size_ - offset, max_segment_size / 2}), '\0');
    const ssize_t size = ::pread(file_.get(), bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (size != std::ssize(bytes)) has_shrunk_ = true;
    bytes.resize(static_cast<size_t>(std::max<ssize_t>(size, 0)));
    return bytes;
}

template <typename T>
std::vector<T> ElfFile::read_table(uint64_t offset, size_t count) const {
    const std::string bytes = read(offset, count * sizeof(T));
    std::vector<T> table(bytes.size() / sizeof(T));
    for (size_t i = 0; i < table.size(); ++i) table[i] = load_at<T>(bytes, i * sizeof(T));
    return table;
}

const Elf64_Shdr* ElfFile::find_section(std::string_view name) const {
    for (const Elf64_Shdr& section : sections_)
        if (section.sh_name < section_names_.size() && name == &section_names_[section.sh_name])
            return &section;
    return nullptr;
}

const AddressRange* ElfFile::find_code_range(uint64_t address) const {
    for (const AddressRange& range : code_)
        if (range.contains(address)) return &range;
    return nullptr;
}

uint64_t ElfFile::get_code_size() const {
    uint64_t size = 0;
    for (const AddressRange& range : code_) size += range.end - range.begin;
    return size;
}

bool ElfFile::has_self_modifying_code() const {
    for (const Elf64_Phdr& segment : segments_) {
        if (is_code(segment) && (segment.p_flags & PF_W)) return true;
        if (segment.p_type != PT_DYNAMIC) continue;
        for (const Elf64_Dyn& entry :
             read_table<Elf64_Dyn>(segment.p_offset, segment.p_filesz / sizeof(Elf64_Dyn)))
            if (entry.d_tag == DT_TEXTREL || (entry.d_tag == DT_FLAGS && (entry.d_un.d_val & DF_TEXTREL)))
                return true;
    }
    return false;
}

std::optional<uint64_t> ElfFile::to_address(uint64_t offset) const {
    for (const Elf64_Phdr& segment : segments_)
        if (is_code(segment) && offset - segment.p_offset < segment.p_filesz)
            return segment.p_vaddr + (offset - segment.p_offset);
    return std::nullopt;
}

std::optional<uint64_t> ElfFile::to_offset(uint64_t address) const {
    for (const Elf64_Phdr& segment : segments_)
        if (is_code(segment) && address - segment.p_vaddr < segment.p_filesz)
            return segment.p_offset + (address - segment.p_vaddr);
    return std::nullopt;
}

std::string ElfFile::read_loaded(uint64_t address, uint64_t max_size) const {
    for (const Elf64_Phdr& segment : segments_) {
        const uint64_t skipped = address - segment.p_vaddr;
        if (segment.p_type == PT_LOAD && skipped < segment.p_filesz)
            return read(segment.p_offset + skipped, std::min(max_size, segment.p_filesz - skipped));
    }
    return {};
}

std::string_view ElfFile::read_code(uint64_t address) {
    constexpr uint64_t block_size = 4096;
    const AddressRange* range = find_code_range(address);
    if (range == nullptr) return {};
    const uint64_t skipped = (address - range->begin) % block_size;
    const auto [block, is_new] = blocks_.try_emplace(address - skipped);
    if (is_new) block->second = read_loaded(block->first, block_size + max_instruction_length);
    return std::string_view(block->second).substr(std::min(skipped, block->second.size()));
}

}  // namespace reprise
