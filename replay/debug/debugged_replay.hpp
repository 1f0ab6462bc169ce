// One replay under a Debugger, on a thread of its own, so that its caller can resume it and wait for stops.
#pragma once

#include <functional>
#include <semaphore>
#include <thread>

#include "detcore/api/debugger.hpp"
#include "replay/debug/debug_target.hpp"

namespace reprise {

struct DebugOptions {
    std::string recording_path;
    uint64_t max_unpacked_bytes;
    DebugTarget target;
    std::function<void(Stream, std::string_view)> write_output;
    std::function<void(const std::string&)> print_message;
};

// Only the replay that is running updates it.
struct SessionHistory : KnownHistory {
    std::array<std::atomic<uint64_t>, 2> output_sizes{};  // by Stream; no output is written twice
};

// As a StoppedProcess it is usable from the caller's thread, between a stop and the next resume().
class DebuggedReplay : public StoppedProcess, private Debugger, private RunObserver {
public:
    // Starts the replay, with a new copy of the recorded files.
    DebuggedReplay(const DebugOptions& options, SessionHistory& session_history);
    ~DebuggedReplay() override;

    bool is_stopped() const { return stop_.has_value(); }
    const std::set<uint64_t>& get_checkpoints() const { return checkpoints; }
    void resume(ResumeRequest request);

    // Nothing if the replay has ended. It polls `is_interrupted` meanwhile. Throws an Error at a divergence,
    // or a CheckpointFailure.
    std::optional<DebugStop> wait_for_stop(const std::function<bool()>& is_interrupted);

    std::vector<GuestId> list_threads() const override { return stopped_->list_threads(); }
    Registers get_registers(GuestId thread) const override { return stopped_->get_registers(thread); }
    std::vector<std::byte> get_extended_state(GuestId thread) const override;
    std::string read_memory(GuestAddress address, size_t size) const override {
        return stopped_->read_memory(address, size);
    }
    std::string get_program_path() const override { return stopped_->get_program_path(); }
    std::string get_proc_path(std::string_view relative_path) const override {
        return stopped_->get_proc_path(relative_path);
    }

private:
    void run_replay();
    ResumeRequest on_stop(const DebugStop& stop, const StoppedProcess& stopped) override;
    Subscriptions get_subscriptions() const override { return {}; }
    bool on_output(Stream stream, std::string_view bytes) override;

    const DebugOptions& options_;
    SessionHistory& history_;
    std::array<uint64_t, 2> output_sizes_{};

    // The two threads take turns, and the members below belong to the one whose turn it is.
    mutable std::counting_semaphore<> tracer_turn_{0};
    mutable std::counting_semaphore<> caller_turn_{0};
    mutable std::function<void()> tracer_task_;  // ptrace works only on the tracer's thread
    ResumeRequest request_;
    std::optional<DebugStop> stop_;
    const StoppedProcess* stopped_ = nullptr;
    std::exception_ptr failure_;
    std::atomic<bool> is_ending_ = false;

    std::jthread thread_;
};

}  // namespace reprise
