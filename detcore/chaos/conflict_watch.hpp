// Sees, by a hardware watchpoint, which other threads access the memory that a switched-out thread is about
// to access. It sees nothing on a host without debug registers.
#pragma once

#include "detcore/api/run_options.hpp"
#include "detcore/events/unwinder.hpp"
#include "detcore/task/task.hpp"

namespace reprise {

class ConflictWatch {
public:
    ConflictWatch(RunResult& result, const Unwinder& unwinder) : result_(result), unwinder_(unwinder) {}

    // Watches until `thread` resumes.
    void begin(const Thread& thread, GuestAddress data);

    // Call before resuming any thread.
    void arm(Thread& thread);

    // For a fault, also one in the stub. True if it was the watchpoint's, and the thread may go on.
    bool handle_trap(Thread& thread, const siginfo_t& fault);

private:
    RunResult& result_;
    const Unwinder& unwinder_;
    GuestId delayed_thread_ = GuestId::none;
    GuestId process_ = GuestId::none;
    GuestAddress data_ = GuestAddress::null;
    std::set<GuestId> armed_threads_;
};

}  // namespace reprise
