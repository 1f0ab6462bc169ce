// Stops one process of a replay at breakpoints, watchpoints and single steps, without changing the run.
//
// One thread of a process runs at a time, so the process's history is a sequence of *intervals*, which every
// replay numbers alike. An interval is a thread's user code from one entry until its next trapped syscall,
// fault or preemption. A signal delivery and the exit each count as an interval without instructions. A long
// computation is split into several intervals.
#pragma once

#include <atomic>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "detcore/abi/types.hpp"
#include "detcore/api/execution_point.hpp"
#include "tracer/tracee.hpp"

namespace reprise {

struct Traps {
    std::set<GuestAddress> breakpoints;
    std::set<Watchpoint> watchpoints;  // at most max_watchpoints

    bool operator==(const Traps&) const = default;
};

// Counts the arrivals at an instruction inside the guest, without a stop for each.
struct ArrivalCounter {
    GuestAddress address;
    uint64_t limit = UINT64_MAX;  // the process stops at that arrival
};

enum class CheckpointAction : uint8_t {
    none,
    restore,           // first goes to the last checkpoint at or before `stop_interval`, which must exist
    save_bookmark,     // replaces the one checkpoint inside an interval; needs DebugStop::is_reexecuted
    restore_bookmark,  // stops there at once
};

// Ends a replay whose checkpoints do not repeat its history.
struct CheckpointFailure {
    std::string reason;
};

// The process also stops at each signal delivery, and at its exit.
struct ResumeRequest {
    Traps traps;
    bool is_single_step = false;  // stops after one instruction, unless that ends the interval

    // Needs a `stop_interval` just after this one. Unless it counts at DebugStop::end_address, it can pass
    // the end of the interval unnoticed, so its limit or a trap must stop the process by then.
    std::optional<ArrivalCounter> counter{};
    CheckpointAction checkpoint_action = CheckpointAction::none;

    // It stops at the start of an interval that reaches any of these.
    uint64_t stop_interval = UINT64_MAX;
    uint64_t stop_event = UINT64_MAX;
    GuestId stop_thread = GuestId::none;
};

struct DebugStop {
    enum class Kind : uint8_t {
        interval_start,
        instruction,  // after a single step, or at a trap
        interrupt,    // at an instruction that real time chose
        signal,       // before the handler is entered
        exit,
    };

    Kind kind = Kind::interval_start;
    uint64_t interval = 0;
    uint64_t event_count = 0;  // of the run, when the interval began
    GuestId thread = GuestId::none;
    int status = 0;  // the signal number, or the wait status

    // Of the instruction that runs next in this interval. Null if the interval ends first.
    GuestAddress next_instruction = GuestAddress::null;

    // Triggered by the last instruction. At the start of an interval, those whose value has changed.
    std::set<Watchpoint> watchpoints{};

    bool is_inside_instruction = false;  // a watchpoint has interrupted a step over a string instruction
    bool is_reexecuted = false;          // the process is a copy of a checkpoint
    uint64_t arrival_count = 0;          // of the request's counter

    // Of the preemption or split that ends the interval, if there is one.
    GuestAddress end_address = GuestAddress::null;
};

// What all replays of one process have found out so far. Only the replay that is running updates it.
struct KnownHistory {
    std::vector<GuestId> interval_threads;            // none for an interval without instructions
    std::map<uint64_t, ExecutionPoint> split_points;  // by the interval that ends there
    bool allows_checkpoints = true;
};

// Valid during Debugger::on_stop, on that thread. It shows the guest's own code and registers.
class StoppedProcess {
public:
    virtual ~StoppedProcess() = default;

    virtual std::vector<GuestId> list_threads() const = 0;
    virtual Registers get_registers(GuestId thread) const = 0;
    virtual std::vector<std::byte> get_extended_state(GuestId thread) const = 0;  // in the XSAVE format

    // Shorter than `size` if the mapping ends.
    virtual std::string read_memory(GuestAddress address, size_t size) const = 0;

    virtual std::string get_program_path() const = 0;  // as the guest knows it
    virtual std::string get_proc_path(std::string_view relative_path) const = 0;
};

// Called on the tracer's thread. The run must have RunOptions::patching off, and no chaos switches.
class Debugger {
public:
    // The history begins when `process` is first in user code after `first_event`, and ends at its next exec.
    Debugger(GuestId target_process, uint64_t target_event, KnownHistory& known_history)
        : process(target_process), first_event(target_event), history(known_history) {}
    virtual ~Debugger() = default;

    // The first stop is at the start of interval 0. Throwing RunEnded ends the run.
    virtual ResumeRequest on_stop(const DebugStop& stop, const StoppedProcess& stopped) = 0;

    const GuestId process;
    const uint64_t first_event;
    KnownHistory& history;
    std::set<uint64_t> checkpoints;                    // the intervals at whose start this replay has one
    std::atomic<bool> is_interrupt_requested = false;  // any thread may set it
};

}  // namespace reprise
