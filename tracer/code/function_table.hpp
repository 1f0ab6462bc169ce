// Where a file says that it has functions: in unwind entries, symbols and Go's function table.
#pragma once

#include <span>

#include "tracer/code/elf_file.hpp"

namespace reprise {

struct Function : AddressRange {
    bool has_landing_pads = false;  // code that only an exception reaches
    bool is_declared = true;        // false for a gap between functions, which may hold anything
};

class FunctionTable {
public:
    explicit FunctionTable(const ElfFile& elf);

    // Functions that overlap have been made one. Null if there is none.
    const Function* find_containing(uint64_t address) const;
    const Function* find_preceding(uint64_t address) const;

    // The part of `code` between two functions that holds `address`, which must be in none.
    Function find_gap(uint64_t address, AddressRange code) const;

    // Where execution is known to start: functions, symbols without a size, the entry point, constructors.
    std::span<const uint64_t> get_entries_in(AddressRange range) const;

private:
    std::vector<Function> functions_;
    std::vector<uint64_t> entries_;
};

}  // namespace reprise
