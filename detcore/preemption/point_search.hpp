// Runs a thread to an ExecutionPoint that an earlier run has captured.
#pragma once

#include "detcore/preemption/check_trampoline.hpp"
#include "detcore/preemption/state_digest.hpp"
#include "detcore/task/task.hpp"

namespace reprise {

// Lasts from the thread's last event before the point until the point, or until its next event.
class PointSearch {
public:
    // For a thread that is stopped in user code. Clobbers its real registers.
    PointSearch(Thread& thread, const ExecutionPoint& point, bool counts_passes = false);

    enum class Progress : uint8_t {
        unrelated,  // the signal is the guest's own
        searching,  // the thread is to be resumed
        found,      // it stands at the point, Thread::registers is current, and the search has ended
    };

    // For a stop at a fault or a trap.
    Progress handle_fault(const siginfo_t& fault);

    // Whether a candidate has had the point's registers, but other memory.
    bool has_near_miss() const { return has_near_miss_; }

    // False in the middle of the check.
    bool can_end_at(GuestAddress rip) const { return !trampoline_ || rip - mapping_ >= check_mapping_size; }

    // Restores the guest's code and address space. Clobbers the real registers.
    void end();

    // The rest is for a debugger. While suspended, the guest's code is its own and no point is found.
    void set_suspended(bool is_suspended);
    bool has_reached_point(const Registers& registers);  // while suspended

    // Between the address of an instruction and that of its displaced copy, if it has one. The trampoline's
    // own instructions have no original address.
    GuestAddress get_running_address(GuestAddress original) const;
    std::optional<GuestAddress> find_original_address(GuestAddress rip) const;
    bool is_in_check(GuestAddress rip) const;

    // For a thread that would resume in the middle of the patch.
    Registers redirect_into_copy(Registers registers) const;

    const ExecutionPoint& get_point() const { return point_; }
    bool has_trampoline() const { return trampoline_.has_value(); }
    bool is_after_trap(GuestAddress rip) const { return trampoline_ && rip == trampoline_->mismatch; }

    // With `counts_passes` and a trampoline: the word that assemble_check() describes.
    GuestAddress get_countdown_address() const { return trampoline_->countdown; }

    // While suspended. `thread` is any stopped one of the process or of a fork. Clobbers its real registers.
    void unmap_trampoline(Thread& thread) const;

private:
    void try_patch();
    bool map_trampoline(uint64_t address);
    bool install_trampoline(std::string_view code, std::span<const Instruction> displaced, int32_t distance);
    void swap_patch();
    bool is_at_point(const Registers& registers);
    bool has_recorded_pages(GuestAddress stack_pointer);
    Progress continue_at(Registers registers, GuestAddress address);

    Thread& thread_;
    const ExecutionPoint& point_;
    const PageParts parts_;
    const bool counts_passes_;
    size_t next_part_ = 0;
    bool has_near_miss_ = false;
    bool has_breakpoint_ = false;  // a hardware one, until the code can be patched
    bool is_patchable_ = true;
    bool is_suspended_ = false;
    std::optional<CheckTrampoline> trampoline_;
    GuestAddress mapping_ = GuestAddress::null;
    std::vector<std::byte> borrowed_bytes_;  // what mapping_ held, if it lies in a reservation of the guest
    std::array<uint8_t, near_jump_size> other_bytes_{};  // the jump or what it replaces: those not in memory
};

}  // namespace reprise
