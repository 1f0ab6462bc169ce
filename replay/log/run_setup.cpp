#include "replay/log/run_setup.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <climits>
#include <ctime>
#include <fstream>
#include <iterator>
#include <sstream>

#include "base/error.hpp"
#include "base/fields.hpp"

namespace reprise {
namespace {

constexpr const char* timing_setting = "--timing";
constexpr const char* entropy_key_setting = "entropy key";

std::vector<std::string> read_host_cpu_features() {
    std::ifstream cpuinfo("/proc/cpuinfo");
    for (std::string line; std::getline(cpuinfo, line);) {
        if (!line.starts_with("flags")) continue;
        std::istringstream names(line.substr(line.find(':') + 1));
        return {std::istream_iterator<std::string>(names), {}};
    }
    return {};
}

std::string resolve_workdir(const std::string& workdir) {
    std::array<char, PATH_MAX> resolved;
    return ::realpath(workdir.empty() ? "." : workdir.c_str(), resolved.data()) != nullptr ? resolved.data()
                                                                                           : workdir;
}

void add_chaos(std::vector<Setting>& settings, const Chaos& chaos) {
    const auto add_seed = [&settings](const char* name, std::optional<uint64_t> seed) {
        if (seed) settings.push_back({name, fmt::format("seed {}", *seed)});
    };
    if (chaos.schedule)
        settings.push_back({"--vary schedule", fmt::format("within {} ms", chaos.max_delay / millisecond)});
    add_seed("--vary clock", chaos.clock);
    if (chaos.clock && chaos.max_clock_shift)
        settings.push_back({"--max-clock-shift", fmt::format("{} ns", *chaos.max_clock_shift)});
    add_seed("--vary directory_order", chaos.directory_order);
    add_seed("--vary addresses", chaos.addresses);
    add_seed("--vary io_chunking", chaos.io_chunking);
    if (chaos.file_time_granularity != 0)
        settings.push_back({"--vary file_time_granularity",
                            fmt::format("{} ms", chaos.file_time_granularity / millisecond)});
    if (!chaos.computations.empty()) settings.push_back({"--compute", to_text(chaos.computations)});
    for (const Switch& change : chaos.switches) settings.push_back({"--switch " + to_text(change), "on"});
}

std::vector<Setting> collect_settings(const RunOptions& options) {
    std::vector<Setting> settings;
    const auto bound = [&settings](const char* name, uint64_t value) {
        if (value != 0) settings.push_back({name, std::to_string(value)});
    };
    const Limits& limits = options.session.limits;
    bound("limit mem_mb", limits.mem_mb);
    bound("limit nproc", limits.nproc);
    bound("limit nofile", limits.nofile);
    bound("limit fsize_mb", limits.fsize_mb);
    bound("limit cpu", limits.cpu);
    bound("--output-bytes", options.session.output_bytes.value_or(0));
    bound("--memory-bytes", options.session.memory_bytes.value_or(0));
    if (options.timeout) {
        const std::chrono::duration<double> seconds = *options.timeout;
        settings.push_back({"--timeout", fmt::format("{}", seconds.count())});
    }
    if (options.timing == Timing::real)
        settings.push_back({timing_setting, std::string(to_string(options.timing))});
    add_chaos(settings, options.chaos);
    if (options.entropy_key) {
        // A truncated digest tells two keys apart and reveals neither.
        const std::string key(options.entropy_key->begin(), options.entropy_key->end());
        settings.push_back({entropy_key_setting, "fingerprint " + to_hex(sha256(key)).substr(0, 8)});
    }
    if (options.clamp_mtimes) settings.push_back({"--clamp-mtimes", "on"});
    if (options.network == Network::host) settings.push_back({"--network", "host"});
    for (const AllowedHost& allowed : options.allowed_hosts)
        settings.push_back({"--allow-host " + format_endpoint(allowed.endpoint), "on"});
    if (options.cpus.count != CpuAllocation().count)
        settings.push_back({"--cpus", std::to_string(options.cpus.count)});
    if (options.cpus.quota) settings.push_back({"CPU quota", format_cpu_quota(options.cpus.quota)});
    for (const Redirect& redirect : options.redirects)
        settings.push_back({"--snapshot " + redirect.origin, "on"});
    settings.push_back({"user", fmt::format("{}:{}", ::geteuid(), ::getegid())});
    const mode_t mask = ::umask(0);  // which is the only way to read it
    ::umask(mask);
    settings.push_back({"umask", fmt::format("{:03o}", mask)});
    return settings;
}

}  // namespace

RunSetup make_run_setup(const RunOptions& options) {
    RunSetup setup{.command = options.session.command,
                   .directory = resolve_workdir(options.session.workdir),
                   .rng_seed = options.rng_seed,
                   .sched_seed = options.sched_seed,
                   .epoch_nanoseconds = options.epoch.time_since_epoch().count(),
                   .settings = collect_settings(options),
                   .cpu_features = read_host_cpu_features(),
                   .clock_pace = options.clock_pace,
                   .kernel_release = options.host.kernel_release,
                   .cpu_model = std::string(find_labeled_value(options.host.processor, "model name\t: "))};
    for (const std::string& entry :
         options.session.environment.value_or(base_environment(BaseEnvironment::minimal)))
        setup.variables.push_back({entry.substr(0, entry.find('=')), sha256(entry)});
    return setup;
}

std::string_view to_string(Timing timing) { return timing == Timing::real ? "real" : "virtual"; }

Timing get_timing(const RunSetup& setup) {
    return std::ranges::contains(setup.settings, timing_setting, &Setting::name) ? Timing::real
                                                                                 : Timing::virtual_time;
}

bool has_fresh_entropy(const RunSetup& setup) {
    return std::ranges::contains(setup.settings, entropy_key_setting, &Setting::name);
}

std::string format_timestamp(int64_t seconds, uint32_t nanoseconds) {
    std::tm utc{};
    if (::gmtime_r(&seconds, &utc) == nullptr) return fmt::format("@{}", seconds);
    return fmt::format("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}{}Z", utc.tm_year + 1900L, utc.tm_mon + 1,
                       utc.tm_mday, utc.tm_hour, utc.tm_min, utc.tm_sec,
                       nanoseconds == 0 ? "" : fmt::format(".{:09}", nanoseconds));
}

std::string format_epoch(const RunSetup& setup) {
    const int64_t fraction = (setup.epoch_nanoseconds % second + second) % second;
    const int64_t seconds = setup.epoch_nanoseconds / second - (setup.epoch_nanoseconds % second < 0 ? 1 : 0);
    return format_timestamp(seconds, static_cast<uint32_t>(fraction));
}

}  // namespace reprise
