// Iterates over a log's events, and tracks the run's processes and host view.
#pragma once

#include <map>
#include <string>
#include <unordered_map>

#include "replay/explain/host_view.hpp"
#include "replay/log/log_reader.hpp"

namespace reprise {

class RunHistory {
public:
    explicit RunHistory(std::string log_file);

    // Null at the end. The event lives until the next call; its paths, as long as the history.
    const Event* next_event();
    void read_to_end();

    const HostView& get_host_view() const { return host_; }
    GuestId get_process(GuestId thread) const;

    // The thread's process, its parent and so on.
    std::vector<ProcessSpan> get_ancestry(GuestId thread) const;

    // These are complete at the end.
    const RunSummary& get_summary() const { return summary_; }
    const Stack* find_stack(uint64_t event) const;

private:
    void add(const Event& event);
    void add(const ThreadStart& start);
    void add(const HostNode& node) { host_.add(node); }
    void add(const HostContent& content) { host_.add(content); }
    void add(const WrittenFile& file) { host_.add(file); }
    void add(const EventStack& stack) { stacks_[stack.event] = stack.stack; }
    void add(const RunEnd& end);

    LogReader log_;
    RunSummary summary_;
    HostView host_;
    std::map<uint64_t, Stack> stacks_;
    std::unordered_map<GuestId, size_t> spans_;  // thread id -> index in summary_.processes
    uint64_t event_count_ = 0;
};

}  // namespace reprise
