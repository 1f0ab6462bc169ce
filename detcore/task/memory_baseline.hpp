// An earlier state of an address space, against which detcore/preemption finds the pages written since.
#pragma once

#include <csignal>
#include <map>
#include <memory>

#include "detcore/abi/types.hpp"
#include "tracer/guest_memory.hpp"
#include "tracer/tracee.hpp"

namespace reprise {

// A fork of a guest process that never runs, and that the guest cannot see.
class FrozenFork {
public:
    FrozenFork(Reaper& reaper, pid_t task) : memory(task), reaper_(reaper), task_(task) {}
    FrozenFork(const FrozenFork&) = delete;
    FrozenFork& operator=(const FrozenFork&) = delete;
    ~FrozenFork() {
        if (Reaper::is_tracee(task_)) ::kill(task_, SIGKILL);
        reaper_.reap_killed(task_);
    }

    pid_t get_id() const { return task_; }

    GuestMemory memory;

private:
    Reaper& reaper_;
    pid_t task_;
};

using PageWords = std::array<uint64_t, page_size / sizeof(uint64_t)>;

struct MemoryBaseline {
    std::unique_ptr<FrozenFork> fork;            // without one, every resident page counts as written
    std::map<uint64_t, PageWords> shared_pages;  // a sample, since a fork does not freeze these
    bool is_fork = false;  // the process is a new fork itself, so its parent serves as the first baseline

    // Pages that were written before the fork. They matter until that thread's next event.
    std::vector<uint64_t> earlier_pages;
    std::pair<GuestId, uint64_t> last_event{};

    std::chrono::nanoseconds capture_cost{};  // of recent execution points
};

}  // namespace reprise
