#include "cli/arguments/hermit_flags.hpp"

#include <array>

#include "base/error.hpp"

namespace reprise {
namespace {

struct HermitFlags {
    std::string_view names;  // each followed by a space
    std::string_view alternative;
};

constexpr std::array hermit_flags{
    HermitFlags{"--mount --bind ",
                "the guest sees the host's files; --snapshot PATH isolates it from changes to PATH"},
    HermitFlags{"--tmp ", "the guest has a private TMPDIR; -e TMPDIR=DIR overrides it"},
    HermitFlags{"--image ", "start a container of that image, and run Reprise inside it"},
    HermitFlags{"--no-namespace --core-only ", "remove the option, since Reprise uses no namespaces"},
    HermitFlags{"--namespace-only --lite ",
                "to run the command without interception, run it without Reprise"},
    HermitFlags{"--no-networking --analyze-networking --warn-non-zero-binds ",
                "--network local, the default, gives the guest private ports and no external access"},
    HermitFlags{"--backend --passthru-opt ",
                "remove the option, since there is only one interception backend"},
    HermitFlags{"--log --strace-only --print-verify-logs --verify-logs --verify-verbose ",
                "--log-file FILE saves every event, and `reprise log-diff FILE` prints them"},
    HermitFlags{
        "--no-sequentialize-threads --no-deterministic-io --no-virtualize-cpuid --no-virtualize-metadata "
        "--sequentialize-threads --deterministic-io --pin-threads ",
        "remove the option, since every run is fully deterministic"},
    HermitFlags{"--no-virtualize-time --clock-multiplier --scheduler-turn-cost ",
                "time is always virtual; --epoch now starts it at the present"},
    HermitFlags{
        "--max-timeslice --preemption-timeout --target-timeslice --target-timeslice-syscalls-only "
        "--no-rcb-time --imprecise-timers --skid-margin --panic-on-rbc-overshoot --panic-on-rcb-overshoot ",
        "remove the option, since time slices are counted in events and need no performance counters"},
    HermitFlags{"--sched-heuristic --runs-post-fork --fuzz-futexes --futex-wake-yields --pipe-wake-latency "
                "--chaos-target-races --chaos-per-thread-slowdown --chaos-slowdown-max-factor "
                "--chaos-epoch-length-ns --happens-before ",
                "--chaos varies the schedule by --seed N, and `reprise analyze` searches the seeds"},
    HermitFlags{"--seed-from --fuzz-seed ", "pass the seed with --seed N"},
    HermitFlags{"--allow-unsupported-syscalls --panic-on-unsupported-syscalls ",
                "remove the option; an unknown system call fails with ENOSYS, and --summary lists it"},
    HermitFlags{"--cpu-profile ", "remove the option, since the guest's CPU model is not configurable"},
    HermitFlags{"--gdbserver --gdbserver-port --stacktrace-signal --preemption-stacktrace "
                "--preemption-stacktrace-log-file ",
                "--stacktrace-event N prints the guest's stack at any event"},
    HermitFlags{"--kill-daemons ",
                "remove the option, since descendants are always killed when the command exits"},
    HermitFlags{"--sigint-instakill ", "remove the option, since SIGINT always ends the run"},
    HermitFlags{"--save-config --run-evidence-dir --run-result-json --backend-engagement-json ",
                "--log-file FILE and --summary-json FILE describe a run"},
    HermitFlags{"--guest-stdout --guest-stderr ", "redirect Reprise's own output, which is the guest's"},
};

}  // namespace

void reject_option(std::string_view option, std::string_view command) {
    const std::string word = fmt::format("{} ", option);
    for (const auto& [names, alternative] : hermit_flags)
        if (option.starts_with("--") && names.contains(word))
            fail("Reprise does not support Hermit's {}: {}", option, alternative);
    fail("unknown option {}; see `{} --help`", option, command);
}

}  // namespace reprise
