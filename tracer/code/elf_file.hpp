// An x86-64 ELF file that may be malformed, or shrink while it is read. It is therefore never mapped,
// and whatever is missing reads as empty. Addresses are the file's own, before relocation.
#pragma once

#include <elf.h>

#include <cstring>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "base/unique_fd.hpp"

namespace reprise {

struct AddressRange {
    uint64_t begin = 0;
    uint64_t end = 0;

    bool contains(uint64_t address) const { return begin <= address && address < end; }
};

// The object at `offset`, or zeros if `bytes` ends before it does.
template <typename T>
T load_at(std::string_view bytes, uint64_t offset) {
    T object{};
    if (offset <= bytes.size() && bytes.size() - offset >= sizeof object)
        std::memcpy(&object, bytes.data() + offset, sizeof object);
    return object;
}

class ElfFile {
public:
    // Any other kind of file has no segments and no sections.
    ElfFile(UniqueFd file, uint64_t size);

    uint64_t entry() const { return entry_; }
    const std::vector<Elf64_Phdr>& segments() const { return segments_; }
    const std::vector<Elf64_Shdr>& sections() const { return sections_; }
    const Elf64_Shdr* find_section(std::string_view name) const;

    // What is loaded executable and is not known to be data, in order and without overlaps.
    const std::vector<AddressRange>& code() const { return code_; }
    const AddressRange* find_code_range(uint64_t address) const;
    uint64_t get_code_size() const;

    // Whether the loader or the program is expected to write to the code.
    bool has_self_modifying_code() const;

    // These consider only executable segments.
    std::optional<uint64_t> to_address(uint64_t offset) const;
    std::optional<uint64_t> to_offset(uint64_t address) const;

    std::string read(const Elf64_Shdr& section) const { return read(section.sh_offset, section.sh_size); }
    // Stops at the end of the segment.
    std::string read_loaded(uint64_t address, uint64_t max_size) const;
    // At least the whole instruction at `address`. Buffered, and valid as long as this object.
    std::string_view read_code(uint64_t address);

    // Whether a read fell short of the size that the file had.
    bool has_shrunk() const { return has_shrunk_; }

private:
    std::string read(uint64_t offset, uint64_t max_size) const;
    template <typename T>
    std::vector<T> read_table(uint64_t offset, size_t count) const;
    void find_code();
    void add_code(AddressRange segment);

    UniqueFd file_;
    uint64_t size_;
    mutable bool has_shrunk_ = false;
    uint64_t entry_ = 0;
    std::vector<Elf64_Phdr> segments_;
    std::vector<Elf64_Shdr> sections_;
    std::string section_names_;
    std::vector<AddressRange> code_;
    std::unordered_map<uint64_t, std::string> blocks_;
};

}  // namespace reprise
