#include "detcore/chaos/conflict_watch.hpp"

namespace reprise {

void ConflictWatch::begin(const Thread& thread, GuestAddress data) {
    delayed_thread_ = thread.id;
    process_ = thread.process.id;
    data_ = data;
}

void ConflictWatch::arm(Thread& thread) {
    if (thread.id == delayed_thread_) process_ = GuestId::none;
    if (thread.process.id != process_) {
        if (armed_threads_.erase(thread.id) != 0) thread.tracee.set_watchpoints({});
    } else if (armed_threads_.insert(thread.id).second) {
        thread.tracee.set_watchpoints(std::array{Watchpoint{data_, 1, true}});
    }
}

bool ConflictWatch::handle_trap(Thread& thread, const siginfo_t& fault) {
    constexpr size_t max_access_count = 8;
    if (fault.si_signo != SIGTRAP || fault.si_code != TRAP_HWBKPT || !armed_threads_.contains(thread.id))
        return false;
    if (!thread.ptrace.segment.is_in_stub(GuestAddress{thread.registers.rip}))
        result_.conflicting_accesses.push_back(
            {thread.id, thread.shared.event_count, unwinder_.get_previous_instruction_stack(thread)});
    if (result_.conflicting_accesses.size() >= max_access_count) process_ = GuestId::none;
    arm(thread);
    return true;
}

}  // namespace reprise
