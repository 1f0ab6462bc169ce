// A fork of the debugged process that runs only user code. Stopped, it is a checkpoint.
//
// Its one task runs each of the process's threads in turn. It has no descriptors, and cannot enter the stub.
#pragma once

#include "detcore/debug/interval_log.hpp"
#include "detcore/debug/process_view.hpp"

namespace reprise {

class ProcessCopy : public ProcessView {
public:
    // `thread` is stopped in user code, free of traps; its real registers are clobbered. Null if the process
    // has memory that a fork does not freeze, or if the host refuses.
    static std::unique_ptr<ProcessCopy> create(Thread& thread);

    // The same for a copy. Throws a CheckpointFailure if that is not possible.
    std::unique_ptr<ProcessCopy> clone();

    // The one whose registers the task has.
    Thread& get_current_thread() const { return *current_thread_; }

    // Brings it from the end of the previous interval to the start of `interval`.
    void apply(const LoggedInterval& interval);

    // Throws a CheckpointFailure if a file that it maps has changed.
    void check_mapped_files() const;

    std::vector<std::byte> get_extended_state(GuestId thread) const override;

private:
    ProcessCopy(Thread& source, const StoppedProcess& source_view, std::unique_ptr<FrozenFork> fork);

    Thread& add_thread(const Thread& model, GuestId id);
    void update_threads(const LoggedInterval& interval);
    void apply_mapping_change(const MappingChange& change);
    void apply_write(const MemoryWrite& write, GuestAddress stack_pointer);

    std::unique_ptr<FrozenFork> fork_;
    ProcessState process_state_{};
    ThreadState thread_state_{};
    Process copy_;
    Thread* current_thread_ = nullptr;
    std::map<GuestId, std::vector<std::byte>> extended_states_;  // of the other threads
    std::vector<MappedFile> mapped_files_;
};

// Whether only the process's own threads and syscalls change its memory.
bool has_private_memory(const Process& process);

}  // namespace reprise
