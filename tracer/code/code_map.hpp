// Tells a file's instructions from its data, decoding only the functions that it is asked about.
#pragma once

#include "tracer/code/flow.hpp"

namespace reprise {

class CodeMap {
public:
    explicit CodeMap(ElfFile& elf) : elf_(elf), table_(elf) {}

    ElfFile& elf() { return elf_; }
    const FunctionTable& table() const { return table_; }

    // The function that holds this byte, or null if none is known to. Valid until the next call.
    const Flow* find_flow(uint64_t address);

    // Looks through the whole file for calls and jumps into `parts` from elsewhere: the cold part of a
    // function is declared apart from the rest, with only the first of its entries.
    void find_entries_into(const std::vector<AddressRange>& parts);

    // Whether anything in the file that looks like a near call or jump leads into `range`.
    bool may_be_branched_into(AddressRange range);

private:
    const Flow& get_declared_flow(const Function& function);
    void follow_undeclared_code();
    std::vector<uint64_t> find_startup_arguments();
    // The branch targets of declared functions that satisfy `predicate`, excluding branches within a
    // function.
    template <typename Predicate>
    std::vector<uint64_t> find_branch_targets(Predicate predicate);

    ElfFile& elf_;
    FunctionTable table_;
    Flow flow_;  // the last one asked for
    std::set<uint64_t> inner_entries_;
    // Of the sites in undeclared code: the entry that leads to each, by the address after the site.
    std::optional<std::map<uint64_t, uint64_t>> undeclared_sites_;
    std::vector<bool> is_branch_target_;  // by file offset
};

}  // namespace reprise
