// A terminal status line that shows the progress of a long run with no output.
#pragma once

#include <atomic>
#include <mutex>
#include <string>
#include <thread>

#include "detcore/api/run_observer.hpp"

namespace reprise {

// Shows nothing in the first second, and nothing at all unless stderr is a terminal.
class ProgressLine : public RunObserver {
public:
    ProgressLine();
    ~ProgressLine() override { stop(); }

    void set_stage(std::string stage);

    bool is_enabled() const { return is_enabled_; }

    // Erases the line until it is next drawn, so that a message can be written.
    void clear();

    // Erases the line for good. Call it before anything else is written.
    void stop();

    Subscriptions get_subscriptions() const override { return {.events = is_enabled_}; }
    void on_event(const Event& event) override { event_count_.store(event.index, std::memory_order_relaxed); }

private:
    void run_draw_loop(const std::stop_token& stop);

    bool is_enabled_;
    std::atomic<uint64_t> event_count_ = 0;
    std::mutex mutex_;
    std::string stage_;
    std::jthread draw_thread_;
};

}  // namespace reprise
