#include "tracer/code/detour_plan.hpp"

#include <algorithm>

namespace reprise {
namespace {

// The stub serves these in their usual encodings only.
bool has_stub_entry(const ReplacedInstruction& site) {
    return site.kind <= SiteKind::cpuid && site.length == (site.kind == SiteKind::rdtscp ? 3 : 2);
}

class DetourPlanner {
public:
    DetourPlanner(CodeMap& map, const Flow& flow, const Instruction& site, std::span<const Site> others)
        : map_(map), flow_(flow), site_(site), others_(others) {
        for (uint64_t start = site.address; path_.size() < Detour{}.steps.size();) {
            const Instruction* before = flow.find_instruction(start - 1);
            if (before == nullptr || before->end() != start || !before->is_movable ||
                site.address - before->address > Site::max_path_size)
                break;
            path_.push_back(before);
            start = before->address;
            if (!flow.has_target_in({start + 1, site.address + 1})) dominator_count_ = path_.size();
        }
    }

    Detour plan() {
        if (path_.empty() || is_sigreturn_trampoline()) return {};
        for (size_t i = 0; i < dominator_count_; ++i)
            if (can_hold_jump(i, near_jump_size)) return make_detour(i, path_[i]->length);
        if (!should_scan_whole_file()) return {};
        for (size_t i = 0; i < dominator_count_; ++i)
            if (const uint8_t overwritten_size = get_safe_overwrite_size(i))
                return make_detour(i, overwritten_size);
        for (size_t i = 0; i < dominator_count_; ++i)
            if (const Detour detour = plan_via_padding(i); detour.size != 0) return detour;
        // Other control flow paths to the site keep trapping.
        for (size_t i = dominator_count_; i < path_.size(); ++i)
            if (can_hold_jump(i, near_jump_size)) return make_detour(i, path_[i]->length);
        return {};
    }

private:
    // The remaining strategies scan the whole file. A cpuid is planned before it runs, and most never run.
    bool should_scan_whole_file() const {
        constexpr uint64_t large_code = 16 << 20;
        return !needs_trap(site_.site.value_or(ReplacedInstruction{}).kind) ||
               map_.elf().get_code_size() < large_code;
    }

    // Unwinders and debuggers know a signal frame by these very bytes.
    bool is_sigreturn_trampoline() const {
        const std::string_view code = map_.elf().read_code(path_[0]->address);
        return code.starts_with(std::string_view("\x48\xc7\xc0\x0f\0\0\0\x0f\x05", 9)) ||
               code.starts_with(std::string_view("\xb8\x0f\0\0\0\x0f\x05", 7));
    }

    // A jump into the middle of an instruction is how some code skips a lock prefix.
    bool can_hold_jump(size_t index, uint8_t size) const {
        const Instruction& instruction = *path_[index];
        return instruction.length >= size &&
               !flow_.has_target_in({instruction.address + 1, instruction.end()});
    }

    // The size of the instructions that a near jump here would damage, or 0 if a thread could ever start
    // at any but the first: by a jump, or because a signal handler returns there after a fault.
    uint8_t get_safe_overwrite_size(size_t index) {
        const uint64_t start = path_[index]->address;
        if (flow_.has_indirect_jump || site_.address - start < near_jump_size) return 0;
        while (path_[index]->end() < start + near_jump_size)
            if (!path_[--index]->never_faults) return 0;
        const uint64_t end = path_[index]->end();
        return map_.may_be_branched_into({start + 1, end}) ? 0 : static_cast<uint8_t>(end - start);
    }

    Detour plan_via_padding(size_t index) {
        if (!can_hold_jump(index, short_jump_size)) return {};
        const uint64_t start = path_[index]->address;
        const uint64_t base = start + short_jump_size;
        const AddressRange reach{base - std::min<uint64_t>(base, 128), base + 128};
        std::optional<uint64_t> padding = find_free_padding(flow_, reach);
        if (const Function* before = map_.table().find_preceding(flow_.bounds.begin);
            !padding && before != nullptr && reach.contains(before->end))
            padding = find_free_padding(
                follow_flow(map_.elf(), *before, map_.table().get_entries_in(*before)), reach);
        if (!padding) return {};

        Detour detour = make_detour(index, path_[index]->length);
        detour.hop_offset = static_cast<int16_t>(*padding - start);
        std::ranges::copy(map_.elf().read_code(*padding).substr(0, near_jump_size), detour.padding.begin());
        return detour;
    }

    std::optional<uint64_t> find_free_padding(const Flow& owner, AddressRange reach) {
        for (auto at = owner.instructions.lower_bound(reach.begin);
             at != owner.instructions.end() && at->second.end() < reach.end; ++at) {
            const uint64_t after = at->second.end();
            if (!at->second.falls_through() && is_dead_padding(owner, after) && !is_padding_used(after))
                return after;
        }
        return std::nullopt;
    }

    // Whether a long nop at `address`, which nothing falls into, only aligns the target or function after it.
    bool is_dead_padding(const Flow& owner, uint64_t address) {
        AddressRange nops{address, address};
        while (const std::optional<Instruction> next = decode(map_.elf().read_code(nops.end), nops.end)) {
            if (!next->is_nop || (nops.end == address && next->length < near_jump_size)) break;
            nops.end = next->end();
        }
        return nops.end != address && nops.end % 8 == 0 &&
               (owner.targets.contains(nops.end) || address == owner.bounds.end) &&
               !owner.has_target_in(nops) && !flow_.has_target_in(nops) &&
               map_.table().get_entries_in(nops).empty() && !map_.may_be_branched_into(nops);
    }

    bool is_padding_used(uint64_t padding) const {
        const std::optional<uint64_t> offset = map_.elf().to_offset(padding);
        return std::ranges::any_of(others_, [&](const Site& other) {
            return other.detour.hop_offset != 0 &&
                   other.offset - other.detour.size + static_cast<uint64_t>(other.detour.hop_offset) ==
                       offset;
        });
    }

    Detour make_detour(size_t index, uint8_t overwritten_size) const {
        Detour detour{.size = static_cast<uint8_t>(site_.address - path_[index]->address),
                      .overwritten_size = overwritten_size};
        for (size_t i = index + 1; i-- > 0;)
            detour.steps[detour.step_count++] = {path_[i]->length, path_[i]->displacement_offset};
        return detour;
    }

    CodeMap& map_;
    const Flow& flow_;
    const Instruction& site_;
    std::span<const Site> others_;
    std::vector<const Instruction*> path_;  // what falls into the site and can be moved, nearest first
    size_t dominator_count_ = 0;            // how many of `path_` are on every path to the site
};

}  // namespace

Detour plan_detour(CodeMap& map, const Flow& flow, const Instruction& site, std::span<const Site> others) {
    if (!site.site || !has_stub_entry(*site.site) || map.elf().has_self_modifying_code()) return {};
    return DetourPlanner(map, flow, site, others).plan();
}

}  // namespace reprise
