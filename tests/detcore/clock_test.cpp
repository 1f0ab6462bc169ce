#include "detcore/abi/clock.hpp"

#include <doctest/doctest.h>

#include "tests/detcore/shared_state_fixture.hpp"

namespace reprise {
namespace {

struct ClockFixture : SharedStateFixture {
    // Returns the duration of the last event, in nanoseconds.
    int64_t run_events(EventActivity activity, uint32_t count) {
        VirtualTime before = shared.now;
        for (uint32_t i = 0; i < count; i++) {
            before = shared.now;
            advance_clock_for_event(shared, thread.state, activity);
        }
        return shared.now - before;
    }

    Thread& thread = create_thread();
};

TEST_CASE_FIXTURE(ClockFixture, "an event takes one microsecond of its own thread's and process's CPU time") {
    const Thread& idle = create_thread();
    run_events(EventActivity::work, 1000);
    CHECK(value(shared.now) == millisecond);
    CHECK(thread.state.cpu_time == millisecond);
    CHECK(thread.process.state.cpu_time == millisecond);
    CHECK(idle.state.cpu_time == 0);
    CHECK(idle.process.state.cpu_time == 0);
}

TEST_CASE_FIXTURE(ClockFixture, "polling accelerates the clock up to a limit, and work resets it") {
    CHECK(run_events(EventActivity::poll, 63) == microsecond);
    CHECK(run_events(EventActivity::poll, 1) == 2 * microsecond);
    CHECK(run_events(EventActivity::poll, 100'000) == 251 * microsecond);
    CHECK(run_events(EventActivity::work, 1) == microsecond);
    CHECK(run_events(EventActivity::poll, 1) == microsecond);
}

TEST_CASE_FIXTURE(ClockFixture, "consecutive clock reads follow the run's clock pace") {
    shared.settings.clock_pace = {
        .increment_nanoseconds = 7, .reads_per_increment = 100, .max_increments = 2, .jitter_nanoseconds = 0};
    CHECK(run_events(EventActivity::clock_read, 99) == 7);
    CHECK(run_events(EventActivity::clock_read, 1) == 14);
    CHECK(run_events(EventActivity::clock_read, 1000) == 21);
}

TEST_CASE_FIXTURE(ClockFixture, "a retried syscall keeps the deadline of its first attempt") {
    shared.time_slice.thread = thread.slot;
    shared.now = VirtualTime{100};
    thread.state.wait = {.deadline = compute_deadline(shared, 50), .attempts = 1};
    shared.now = VirtualTime{130};
    CHECK(compute_deadline(shared, 50) == VirtualTime{150});
}

TEST_CASE_FIXTURE(ClockFixture, "absolute times convert through the origin of their clock") {
    shared.settings.epoch = 2000 * second;
    const timespec time{2001, 5};
    CHECK(to_virtual_time(get_clock_origin(shared.settings, CLOCK_REALTIME), time) ==
          VirtualTime{second + 5});
    CHECK(to_virtual_time(get_clock_origin(shared.settings, CLOCK_MONOTONIC), time) ==
          VirtualTime{1001 * second + 5});
    CHECK(get_clock_origin(shared.settings, CLOCK_THREAD_CPUTIME_ID) == -1);
}

TEST_CASE("timeouts that overflow saturate, and out-of-range timevals stay invalid") {
    CHECK(VirtualTime{1} + to_nanoseconds({INT64_MAX, 0}) == VirtualTime::never);
    CHECK(to_virtual_time(uptime_at_start, {INT64_MAX / second, 999'999'999}) == VirtualTime::never);
    CHECK(is_valid(to_timespec(timeval{0, 999'999})));
    for (const int64_t microseconds : {INT64_MIN, int64_t{-1}, int64_t{1'000'000}, INT64_MAX})
        CHECK_FALSE(is_valid(to_timespec(timeval{0, microseconds})));
}

}  // namespace
}  // namespace reprise
