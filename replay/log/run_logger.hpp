// Watches a run and writes its log: all that is needed to compare it with another and explain a difference.
#pragma once

#include <string>

#include "detcore/api/run_observer.hpp"
#include "replay/log/path_resolution_log.hpp"
#include "replay/log/stream_hash.hpp"
#include "replay/undo/written_files.hpp"

namespace reprise {

// A log is compared and never followed, so its RunEnd omits the execution points and the timing log.
Schedule strip_timing(const Schedule& schedule);

class RunLogger : public RunObserver {
public:
    // `copy` is as for a LogWriter.
    RunLogger(std::string file, const RunOptions& options, UniqueFd copy = {});

    Subscriptions get_subscriptions() const override {
        return {.events = true, .first_accesses = true, .changes = true, .allows_deferred = true};
    }
    void on_thread_start(const ThreadStart& start) override;
    void on_event(const Event& event) override;
    void on_first_access(const FirstAccess& first_access) override { resolution_log_.record(first_access); }
    ByteRange before_change(const PendingChange& change) override;
    void on_deferred_change(const DeferredChange& change) override;
    void on_divergence(const Event& event, const Stack& stack) override { on_stack(event, stack); }
    void on_stack(const Event& event, const Stack& stack) override;
    bool on_output(Stream stream, std::string_view bytes) override;

    // Ends the log. Call it after the watch's own finish(), and before the run is undone.
    RunEnd finish(const RunResult& result, const HostInputTracker& watch, bool output_closed = false);

private:
    std::string to_origin_path(const std::string& path) const;

    std::vector<Redirect> redirects_;
    LogWriter log_;
    PathResolutionLog resolution_log_{log_};
    WrittenFiles written_;
    StreamHash out_;
    StreamHash err_;
    uint64_t events_ = 0;
};

}  // namespace reprise
