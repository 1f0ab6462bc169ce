#include "detcore/preemption/point_search.hpp"

#include <sys/mman.h>

#include "base/error.hpp"
#include "base/files.hpp"
#include "tracer/code/displaced_code.hpp"
#include "tracer/mappings.hpp"

namespace reprise {

PointSearch::PointSearch(Thread& thread, const ExecutionPoint& point, bool counts_passes)
    : thread_(thread), point_(point), parts_(split_pages(point.pages)), counts_passes_(counts_passes) {
    if (parts_.size() != point.page_digests.size())
        fail("the preemption at {:#x} has {} page digests, expected {}", point.address,
             point.page_digests.size(), parts_.size());
    try_patch();
    if (trampoline_) return;
    has_breakpoint_ = thread.tracee.set_hardware_breakpoint(GuestAddress{point.address});
    if (!has_breakpoint_)
        fail_errno("cannot set the hardware breakpoint that a preemption at {:#x} needs", point.address);
}

void PointSearch::try_patch() {
    const GuestAddress address{point_.address};
    const std::string code = read_code(thread_.process.memory, address);
    if (!is_patchable_ || point_.code_size == 0 ||
        compute_code_crc(std::string_view(code).substr(0, point_.code_size)) != point_.code_crc)
        return;
    const std::vector<Instruction> displaced = plan_displacement(code, address);
    is_patchable_ =
        !displaced.empty() && std::ranges::any_of(list_jump_distances(displaced), [&](int32_t distance) {
            return install_trampoline(code, displaced, distance);
        });
}

// A runtime may have reserved all addresses within a jump's reach. It cannot start to use them without a
// system call, which ends the search.
bool PointSearch::map_trampoline(uint64_t address) {
    constexpr int any_access = PROT_READ | PROT_WRITE | PROT_EXEC;
    mapping_ = GuestAddress{address};
    borrowed_bytes_.clear();
    if (thread_.inject_syscall(SYS_mmap,
                               {address, check_mapping_size, any_access,
                                MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, UINT64_MAX, 0}) >= 0)
        return true;
    const std::string maps = try_read_file(thread_.process.get_proc_path("maps")).value_or("");
    const bool is_reserved = std::ranges::any_of(parse_mappings(maps), [&](const MapsLine& line) {
        return line.access == "---p" && line.name.empty() && line.begin < address &&
               address + check_mapping_size < line.end;
    });
    if (!is_reserved || thread_.inject_syscall(SYS_mprotect, {address, check_mapping_size, any_access}) < 0)
        return false;
    borrowed_bytes_.resize(check_mapping_size);
    thread_.process.memory.read(mapping_, std::span(borrowed_bytes_));
    return true;
}

void PointSearch::unmap_trampoline(Thread& thread) const {
    if (borrowed_bytes_.empty())
        return void(thread.inject_syscall(SYS_munmap, {value(mapping_), check_mapping_size}));
    thread.process.memory.write(mapping_, std::span(borrowed_bytes_));
    thread.inject_syscall(SYS_mprotect, {value(mapping_), check_mapping_size, PROT_NONE});
}

bool PointSearch::install_trampoline(std::string_view code, std::span<const Instruction> displaced,
                                     int32_t distance) {
    const GuestAddress start{point_.address + near_jump_size + static_cast<uint64_t>(int64_t{distance})};
    const uint64_t mapping = page_floor(value(start));
    std::optional<CheckTrampoline> trampoline =
        assemble_check(point_, code, displaced, start, counts_passes_);
    if (!trampoline || !map_trampoline(mapping)) return false;
    GuestMemory& memory = thread_.process.memory;
    memory.write(start, std::as_bytes(std::span(trampoline->code)));
    std::array<uint8_t, near_jump_size> jump{0xe9};
    std::memcpy(&jump[1], &distance, sizeof distance);
    if (!memory.overwrite(GuestAddress{point_.address}, std::as_bytes(std::span(jump)))) {
        unmap_trampoline(thread_);
        return false;
    }
    std::memcpy(other_bytes_.data(), code.data(), other_bytes_.size());
    trampoline_ = std::move(trampoline);
    return true;
}

void PointSearch::swap_patch() {
    GuestMemory& memory = thread_.process.memory;
    const GuestAddress address{point_.address};
    const auto bytes = std::exchange(other_bytes_, memory.read<decltype(other_bytes_)>(address));
    memory.overwrite(address, std::as_bytes(std::span(bytes)));
}

bool PointSearch::is_at_point(const Registers& registers) {
    if (compute_register_digest(thread_.tracee, registers) != point_.register_digest) return false;
    // Generated code lies in writable pages, so the digest covers it.
    if (trampoline_ && !is_suspended_) swap_patch();
    const bool is_match = has_recorded_pages(GuestAddress{registers.rsp});
    if (trampoline_ && !is_suspended_) swap_patch();
    has_near_miss_ |= !is_match;
    return is_match;
}

// The part that rejected the last candidate is likely to reject the next.
bool PointSearch::has_recorded_pages(GuestAddress stack_pointer) {
    for (size_t count = 0; count < parts_.size(); count++, next_part_ = (next_part_ + 1) % parts_.size())
        if (compute_page_digest(thread_.process.memory, parts_[next_part_], stack_pointer,
                                point_.other_stack_pointers) != point_.page_digests[next_part_])
            return false;
    return true;
}

PointSearch::Progress PointSearch::continue_at(Registers registers, GuestAddress address) {
    registers.rip = value(address);
    thread_.tracee.set_registers(registers);
    return Progress::searching;
}

PointSearch::Progress PointSearch::handle_fault(const siginfo_t& fault) {
    const Registers registers = thread_.tracee.get_registers();
    const GuestAddress rip{registers.rip};
    const GuestAddress address{point_.address};
    const bool is_candidate =
        fault.si_signo == SIGTRAP && (trampoline_ ? rip == trampoline_->mismatch : rip == address);
    if (is_candidate) {
        thread_.registers = registers;
        thread_.registers.rip = point_.address;
        if (is_at_point(registers)) {
            end();
            return Progress::found;
        }
        if (trampoline_) return continue_at(registers, trampoline_->copies.at(address));
        try_patch();
        if (trampoline_) has_breakpoint_ = !thread_.tracee.set_hardware_breakpoint(GuestAddress::null);
        return continue_at(registers, address);
    }
    if (!trampoline_) return Progress::unrelated;
    if (const auto copy = trampoline_->copies.find(rip);
        fault.si_signo == SIGILL && copy != trampoline_->copies.end())
        return continue_at(registers, copy->second);
    // A watched word is not mapped yet.
    if (rip >= mapping_ && rip < trampoline_->mismatch) return continue_at(registers, trampoline_->mismatch);
    return Progress::unrelated;
}

void PointSearch::set_suspended(bool is_suspended) {
    if (std::exchange(is_suspended_, is_suspended) == is_suspended) return;
    if (trampoline_) swap_patch();
    if (has_breakpoint_)
        thread_.tracee.set_hardware_breakpoint(GuestAddress{is_suspended ? 0 : point_.address});
}

bool PointSearch::has_reached_point(const Registers& registers) {
    return registers.rip == point_.address && is_at_point(registers);
}

GuestAddress PointSearch::get_running_address(GuestAddress original) const {
    return trampoline_ && trampoline_->copies.contains(original) ? trampoline_->copies.at(original)
                                                                 : original;
}

std::optional<GuestAddress> PointSearch::find_original_address(GuestAddress rip) const {
    if (can_end_at(rip)) return rip;
    for (const auto& [original, copy] : trampoline_->copies)
        if (copy == rip) return original;
    return std::nullopt;
}

bool PointSearch::is_in_check(GuestAddress rip) const {
    return !can_end_at(rip) && rip <= get_running_address(GuestAddress{point_.address});
}

Registers PointSearch::redirect_into_copy(Registers registers) const {
    if (registers.rip != point_.address)
        registers.rip = value(get_running_address(GuestAddress{registers.rip}));
    return registers;
}

void PointSearch::end() {
    if (std::exchange(has_breakpoint_, false)) thread_.tracee.set_hardware_breakpoint(GuestAddress::null);
    if (!trampoline_) return;
    if (!is_suspended_) swap_patch();
    unmap_trampoline(thread_);
    trampoline_.reset();
}

}  // namespace reprise
