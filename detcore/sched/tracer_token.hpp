// The tracer's side of the token and the timing log. See detcore/abi/token.hpp.
#pragma once

#include "detcore/abi/token.hpp"
#include "detcore/api/run_options.hpp"
#include "detcore/sched/timing_stream.hpp"

namespace reprise {

class TracerToken {
public:
    TracerToken(const RunOptions& options, SharedState& shared, RunResult& result);

    // Begins measured timing, with the token held. No thread may be running.
    void activate(bool is_following);
    bool is_active() const { return is_active_; }

    bool is_held() const { return is_held_; }

    // If a thread holds it, false, and that thread stops with StubRequest::token when it is done.
    bool try_acquire();

    // From the holder, which has stopped for good or died.
    void take_from_holder();

    void release();

    // The thread that holds it; zero if none does.
    Slot find_holder() const;

    // Safe while guests run.
    bool is_following() const { return shared_.timing_log.is_following; }

    // The rest need the token.
    void begin_step(Actor actor);
    Actor find_next_actor();
    bool is_at_end() {
        return find_next_actor() == Actor::tracer && peek_entry(shared_.timing_log) == nullptr;
    }
    void stop_following();
    void skip_to(VirtualTime time);
    void cycle_log() { stream_.cycle(); }

    // For a step that has turned out to belong to the stub.
    void give_to_current_thread() { is_held_ = false; }

private:
    const RunOptions& options_;
    SharedState& shared_;
    TimingStream stream_;
    bool is_active_ = false;
    bool is_held_ = false;
};

}  // namespace reprise
