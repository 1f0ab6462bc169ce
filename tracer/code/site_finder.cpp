#include "tracer/code/site_finder.hpp"

#include <algorithm>

#include "tracer/code/byte_scan.hpp"
#include "tracer/code/detour_plan.hpp"

namespace reprise {

CodeMap& SiteFinder::get_code_map() { return map_ ? *map_ : map_.emplace(elf_); }

Site SiteFinder::make_site(const Flow& flow, const Instruction& instruction, std::span<const Site> others) {
    Site site{.offset = elf_.to_offset(instruction.address).value_or(0),
              .instruction = instruction.site.value_or(ReplacedInstruction{}),
              .detour = plan_detour(get_code_map(), flow, instruction, others)};
    std::ranges::copy(
        elf_.read_loaded(instruction.address - site.detour.size, site.detour.size + instruction.length),
        site.bytes.begin());
    return site;
}

std::vector<Site> SiteFinder::find_trap_sites() {
    std::vector<Site> sites;
    std::vector<uint64_t> unreached;
    std::vector<AddressRange> unreached_functions;
    // False if the opcode is in a part of a declared function that nothing is known to lead to.
    const auto examine = [&](uint64_t opcode) {
        const Flow* flow = get_code_map().find_flow(opcode);
        if (flow == nullptr) return true;
        const Instruction* instruction = flow->find_instruction(opcode);
        if (instruction == nullptr) return !flow->bounds.is_declared;
        if (instruction->site && needs_trap(instruction->site->kind))
            sites.push_back(make_site(*flow, *instruction, sites));
        return true;
    };
    for (const uint64_t opcode : find_trap_opcodes(elf_)) {
        if (examine(opcode)) continue;
        unreached.push_back(opcode);
        unreached_functions.push_back(*get_code_map().table().find_containing(opcode));
    }
    if (!unreached.empty()) get_code_map().find_entries_into(unreached_functions);
    std::ranges::for_each(unreached, examine);
    std::ranges::sort(sites, {}, &Site::offset);
    return sites;
}

Site SiteFinder::find_site(uint64_t offset, std::span<const Site> others) {
    const std::optional<uint64_t> address = elf_.to_address(offset);
    const Flow* flow = address ? get_code_map().find_flow(*address) : nullptr;
    const Instruction* instruction = flow != nullptr ? flow->find_instruction(*address) : nullptr;
    if (instruction == nullptr || instruction->address != *address || !instruction->site ||
        needs_trap(instruction->site->kind))
        return {.offset = offset};
    return make_site(*flow, *instruction, others);
}

}  // namespace reprise
