#include "replay/explain/run_history.hpp"

#include <sys/mman.h>

namespace reprise {

RunHistory::RunHistory(std::string log_file)
    : log_(std::move(log_file)), summary_{.setup = log_.get_setup()} {}

const Event* RunHistory::next_event() {
    while (const LogRecord* record = log_.next()) {
        std::visit([this](const auto& content) { add(content); }, *record);
        if (const auto* event = std::get_if<Event>(record)) return event;
    }
    return nullptr;
}

void RunHistory::read_to_end() {
    while (next_event() != nullptr) {
    }
}

void RunHistory::add(const Event& event) {
    event_count_ = event.index;
    host_.add(event);
    summary_.wrote_through_mapping |=
        event.use == PathUse::map && (event.args[2] & PROT_WRITE) != 0 && (event.args[3] & MAP_SHARED) != 0;
    if (event.call != call_exited) return;
    if (const auto span = spans_.find(event.thread); span != spans_.end()) {
        summary_.processes[span->second].last_event = event.index;
        summary_.processes[span->second].status = static_cast<int>(event.args[0]);
    }
}

void RunHistory::add(const ThreadStart& start) {
    std::vector<ProcessSpan>& processes = summary_.processes;
    const auto known = spans_.find(start.process);
    const bool is_alive = known != spans_.end() && processes[known->second].id == start.process &&
                          !processes[known->second].status;
    const size_t span = is_alive ? known->second : processes.size();
    if (!is_alive)
        processes.push_back({.id = start.process, .parent = start.parent, .first_event = event_count_ + 1});
    if (!start.command.empty()) processes[span].command = start.command;
    spans_[start.process] = spans_[start.thread] = span;
}

void RunHistory::add(const RunEnd& end) {
    summary_.end = end;
    for (ProcessSpan& process : summary_.processes) {
        if (!process.status) process.last_event = event_count_;
    }
}

GuestId RunHistory::get_process(GuestId thread) const {
    const auto span = spans_.find(thread);
    return span == spans_.end() ? thread : summary_.processes[span->second].id;
}

std::vector<ProcessSpan> RunHistory::get_ancestry(GuestId thread) const {
    std::vector<ProcessSpan> ancestors;
    // A parent precedes its child; a later process with that id has reused it.
    size_t child = summary_.processes.size();
    for (auto span = spans_.find(thread); span != spans_.end() && span->second < child;
         span = spans_.find(ancestors.back().parent)) {
        child = span->second;
        ancestors.push_back(summary_.processes[child]);
    }
    return ancestors;
}

const Stack* RunHistory::find_stack(uint64_t event) const {
    const auto stack = stacks_.find(event);
    return stack == stacks_.end() ? nullptr : &stack->second;
}

}  // namespace reprise
