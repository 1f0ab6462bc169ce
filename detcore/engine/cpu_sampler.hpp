// Samples where a run spends the host's CPU time, at the watchdog's ticks.
#pragma once

#include "detcore/events/unwinder.hpp"
#include "detcore/task/task.hpp"

namespace reprise {

class CpuSampler {
public:
    CpuSampler(const RunOptions& options, RunResult& result, const Unwinder& unwinder)
        : options_(options), result_(result), unwinder_(unwinder) {}

    // For the running thread. Returns true if it should be stopped for sample_stack().
    bool on_tick(const Thread& thread) {
        if (options_.samples_cpu_time)
            result_.cpu_samples.push_back({thread.id, thread.state.event_count, thread.process.id,
                                           read_host_cpu_time(thread.process.host_pid)});
        const StackSampling& sampling = options_.stack_sampling;
        return thread.id == sampling.thread && thread.state.event_count >= sampling.first_event &&
               thread.state.event_count <= sampling.last_event &&
               read_host_cpu_time(thread.process.host_pid) >= next_sample_time_;
    }

    void sample_stack(Thread& thread) {
        result_.stack_samples.push_back({thread.id, thread.shared.event_count, unwinder_.get_stack(thread)});
        next_sample_time_ = read_host_cpu_time(thread.process.host_pid) + options_.stack_sampling.period;
    }

private:
    const RunOptions& options_;
    RunResult& result_;
    const Unwinder& unwinder_;
    std::chrono::nanoseconds next_sample_time_{};
};

}  // namespace reprise
