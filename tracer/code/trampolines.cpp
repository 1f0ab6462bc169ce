#include "tracer/code/trampolines.hpp"

#include <algorithm>
#include <cstring>

#include "tracer/code/assembler.hpp"

namespace reprise {
namespace {

GuestAddress get_stub_entry(const PatchTarget& target, SiteKind kind) {
    switch (kind) {
        case SiteKind::syscall: return target.syscall_entry;
        case SiteKind::rdtsc: return target.rdtsc_entry;
        case SiteKind::rdtscp: return target.rdtscp_entry;
        default: return target.cpuid_entry;
    }
}

// Changes no flags, and no register but the one that `syscall` itself destroys.
void emit_jump_to_stub(Assembler& out, SiteKind kind, GuestAddress site, GuestAddress entry) {
    constexpr uint64_t size = 6;  // of a push or a jump through a literal
    if (kind == SiteKind::syscall) {
        out.emit_relative({0x48, 0x8d, 0x0d}, site + 2);  // lea site+2(%rip),%rcx
    } else {
        out.emit({0x48, 0x8d, 0x64, 0x24, 0x80});                                      // lea -128(%rsp),%rsp
        out.emit_relative({0xff, 0x35}, out.get_address() + 2 * size + sizeof entry);  // push site
    }
    out.emit_relative({0xff, 0x25}, out.get_address() + size);  // jmp *entry
    out.emit_address(entry);
    if (kind != SiteKind::syscall) out.emit_address(site);
}

}  // namespace

std::optional<GuestAddress> Trampolines::assemble(const Site& site, GuestAddress address) {
    // The margin covers the way from any part of a detour to the trampoline.
    const uint64_t max_distance = INT32_MAX - page_size;
    for (const GuestAddress pool : target_.pool_addresses) {
        const GuestAddress next = pool + used_;
        if (std::max(next, address) - std::min(next, address) > max_distance) continue;
        if (const std::optional<GuestAddress> trampoline = assemble_in_pool(pool, site, address))
            return trampoline;
    }
    return std::nullopt;
}

std::optional<GuestAddress> Trampolines::assemble_in_pool(GuestAddress pool, const Site& site,
                                                          GuestAddress address) {
    const GuestAddress trampoline = pool + used_;
    const size_t old_origins = origins_.size();
    Assembler out(trampoline);
    size_t done = 0;
    for (const Detour::Step step : std::span(site.detour.steps).first(site.detour.step_count)) {
        const GuestAddress original = address - site.detour.size + done;
        origins_.push_back({out.get_address() - pool, original});
        out.emit_relocated(std::span(site.bytes).subspan(done, step.length), step.displacement_offset,
                           original);
        done += step.length;
    }
    origins_.push_back({out.get_address() - pool, address});
    emit_jump_to_stub(out, site.instruction.kind, address, get_stub_entry(target_, site.instruction.kind));

    if (!out.is_in_range() || out.code().size() > target_.pool.size() - used_) {
        origins_.resize(old_origins);
        return std::nullopt;
    }
    std::memcpy(&target_.pool[used_], out.code().data(), out.code().size());
    used_ += out.code().size();
    return trampoline;
}

std::optional<GuestAddress> Trampolines::find_original_address(GuestAddress address) const {
    for (const GuestAddress pool : target_.pool_addresses)
        if (address - pool < used_)
            return std::prev(std::ranges::upper_bound(origins_, address - pool, {}, &Origin::offset))
                ->original;
    return std::nullopt;
}

}  // namespace reprise
