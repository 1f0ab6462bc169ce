#include "detcore/sched/handoff.hpp"

#include <unistd.h>

#include <atomic>

namespace reprise {

Thread& get_running_thread(SharedState& shared, Scheduler& scheduler) {
    Thread* current_thread = scheduler.find(std::atomic_ref(shared.time_slice.thread).load());
    if (current_thread == nullptr) throw make_stub_corruption_error();
    return *current_thread;
}

void apply_handoffs(SharedState& shared, Scheduler& scheduler) {
    auto& sources = shared.time_slice.handoff_threads;
    if (sources.empty()) return;
    const auto get_thread = [&](Slot slot) -> Thread& {
        Thread* thread = scheduler.find(slot);
        if (thread == nullptr) throw make_stub_corruption_error();
        return *thread;
    };
    for (const Slot slot : sources) {
        Thread& source = get_thread(slot);
        source.is_parked = true;
        source.resume_point = Thread::ResumePoint::stub_syscall;
        load_frame(source.registers, source.state.parked_frame);
        scheduler.mark_waiting(source);
    }
    sources.clear();
    for (const Slot slot :
         shared.token.is_active ? std::span<Slot>(shared.running) : std::span(&shared.time_slice.thread, 1)) {
        Thread& receiver = get_thread(slot);
        receiver.is_parked = false;
        receiver.resume_point = Thread::ResumePoint::user_code;
        scheduler.mark_running(receiver);
    }
}

void wake_parked(Thread& thread) {
    thread.is_parked = false;
    std::atomic_ref(thread.state.parked).store(0);
    ::syscall(SYS_futex, &thread.state.parked, FUTEX_WAKE, 1);
}

}  // namespace reprise
