#include "detcore/engine/stub_setup.hpp"

#include <sys/stat.h>

#include <algorithm>
#include "base/pipe.hpp"
#include "detcore/abi/stub_rlimits.hpp"
#include "detcore/api/factor.hpp"

namespace reprise {
namespace {

uint64_t get_device_of_path(const char* path) {
    struct stat status{};
    return ::stat(path, &status) == 0 ? status.st_dev : 0;
}

uint64_t get_pipe_device() {
    struct stat status{};
    ::fstat(make_pipe().reader.get(), &status);
    return status.st_dev;
}

}  // namespace

PatchTarget make_patch_target(const StubSegment& segment, bool detours) {
    return {.pool = segment.pool(),
            .pool_addresses = {GuestAddress{STUB_BASE + STUB_POOL_OFFSET}, GuestAddress{STUB_LOW_POOL}},
            .syscall_entry = segment.get_entry_address(&StubExports::syscall_entry),
            .cpuid_entry = segment.get_entry_address(&StubExports::cpuid_entry),
            .rdtsc_entry = segment.get_entry_address(&StubExports::rdtsc_entry),
            .rdtscp_entry = segment.get_entry_address(&StubExports::rdtscp_entry),
            .detours = detours};
}

void fill_settings(Settings& settings, const RunOptions& options, HostQueries& host_queries) {
    settings.rng_seed = options.rng_seed;
    settings.has_entropy_key = options.entropy_key.has_value();
    settings.entropy_key = options.entropy_key.value_or(EntropyKey{});
    settings.clock_pace = options.clock_pace;
    settings.guard_stop_limit = options.guard_stop_limit;
    settings.corrections = options.corrections;
    settings.repeats_rename_errors =
        options.schedule_to_follow && !options.is_replay() &&
        std::ranges::contains(options.schedule_to_follow->external_events, ExternalEvent::Kind::rename_error,
                              &ExternalEvent::kind);
    settings.varies_addresses = options.chaos.addresses.has_value();
    settings.address_seed = options.chaos.addresses.value_or(0);
    // Skipped ports would soon wrap around to those of the host's services.
    settings.varies_ports =
        options.chaos.draws_ports && options.rng_seed != 0 && !options.has_external_access();
    settings.output_is_terminal = options.output_is_terminal;
    settings.varies_io_chunking = options.chaos.io_chunking.has_value();
    settings.io_chunking_seed = options.chaos.io_chunking.value_or(0);
    settings.file_time_granularity = options.chaos.file_time_granularity;
    settings.first_unseeded_event = options.chaos.first_unvaried_event;
    settings.epoch = get_clock_start(options);
    const Epoch start{std::chrono::nanoseconds(settings.epoch)};
    settings.epoch_is_now = host_queries.query(
        [&] { return std::chrono::abs(std::chrono::system_clock::now() - start) < std::chrono::days(1); });
    settings.is_real_timing = options.timing == Timing::real;
    settings.clamps_mtimes = options.clamp_mtimes;
    settings.cpu_count = options.cpus.count;
    settings.unseeded_cpu_count = options.chaos.unvaried_cpu_count.value_or(options.cpus.count);
    settings.stub_size = options.host.stub_segment_size;
    settings.spare_descriptors = host_queries.query([&] {
        rlimit own{};
        ::getrlimit(RLIMIT_NOFILE, &own);
        return count_spare_descriptors(options.session.limits.nofile, own.rlim_max);
    });
    settings.proc_dev = host_queries.query([] { return get_device_of_path("/proc/self"); });
    settings.sys_dev = host_queries.query([] { return get_device_of_path("/sys/devices"); });
    settings.pipe_dev = host_queries.query(get_pipe_device);
    settings.kernel_release.assign(options.host.kernel_release);
}

}  // namespace reprise
