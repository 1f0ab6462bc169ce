// The shared state behind token.hpp and timing_log.hpp.
#pragma once

#include <atomic>

#include "detcore/abi/fixed_containers.hpp"
#include "detcore/abi/types.hpp"

namespace reprise {

// Who takes a step: a thread's id for one in the stub, its negation for one that the tracer takes for it.
enum class Actor : int32_t {
    tracer = 0,       // on its own account: a timer is due, or input has come
    measurement = 1,  // no step; no thread has this id
    any = INT32_MIN,
};

constexpr Actor to_stub_actor(GuestId thread) { return Actor{value(thread)}; }
constexpr Actor to_tracer_actor(GuestId thread) { return Actor{-value(thread)}; }

struct TimingEntry {
    Actor actor;
    uint32_t step_count;
    int64_t value;  // microseconds that the clock advances before the first step, or a measurement
};

// A read of the host's clock is a system call, which would double the cost of a short step. So while steps
// follow each other closely, only every few of them read it.
struct HostClockSampler {
    VirtualTime last_sample;
    uint32_t stride;
    std::atomic<uint32_t> steps_to_skip;  // each tick clears it, in case the steps have become rare
};

struct TimingLog {
    static constexpr uint32_t capacity = 1024;
    static constexpr uint32_t max_measurements_per_step = 200;

    bool is_following;
    bool has_more_input;         // beyond `input`
    uint32_t measurement_count;  // in this step
    uint32_t input_index;
    int64_t clock_origin;  // CLOCK_MONOTONIC at virtual time zero
    HostClockSampler sampler;
    FixedVector<TimingEntry, capacity> output;
    FixedVector<TimingEntry, capacity> input;
};

struct Token {
    bool is_active;
    uint32_t spin_count;  // before a waiter sleeps; zero while all threads share a core
    std::atomic<uint32_t> lock;
    std::atomic<Actor> next_actor;
    std::atomic<uint32_t> gate_sleeper_count;
};

}  // namespace reprise
