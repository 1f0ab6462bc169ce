#include "cli/output/replay_verdict.hpp"

#include "base/text.hpp"
#include "cli/output/debug_hint.hpp"
#include "cli/output/guest_output.hpp"

namespace reprise {

void print_replay_match() {
    print_diagnostic(":: Success: deterministic. Determinism verified.\nThe replay matched the recording.\n");
}

void print_replay_divergence(const ReplayDivergence& divergence, const std::string& recording_path) {
    const auto format_side = [](const std::string& call) {
        return call.empty() ? "the end of the run" : escape_line(call);
    };
    std::string text = fmt::format(
        ":: Failure: nondeterministic.\nThe replay diverges from the recording at event {}{}.\n"
        "  recorded: {}\n  replayed: {}\n",
        divergence.event,
        divergence.recorded == divergence.replayed ? ", where a system call transfers different data" : "",
        format_side(divergence.recorded), format_side(divergence.replayed));
    if (!divergence.stack.empty()) text += fmt::format("  {}\n", format_stack_line(divergence.stack));
    for (const std::string& input : divergence.uncontrolled)
        text += fmt::format("  The recorded run used an uncontrolled input: {}\n", escape_line(input));
    const std::string version = escape_line(divergence.recording_reprise_version);
    text += fmt::format("  Recorded by Reprise {}.\n", version);
    if (divergence.recording_reprise_version != divergence.replaying_reprise_version)
        text += fmt::format(
            "  This is Reprise {}, which may have corrected {}: replay it with {}.\n",
            divergence.replaying_reprise_version,
            divergence.recorded_call_name.empty() ? "a system call" : divergence.recorded_call_name, version);
    // The debugger can reach only the events before it.
    if (divergence.event > 1)
        text += fmt::format("  {}\n", escape_line(format_debug_hint(recording_path, divergence.event - 1)));
    print_diagnostic(text);
}

}  // namespace reprise
