// The shared state of a run, with threads that no process backs, for testing detcore without a guest.
#pragma once

#include <deque>

#include "detcore/abi/segment_state.hpp"
#include "detcore/engine/stub_image.hpp"
#include "detcore/task/task.hpp"

namespace reprise {

struct SharedStateFixture {
    // Creates a process with one thread. Ids count from 1.
    Thread& create_thread() {
        const GuestId id{static_cast<int32_t>(threads.size()) + 1};
        const Slot process_slot = shared.processes.allocate();
        Process& process =
            processes.emplace_back(id, 0, process_slot, shared.processes[process_slot], GuestMemory(0));
        const Slot slot = shared.threads.allocate();
        shared.threads[slot].process = process_slot;
        return threads.emplace_back(shared, ptrace, process, id, slot, shared.threads[slot],
                                    Tracee(ptrace.reaper, 0));
    }

    StubSegment segment{get_stub_image(), sizeof(SegmentState)};
    SharedState& shared = *static_cast<SharedState*>(segment.state());
    PtraceContext ptrace{segment};
    std::deque<Process> processes;
    std::deque<Thread> threads;
};

}  // namespace reprise
