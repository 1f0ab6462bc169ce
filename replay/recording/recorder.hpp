// Watches a run and writes its recording.
#pragma once

#include "replay/log/log_writer.hpp"
#include "replay/log/stream_hash.hpp"
#include "replay/recording/async_archive_writer.hpp"
#include "replay/recording/network_replies.hpp"

namespace reprise {

// Whether a process died of a fault or an abort.
bool is_crash_status(int wait_status);

class Recorder : public RunObserver {
public:
    // Writes to `fd`, which `name` names in errors, and points `options` at itself.
    Recorder(int fd, std::string name, RunOptions& options);

    Subscriptions get_subscriptions() const override { return {.events = true, .allows_background = true}; }
    void on_thread_start(const ThreadStart& start) override { log_->write(start); }
    void on_event(const Event& event) override;
    bool on_output(Stream stream, std::string_view bytes) override;

    // `input` must have kept what it read. Returns the paths of files that could not be kept as the guest
    // saw them.
    std::vector<std::string> finish(const RunResult& result, StandardInput& input);

private:
    AsyncArchiveWriter archive_writer_;
    std::shared_ptr<ReplyRecorder> replies_;
    std::optional<LogWriter> log_;  // made after the archive's first entries
    uint64_t logged_events_ = 0;
    StreamHash out_;
    StreamHash err_;
    OutcomeTracker outcome_;
    RecordingEnd end_;
};

}  // namespace reprise
