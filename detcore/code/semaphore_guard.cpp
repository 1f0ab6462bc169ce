#include "detcore/code/semaphore_guard.hpp"

#include "detcore/abi/timing_log.hpp"

namespace reprise {
namespace {

const GuardedSemaphore* find_semaphore(const AccessFault& fault) {
    const auto& semaphores = fault.guard.semaphores;
    const auto* found = std::ranges::find(semaphores, page_floor(fault.address), &GuardedSemaphore::page);
    return found != semaphores.end() ? found : nullptr;
}

// False if the instruction faults for another reason.
bool step_with_access(Thread& thread, const GuardedSemaphore& semaphore) {
    set_protection(thread, semaphore.page, page_size, GuardedSemaphore::protection);
    const uint64_t rip = thread.registers.rip;
    while (thread.registers.rip == rip) {
        const std::optional<Stop> stop = step_instruction(thread);
        if (!stop || stop->kind != Stop::Kind::signal || stop->signal == SIGTRAP) continue;
        const siginfo_t info = thread.tracee.get_signal_info();
        if (is_fault(info)) break;
        thread.queue_host_signal(info);
    }
    set_protection(thread, semaphore.page, page_size, PROT_NONE);
    return thread.registers.rip != rip;
}

}  // namespace

bool SemaphoreGuard::try_access_in_stub(Thread& thread, const AccessFault& fault) {
    const GuardedSemaphore* semaphore = find_semaphore(fault);
    return semaphore != nullptr && step_with_access(thread, *semaphore);
}

bool SemaphoreGuard::try_access(Thread& thread, const AccessFault& fault) {
    const GuardedSemaphore* semaphore = find_semaphore(fault);
    if (semaphore == nullptr) return false;
    // Measured, so that a recording does not depend on the rule.
    if (groups_.has_writer(semaphore->inode) || measure(shared_, [this] { return is_too_costly(); }) != 0) {
        remove_guard(thread, fault.guard, *semaphore);
    } else {
        const int64_t start = read_host_clock(CLOCK_MONOTONIC);
        if (!step_with_access(thread, *semaphore)) return false;
        window_cost_ += read_host_clock(CLOCK_MONOTONIC) - start;
    }
    events_.emit(thread, call_semaphore, {fault.address}, 0);
    return true;
}

// Whether the stops lately cost about as much as a second core gains.
bool SemaphoreGuard::is_too_costly() {
    constexpr int64_t window_duration = 200 * millisecond;
    if (const int64_t now = read_host_clock(CLOCK_MONOTONIC); now - window_start_ > window_duration) {
        window_start_ = now;
        window_cost_ = 0;
    }
    return window_cost_ > window_duration / 3;
}

void SemaphoreGuard::remove_guard(Thread& thread, GuardedMemory guard, const GuardedSemaphore& semaphore) {
    guard.semaphores.erase_if([&](const GuardedSemaphore& each) { return each.page == semaphore.page; });
    thread.process.memory.store(guarded_memory_address, guard);
    set_protection(thread, semaphore.page, page_size, GuardedSemaphore::protection);

    thread.process.state.writes_shared_memory = true;
    groups_.add_mapping(thread.process, semaphore.inode, true);
    shared_.time_slice.budget = 0;  // another member of its group may be running
}

}  // namespace reprise
