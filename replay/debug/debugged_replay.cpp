#include "replay/debug/debugged_replay.hpp"

#include <future>

#include "base/error.hpp"
#include "replay/recording/replayer.hpp"

namespace reprise {

DebuggedReplay::DebuggedReplay(const DebugOptions& options, SessionHistory& session_history)
    : Debugger(options.target.process, options.target.first_event, session_history),
      options_(options),
      history_(session_history),
      thread_([this] { run_replay(); }) {}

DebuggedReplay::~DebuggedReplay() {
    is_ending_ = true;
    is_interrupt_requested = true;
    tracer_turn_.release();
}

void DebuggedReplay::run_replay() {
    try {
        const Recording recording(options_.recording_path, options_.max_unpacked_bytes);
        const ReplayResult result = replay(recording, {.debugger = this}, *this);
        if (const auto& divergence = result.divergence)
            fail("the replay diverged at event {}: the recording has `{}`, and the replay `{}`",
                 divergence->event, divergence->recorded, divergence->replayed);
    } catch (...) {
        failure_ = std::current_exception();
    }
    stop_.reset();
    caller_turn_.release();
}

ResumeRequest DebuggedReplay::on_stop(const DebugStop& stop, const StoppedProcess& stopped) {
    stop_ = stop;
    stopped_ = &stopped;
    while (!is_ending_) {
        caller_turn_.release();
        tracer_turn_.acquire();
        if (is_ending_) break;
        if (!tracer_task_) return std::move(request_);
        std::exchange(tracer_task_, nullptr)();
    }
    throw RunEnded{ExitReason::interrupted, {}};
}

bool DebuggedReplay::on_output(Stream stream, std::string_view bytes) {
    const auto index = static_cast<size_t>(stream);
    const uint64_t size = output_sizes_.at(index) += bytes.size();
    std::atomic<uint64_t>& written_size = history_.output_sizes.at(index);
    if (size > written_size)
        options_.write_output(stream, bytes.substr(bytes.size() - (size - written_size.exchange(size))));
    return true;
}

void DebuggedReplay::resume(ResumeRequest request) {
    request_ = std::move(request);
    is_interrupt_requested = false;
    tracer_turn_.release();
}

std::optional<DebugStop> DebuggedReplay::wait_for_stop(const std::function<bool()>& is_interrupted) {
    constexpr std::chrono::milliseconds poll_interval{20};
    while (!caller_turn_.try_acquire_for(poll_interval))
        if (is_interrupted()) is_interrupt_requested = true;
    if (!stop_ && failure_) std::rethrow_exception(failure_);
    return stop_;
}

std::vector<std::byte> DebuggedReplay::get_extended_state(GuestId thread) const {
    std::packaged_task task([&] { return stopped_->get_extended_state(thread); });
    tracer_task_ = std::ref(task);
    tracer_turn_.release();
    caller_turn_.acquire();
    return task.get_future().get();
}

}  // namespace reprise
