// The symbols of one mapped ELF file, looked up by name.
#pragma once

#include <optional>
#include <string>

#include "tracer/code/elf_file.hpp"
#include "tracer/guest_address.hpp"

namespace reprise {

struct Symbol {
    GuestAddress address;
    uint64_t size;
};

class SymbolTable {
public:
    // `start` is the address at which the first page of the file `path` is mapped.
    SymbolTable(std::string path, GuestAddress start);

    const std::string& get_path() const { return path_; }

    // Searches .dynsym, for data that the file defines.
    std::optional<Symbol> find_export(std::string_view name) const { return find_symbol(exports_, name); }

    // Null if there is no such export, so that reading it throws BadAddress.
    GuestAddress get_export(std::string_view name) const {
        return find_export(name).value_or(Symbol{}).address;
    }

    // Reads and searches .symtab, which is larger, and absent from a stripped file.
    std::optional<Symbol> find_local_symbol(std::string_view name) const {
        return find_symbol(read_section(SHT_SYMTAB), name);
    }

private:
    struct Section {
        std::string entries;
        std::string names;
    };

    Section read_section(uint32_t type) const;
    std::optional<Symbol> find_symbol(const Section& section, std::string_view name) const;

    std::string path_;
    ElfFile file_;
    GuestAddress load_bias_{};
    Section exports_;
};

// A file that cannot be opened is empty.
ElfFile open_elf_file(const std::string& path);

}  // namespace reprise
