#include "cli/run/run_flags.hpp"

#include <sys/stat.h>

#include "base/error.hpp"
#include "cli/arguments/allowed_hosts.hpp"
#include "cli/arguments/time_arguments.hpp"
#include "cli/output/report_files.hpp"
#include "cli/run/stack_printer.hpp"
#include "detcore/abi/cpu_set.hpp"
#include "detcore/api/caller_descriptors.hpp"
#include "detcore/api/entropy_key.hpp"

namespace reprise {
namespace {

CommandLine::Handler make_append_handler(std::vector<std::string>& list) {
    return [&list](const std::string& text) { list.push_back(text); };
}

uint32_t parse_cpu_count(std::string_view text) {
    const uint64_t count = parse_decimal(text, "--cpus", max_cpu_count);
    if (count == 0) fail("--cpus: the count must be between 1 and {}", max_cpu_count);
    return static_cast<uint32_t>(count);
}

Timing parse_timing(std::string_view text) {
    if (text != "virtual" && text != "real") fail("--timing: '{}' is neither virtual nor real", text);
    return text == "real" ? Timing::real : Timing::virtual_time;
}

Timing choose_timing(const RunFlags& flags, RunPurpose purpose, const Chaos& chaos) {
    if (flags.timing == Timing::real && (purpose == RunPurpose::analyze || chaos.makes_switches()))
        fail(
            "--timing real: the host then orders the threads, so the schedule cannot be varied; use --timing "
            "virtual");
    const bool is_varied = purpose == RunPurpose::analyze || flags.seeds.chaos ||
                           !flags.seeds.varied.empty() || chaos.makes_switches();
    const bool prefers_real = purpose == RunPurpose::record || flags.has_external_access();
    return flags.timing.value_or(prefers_real && !is_varied ? Timing::real : Timing::virtual_time);
}

void add_input_flags(CommandLine& command_line, RunFlags& flags) {
    command_line.begin_group("Inputs");
    command_line.add_option(
        "--epoch", "RFC3339|now", [&](const std::string& text) { flags.epoch = text; },
        "Start time of the virtual clock (default now)");
    command_line.add_flag("--clamp-mtimes", flags.clamp_mtimes,
                          "Clamp the timestamps of host files to the epoch");
    command_line.add_option(
        "--timing", "virtual|real", [&](const std::string& text) { flags.timing = parse_timing(text); },
        "Whether clocks follow events or the host (default real with record or network access)");
    command_line.add_choice("--base-env", {"empty", "minimal", "host", "filtered"}, flags.base_environment,
                            "Base environment (default filtered: yours, without credentials)");
    command_line.add_repeated_option("-e,--env", "NAME[=VALUE]", make_append_handler(flags.variables),
                                     "Set a variable, or inherit it from your environment");
    command_line.add_path_option("--workdir", "DIR", flags.workdir, "The command's working directory");
    command_line.add_choice("--network,--net", {"local", "host"}, flags.network,
                            "Network access (default local: the guest's own sockets only)");
    command_line.add_repeated_option("--allow-host", "ADDRESS:PORT", make_append_handler(flags.allowed_hosts),
                                     "Let the guest reach this destination, and no other");
    command_line.add_option(
        "--cpus", "N", [&](const std::string& text) { flags.cpu_count = parse_cpu_count(text); },
        "CPU count that the guest sees (default 4; yours under --timing real)");
    command_line.add_repeated_option("--snapshot", "PATH", make_append_handler(flags.snapshots),
                                     "The guest reads a private copy of PATH");
}

void add_limit_flags(CommandLine& command_line, RunFlags& flags) {
    command_line.begin_group("Limits");
    command_line.add_path_option("--limits", "FILE", flags.limits_file, "Read limits from a limits.conf");
    command_line.add_repeated_option("--limit", "KEY=VALUE", make_append_handler(flags.limits),
                                     "Set mem_mb, nproc, nofile, fsize_mb or cpu");
    command_line.add_option(
        "--timeout", "SECONDS",
        [&](const std::string& text) { flags.timeout = parse_seconds(text, "--timeout"); },
        "Wall-clock timeout of each run; exits 124");
    command_line.add_number_option("--output-bytes", flags.output_bytes,
                                   "Limit on stdout plus stderr; exits 123");
    command_line.add_number_option("--memory-bytes", flags.memory_bytes,
                                   "Limit on total resident memory; exits 123");
}

void add_report_flags(CommandLine& command_line, RunFlags& flags) {
    command_line.begin_group("Reports");
    command_line.add_path_option("--host-input-log", "FILE", flags.host_input_log,
                                 "Log each file opened, as JSON Lines");
    command_line.add_flag("-u,--summary", flags.summary, "Print counts and uncontrolled inputs on stderr");
    command_line.add_path_option("--summary-json", "FILE", flags.summary_json,
                                 "Write the summary as JSON, with the host inputs");
    add_stack_event_option(command_line, flags.stack_events);
}

Environment make_guest_environment(const RunFlags& flags) {
    Environment environment = base_environment(flags.base_environment);
    if (flags.base_environment == BaseEnvironment::minimal ||
        flags.base_environment == BaseEnvironment::filtered)
        set_variable(environment, "TMPDIR", guest_tmpdir);
    for (const std::string& assignment : flags.variables) assign_variable(environment, assignment);
    return environment;
}

void apply_epoch(const RunFlags& flags, RunOptions& options) {
    const auto set_epoch = [&options](std::string_view text, std::string_view subject) {
        options.epoch = parse_epoch(text, subject);
        options.is_epoch_explicit = text != "now";
    };
    if (flags.epoch) return set_epoch(*flags.epoch, "--epoch");
    for (const char* name : {"REPRISE_EPOCH", "HERMIT_EPOCH"})
        if (const char* text = std::getenv(name); text != nullptr && *text != '\0')
            return set_epoch(text, name);
}

void check_named_paths(const RunFlags& flags) {
    // The "/." makes a file that is no directory fail too.
    if (flags.workdir && ::access((*flags.workdir + "/.").c_str(), X_OK) != 0)
        fail_errno("--workdir: cannot enter {}", *flags.workdir);
    for (const std::string& path : flags.snapshots)
        if (::access(path.c_str(), R_OK) != 0) fail_errno("--snapshot: cannot read {}", path);
}

}  // namespace

void add_run_flags(CommandLine& command_line, RunFlags& flags) {
    command_line.add_flag("--no-patching", flags.no_patching,
                          "Trap every system call instead of patching: same events, but slower");
    command_line.add_ignored_flag("--strict", "Ignored, for Hermit compatibility: every run is strict");
    command_line.add_ignored_flag("--verify-strict",
                                  "Ignored, for Hermit compatibility: every comparison is exact");
    add_chaos_flags(command_line, flags.seeds);
    add_input_flags(command_line, flags);
    add_limit_flags(command_line, flags);
    add_report_flags(command_line, flags);
}

RunOptions make_run_options(const RunFlags& flags, RunPurpose purpose) {
    RunOptions options;
    options.session = {
        .command = flags.command,
        .environment = make_guest_environment(flags),
        .workdir = flags.workdir.value_or(""),
        .limits =
            override_limits(flags.limits_file ? read_limits(*flags.limits_file) : Limits{}, flags.limits),
        .output_bytes = flags.output_bytes,
        .memory_bytes = flags.memory_bytes,
    };
    apply_chaos_flags(flags.seeds, options);
    apply_epoch(flags, options);
    options.timing = choose_timing(flags, purpose, options.chaos);
    // Days ahead, a fresh file would look old to a command that deletes old files.
    if (!options.is_epoch_explicit && purpose != RunPurpose::analyze && !options.chaos.max_clock_shift)
        options.chaos.max_clock_shift = second;
    if ((purpose == RunPurpose::record || flags.has_external_access()) && !has_entropy_seed(flags.seeds))
        options.entropy_key = generate_entropy_key();
    options.clamp_mtimes = flags.clamp_mtimes;
    options.network = flags.network;
    if (flags.network == Network::host && !flags.allowed_hosts.empty())
        fail("--allow-host conflicts with --network host, which allows every destination");
    options.allowed_hosts = resolve_allowed_hosts(flags.allowed_hosts);
    if (flags.cpu_count) {
        options.cpus.count = *flags.cpu_count;
    } else if (options.timing == Timing::real && !flags.seeds.varied.contains(Factor::cpu_count)) {
        options.cpus = query_host_cpus();
    }
    options.timeout = flags.timeout;
    options.caller_descriptors = std::make_shared<CallerDescriptors>(purpose == RunPurpose::analyze);
    options.stack_events = flags.stack_events;
    options.patching = !flags.no_patching;

    check_named_paths(flags);
    claim_report_file(options, "--host-input-log", flags.host_input_log);
    claim_report_file(options, "--summary-json", flags.summary_json);
    return options;
}

}  // namespace reprise
