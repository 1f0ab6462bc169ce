// Programs and interpreters: opening them as inputs, and mapping them at addresses of our choice.
#pragma once

#include <elf.h>

#include "detcore/stub/fs/path.hpp"

namespace reprise::stub {

struct OpenImage {
    Fd fd;  // known to the kernel alone
    Inode* inode;
};

// Opens what the guest may execute, and logs it. Ends the call otherwise.
OpenImage open_image(Path& path);

class ElfFile {
public:
    // Reads the headers.
    explicit ElfFile(OpenImage image);

    bool is_elf() const { return is_elf_; }
    bool is_loadable() const { return is_loadable_; }
    bool is_32_bit() const { return is_elf_ && header_.e_ident[EI_CLASS] == ELFCLASS32; }
    bool is_32_bit_loader() const;
    bool is_position_independent() const { return header_.e_type == ET_DYN; }
    bool needs_executable_stack() const;

    // False if it has none.
    bool read_interpreter(PathString& name) const;

    struct LoadedImage {
        uint64_t bias;
        uint64_t begin, end;
        uint64_t entry;
        uint64_t headers, header_count;
    };
    LoadedImage load() const;

private:
    std::span<const Elf64_Phdr> segments() const { return std::span(segments_).first(header_.e_phnum); }
    void load_segment(const Elf64_Phdr& segment, uint64_t bias) const;

    OpenImage image_;
    bool is_elf_;
    bool is_loadable_;
    Elf64_Ehdr header_{};
    std::array<Elf64_Phdr, 128> segments_;
};

}  // namespace reprise::stub
