#include "tracer/code/flow.hpp"

namespace reprise {
namespace {

void add_to_flow(Flow& flow, const Instruction& instruction) {
    flow.instructions.emplace(instruction.address, instruction);
    if (instruction.control != ControlFlow::next && instruction.target != 0)
        flow.targets.insert(instruction.target);
    flow.has_indirect_jump |= instruction.control == ControlFlow::indirect_jump;
}

void follow_jumps(ElfFile& elf, Flow& flow, std::vector<uint64_t> pending) {
    while (!pending.empty()) {
        const uint64_t address = pending.back();
        pending.pop_back();
        if (!flow.bounds.contains(address) || flow.instructions.contains(address)) continue;
        const std::optional<Instruction> instruction = decode(elf.read_code(address), address);
        if (!instruction || instruction->end() > flow.bounds.end) continue;
        add_to_flow(flow, *instruction);
        if (instruction->is_direct_jump()) pending.push_back(instruction->target);
        if (instruction->falls_through()) pending.push_back(instruction->end());
    }
}

// Returns nothing unless all of `hole` decodes as ordinary instructions.
std::vector<Instruction> sweep_hole(ElfFile& elf, AddressRange hole) {
    std::vector<Instruction> found;
    for (uint64_t address = hole.begin; address < hole.end; address = found.back().end()) {
        const std::optional<Instruction> instruction = decode(elf.read_code(address), address);
        if (!instruction || instruction->is_unlikely || instruction->end() > hole.end) return {};
        found.push_back(*instruction);
    }
    return found;
}

// The cases of a switch and the handlers of exceptions lie in the holes between what jumps reach.
// A hole that an operand points into is taken for a table.
void fill_holes(ElfFile& elf, Flow& flow) {
    std::vector<AddressRange> holes;
    std::set<uint64_t> operands;
    uint64_t reached = flow.bounds.begin;
    for (const auto& [address, instruction] : flow.instructions) {
        if (reached < address) holes.push_back({reached, address});
        reached = std::max(reached, instruction.end());
        if (instruction.control == ControlFlow::next) operands.insert(instruction.target);
    }
    holes.push_back({reached, flow.bounds.end});
    for (const AddressRange& hole : holes) {
        if (operands.lower_bound(hole.begin) != operands.lower_bound(hole.end)) continue;
        for (const Instruction& instruction : sweep_hole(elf, hole)) add_to_flow(flow, instruction);
    }
}

}  // namespace

const Instruction* Flow::find_instruction(uint64_t address) const {
    const auto after = instructions.upper_bound(address);
    if (after == instructions.begin()) return nullptr;
    const Instruction& instruction = std::prev(after)->second;
    return address < instruction.end() ? &instruction : nullptr;
}

bool Flow::has_target_in(AddressRange range) const {
    const auto target = targets.lower_bound(range.begin);
    return target != targets.end() && *target < range.end;
}

Flow follow_flow(ElfFile& elf, const Function& bounds, std::span<const uint64_t> entries) {
    Flow flow{.bounds = bounds, .targets = {entries.begin(), entries.end()}};
    follow_jumps(elf, flow, {entries.begin(), entries.end()});
    if (bounds.is_declared && (flow.has_indirect_jump || bounds.has_landing_pads)) fill_holes(elf, flow);
    return flow;
}

}  // namespace reprise
