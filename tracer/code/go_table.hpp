// The table of functions that Go's runtime needs, and that a stripped Go program therefore still has.
#pragma once

#include "tracer/code/elf_file.hpp"

namespace reprise {

class GoTable {
public:
    // Empty for any other program.
    explicit GoTable(const ElfFile& elf);

    uint64_t size() const { return count_; }
    AddressRange get_function(uint64_t index) const { return {get_start(index), get_start(index + 1)}; }

    // Empty if there is no function at `address`, or Go is older than 1.18.
    std::string find_name(uint64_t address) const;
    std::string_view get_name(uint64_t index) const;

private:
    bool read_header();
    uint64_t read_header_word(uint64_t index) const { return load_at<uint64_t>(bytes_, header_ + 8 * index); }
    uint64_t get_start(uint64_t index) const;

    std::string bytes_;
    uint64_t header_ = 0;  // this and the next are offsets into `bytes_`
    uint64_t rows_ = 0;
    uint64_t count_ = 0;
    uint64_t text_ = 0;
    bool is_relative_ = false;  // rows are pairs of 32-bit offsets, not of 64-bit words
};

}  // namespace reprise
