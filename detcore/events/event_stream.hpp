// Carries events from the shared ring to the observers, and checks them against what one of them expects.
#pragma once

#include <list>

#include "detcore/api/run_observer.hpp"
#include "detcore/api/run_options.hpp"
#include "detcore/events/background_delivery.hpp"
#include "detcore/events/unwinder.hpp"
#include "detcore/fs/change_notifier.hpp"
#include "detcore/task/task.hpp"

namespace reprise {

class EventStream {
public:
    EventStream(const RunOptions& options, SharedState& shared, ChangeNotifier& changes,
                const Unwinder& unwinder, std::span<RunObserver* const> observers);

    // `thread` is the current thread. If `in_upcall`, its stack is unwound from the stub's saved frame.
    void drain(Thread& thread, bool in_upcall = false);

    // Emits an event for the current thread, with the details accumulated so far.
    void emit(Thread& thread, uint16_t call, const SyscallArgs& args, int64_t result);

    void notify_thread_start(const Thread& thread);

    // After the last drain.
    void finish();

    // Whether an event has differed from its expected fingerprint.
    bool has_diverged() const { return diverged_; }

    // `listener` gets the arguments of each emit(), before the event is committed.
    using EmitListener = std::function<void(Thread&, uint16_t, const SyscallArgs&)>;
    void set_emit_listener(EmitListener listener) { emit_listener_ = std::move(listener); }

private:
    void deliver(const Event& event, Thread& thread, bool in_upcall);
    void refill_expectations();
    void arm_next_stack_capture();

    const RunOptions& options_;
    SharedState& shared_;
    ChangeNotifier& changes_;
    const Unwinder& unwinder_;
    std::span<RunObserver* const> observers_;
    EmitListener emit_listener_;
    std::vector<RunObserver*> event_observers_;
    std::list<BackgroundDelivery> background_deliveries_;
    uint64_t delivered_count_ = 0;
    RunObserver* expectation_source_ = nullptr;
    std::vector<uint64_t> expected_;
    uint64_t first_expected_ = 1;
    std::string peer_text_;
    bool diverged_ = false;
};

}  // namespace reprise
