#include "tracer/code/code_map.hpp"

#include <algorithm>
#include <unordered_set>

#include "tracer/code/byte_scan.hpp"

namespace reprise {

const Flow& CodeMap::get_declared_flow(const Function& function) {
    if (flow_.bounds.is_declared && flow_.bounds.contains(function.begin)) return flow_;
    const std::span declared = table_.get_entries_in(function);
    std::vector<uint64_t> entries(declared.begin(), declared.end());
    entries.insert(entries.end(), inner_entries_.lower_bound(function.begin),
                   inner_entries_.lower_bound(function.end));
    return flow_ = follow_flow(elf_, function, entries);
}

const Flow* CodeMap::find_flow(uint64_t address) {
    if (const Function* function = table_.find_containing(address)) return &get_declared_flow(*function);
    const AddressRange* code = elf_.find_code_range(address);
    if (code == nullptr) return nullptr;
    if (!undeclared_sites_) follow_undeclared_code();
    const auto site = undeclared_sites_->upper_bound(address);
    if (site == undeclared_sites_->end() || site->first - address > max_instruction_length) return nullptr;
    flow_ = follow_flow(elf_, table_.find_gap(address, *code), std::span(&site->second, 1));
    return &flow_;
}

template <typename Predicate>
std::vector<uint64_t> CodeMap::find_branch_targets(Predicate predicate) {
    std::unordered_set<uint64_t> found;
    for_each_near_branch(elf_, [&](uint64_t from, uint64_t to) {
        if (!predicate(to) || found.contains(to)) return;
        const Function* source = table_.find_containing(from);
        if (source == nullptr || source->contains(to)) return;
        const Instruction* branch = get_declared_flow(*source).find_instruction(from);
        if (branch != nullptr && branch->control != ControlFlow::next && branch->target == to)
            found.insert(to);
    });
    std::vector<uint64_t> targets(found.begin(), found.end());
    std::ranges::sort(targets);
    return targets;
}

void CodeMap::find_entries_into(const std::vector<AddressRange>& parts) {
    const std::vector<uint64_t> entries = find_branch_targets([&](uint64_t to) {
        const auto part = std::ranges::upper_bound(parts, to, {}, &AddressRange::end);
        return part != parts.end() && part->contains(to);
    });
    inner_entries_.insert(entries.begin(), entries.end());
    flow_ = {};
}

// Nothing calls `main` directly: the code at the entry point passes it on, in rdi.
std::vector<uint64_t> CodeMap::find_startup_arguments() {
    std::vector<uint64_t> arguments;
    for (uint64_t address = elf_.entry(); address - elf_.entry() < 64;) {
        const std::string_view code = elf_.read_code(address);
        const std::optional<Instruction> instruction = decode(code, address);
        if (!instruction || instruction->control != ControlFlow::next) {
            if (instruction && instruction->control == ControlFlow::call) return arguments;
            break;
        }
        if (code.starts_with("\x48\x8d\x3d")) arguments = {instruction->target};         // lea main(%rip)
        if (code.starts_with("\x48\xc7\xc7")) arguments = {load_at<uint32_t>(code, 3)};  // mov $main
        address = instruction->end();
    }
    return {};
}

void CodeMap::follow_undeclared_code() {
    undeclared_sites_.emplace();
    std::vector<uint64_t> pending =
        find_branch_targets([&](uint64_t to) { return table_.find_containing(to) == nullptr; });
    std::ranges::copy(find_startup_arguments(), std::back_inserter(pending));
    std::ranges::copy(table_.get_entries_in({0, UINT64_MAX}), std::back_inserter(pending));

    // Tail calls make functions share code. This bounds the work on a file where all of them do.
    uint64_t budget = 2 * elf_.get_code_size();
    std::unordered_set<uint64_t> followed;
    while (!pending.empty() && budget > 0) {
        const uint64_t entry = pending.back();
        pending.pop_back();
        const AddressRange* code = elf_.find_code_range(entry);
        if (code == nullptr || table_.find_containing(entry) != nullptr || !followed.insert(entry).second)
            continue;
        const Flow flow = follow_flow(elf_, table_.find_gap(entry, *code), std::span(&entry, 1));
        budget -= std::min(budget, flow.instructions.size());
        for (const auto& [address, instruction] : flow.instructions)
            if (instruction.site) undeclared_sites_->emplace(instruction.end(), entry);
        for (const uint64_t target : flow.targets)
            if (!flow.instructions.contains(target)) pending.push_back(target);
    }
}

bool CodeMap::may_be_branched_into(AddressRange range) {
    if (is_branch_target_.empty()) {
        is_branch_target_.resize(1);
        for_each_near_branch(elf_, [&](uint64_t, uint64_t to) {
            const uint64_t offset = elf_.to_offset(to).value_or(0);
            if (offset >= is_branch_target_.size()) is_branch_target_.resize(2 * offset);
            is_branch_target_[offset] = true;
        });
    }
    for (uint64_t address = range.begin; address < range.end; ++address) {
        const uint64_t offset = elf_.to_offset(address).value_or(0);
        if (offset < is_branch_target_.size() && is_branch_target_[offset]) return true;
    }
    return false;
}

}  // namespace reprise
