#include "detcore/task/process_usage.hpp"

#include <fmt/format.h>

#include "base/fields.hpp"
#include "base/files.hpp"
#include "tracer/stub/layout.h"

namespace reprise {
namespace {

std::string read_thread_file(const Thread& thread, std::string_view name) {
    return try_read_file(fmt::format("/proc/{}/{}", thread.tracee.id(), name)).value_or("");
}

// smaps walks every page table of the process.
int64_t read_stub_resident_kib(const Thread& thread) {
    const std::string smaps = read_thread_file(thread, "smaps");
    int64_t resident_kib = 0;
    for (std::string_view rest = smaps; !rest.empty();) {
        std::string_view line = take_until(rest, '\n');
        const uint64_t begin = parse_number<uint64_t>(take_until(line, '-'), 16).value_or(0);
        if (begin == STUB_LOW_POOL || begin - STUB_BASE < thread.ptrace.segment.size())
            resident_kib += find_labeled_number(rest, "Rss:");
    }
    return resident_kib;
}

ResidentSizes read_resident_sizes(const Thread& thread) {
    const std::string status = read_thread_file(thread, "status");
    const int64_t shared_kib = find_labeled_number(status, "RssShmem:");
    const bool has_shared_memory = thread.process.state.shared_access == SharedAccess::write;
    const int64_t stub_kib =
        has_shared_memory ? std::min(read_stub_resident_kib(thread), shared_kib) : shared_kib;
    return {.peak = find_labeled_number(status, "VmHWM:") - stub_kib,
            .anonymous = find_labeled_number(status, "RssAnon:"),
            .file = find_labeled_number(status, "RssFile:"),
            .shared = shared_kib - stub_kib,
            .swapped = find_labeled_number(status, "VmSwap:")};
}

}  // namespace

ResidentSizes measure_resident_sizes(Thread& thread) {
    ResidentSizes sizes = read_resident_sizes(thread);
    measure_fields(thread.shared, sizes.peak, sizes.anonymous, sizes.file, sizes.shared, sizes.swapped);
    int64_t& peak = thread.process.state.usage.peak_resident_kib;
    sizes.peak = peak = std::max({peak, sizes.peak, sizes.get_total()});
    return sizes;
}

void measure_peak_memory(Thread& thread) {
    if (!thread.shared.settings.is_real_timing) return;
    int64_t& peak = thread.process.state.usage.peak_resident_kib;
    peak +=
        measure(thread.shared, [&] { return std::max<int64_t>(read_resident_sizes(thread).peak - peak, 0); });
}

// Like Linux, divides the exact CPU time in the ratio that timer interrupts have sampled.
void measure_cpu_usage(SharedState& shared, Process& process) {
    process.measure_cpu_time(shared);
    update_cpu_usage(shared, process.state.usage, process.state.cpu_time, [&process]() -> int64_t {
        const std::chrono::duration<double> user =
            read_host_cpu_time(process.host_pid, CpuClock::sampled_user);
        const std::chrono::duration<double> total = read_host_cpu_time(process.host_pid, CpuClock::sampled);
        if (total <= user) return 0;
        return static_cast<int64_t>(static_cast<double>(process.state.cpu_time) * (1 - user / total));
    });
}

}  // namespace reprise
