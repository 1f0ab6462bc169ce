#include "detcore/debug/interval_split.hpp"

#include <asm/processor-flags.h>

#include "detcore/preemption/point_capture.hpp"

namespace reprise {

std::optional<IntervalSplit> find_interval_split(const Thread& thread, std::unique_ptr<ProcessCopy> copy,
                                                 std::vector<uint64_t> written_pages, int max_slowdown) {
    Thread& copied = copy->get_current_thread();
    MemoryBaseline& baseline = copied.process.address_space->baseline;
    baseline.is_fork = true;
    baseline.earlier_pages = std::move(written_pages);
    baseline.last_event = {copied.id, copied.state.event_count};

    const std::chrono::nanoseconds start_time = read_host_cpu_time(copied.process.host_pid);
    copied.tracee.set_registers(copied.registers);
    copied.tracee.resume();
    CaptureResult result = capture_execution_point(copied, nullptr);
    auto* point = std::get_if<ExecutionPoint>(&result);
    if (point == nullptr) return std::nullopt;
    baseline = {};
    copied.registers.eflags &= ~(X86_EFLAGS_TF | X86_EFLAGS_RF);
    const std::chrono::nanoseconds duration = read_host_cpu_time(copied.process.host_pid) - start_time;
    return IntervalSplit{std::move(*point), std::move(copy),
                         read_host_cpu_time(thread.process.host_pid) + max_slowdown * duration};
}

}  // namespace reprise
