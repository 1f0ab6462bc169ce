// The options of a run, for every subcommand that makes one.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "cli/arguments/chaos_flags.hpp"
#include "cli/arguments/command_line.hpp"
#include "detcore/api/run_options.hpp"

namespace reprise {

// As given. Each is well-formed; make_run_options() checks them against the host.
struct RunFlags {
    std::vector<std::string> command;  // for the caller to fill, from CommandLine::parse_command

    ChaosFlags seeds;
    std::optional<std::string> epoch;
    std::optional<Timing> timing;
    bool clamp_mtimes = false;

    BaseEnvironment base_environment = BaseEnvironment::filtered;
    std::vector<std::string> variables;
    std::optional<std::string> workdir;
    Network network = Network::local;
    std::vector<std::string> allowed_hosts;
    std::optional<uint32_t> cpu_count;
    std::vector<std::string> snapshots;

    std::optional<std::string> limits_file;
    std::vector<std::string> limits;
    std::optional<std::chrono::nanoseconds> timeout;
    std::optional<uint64_t> output_bytes;
    std::optional<uint64_t> memory_bytes;

    std::optional<std::string> host_input_log;
    bool summary = false;
    std::optional<std::string> summary_json;
    std::set<uint64_t> stack_events;
    bool no_patching = false;

    bool has_external_access() const { return network == Network::host || !allowed_hosts.empty(); }
};

void add_run_flags(CommandLine& command_line, RunFlags& flags);

enum class RunPurpose : uint8_t {
    run,
    record,   // its entropy is fresh by default
    analyze,  // its writes are undone, so a varied clock may start far in the future
};

// Throws an Error for a bad flag. It changes nothing on disk.
RunOptions make_run_options(const RunFlags& flags, RunPurpose purpose);

}  // namespace reprise
