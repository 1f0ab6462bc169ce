#include "replay/debug/debug_target.hpp"

#include <fmt/format.h>
#include <sys/wait.h>

#include <map>
#include <ranges>

#include "base/error.hpp"
#include "base/text.hpp"
#include "replay/log/log_reader.hpp"

namespace reprise {
namespace {

// One program that one process ran.
struct ProgramRun {
    DebugTarget target;
    uint64_t start_event = 0;
    uint64_t crash_event = 0;
    bool has_requested_event = false;
    bool has_inexact_preemption = false;

    std::string get_name() const {
        const std::string path = target.command.empty() ? "" : target.command[0];
        return path.substr(path.rfind('/') + 1);
    }
};

// In the order in which they began.
std::vector<ProgramRun> list_program_runs(const Recording& recording,
                                          std::optional<uint64_t> requested_event) {
    const RecordingEnd& end = recording.get_end();
    std::set<std::pair<GuestId, uint64_t>> exact_preemptions;
    for (const ForcedPreemption& preemption : end.outcome.schedule.forced_preemptions)
        if (preemption.point) exact_preemptions.emplace(preemption.thread, preemption.after_event + 1);

    std::vector<ProgramRun> runs;
    std::map<GuestId, size_t> run_indexes;  // by thread
    uint64_t event_count = 0;
    LogReader log(recording.get_stream_path(entry::log));
    while (const LogRecord* record = log.next()) {
        if (const auto* start = std::get_if<ThreadStart>(record)) {
            if (start->thread == start->process || !run_indexes.contains(start->process)) {
                // An exec's record directly precedes its event.
                const bool is_exec = runs.empty() || run_indexes.contains(start->process);
                run_indexes[start->process] = runs.size();
                runs.push_back(
                    {{start->process, is_exec ? event_count + 1 : 0, start->command}, event_count});
            }
            run_indexes[start->thread] = run_indexes[start->process];
        } else if (const auto* event = std::get_if<Event>(record)) {
            event_count = event->index;
            if (!run_indexes.contains(event->thread)) continue;
            ProgramRun& run = runs[run_indexes[event->thread]];
            run.has_requested_event |= event->index == requested_event;
            if (std::ranges::contains(end.crashes, event->index)) run.crash_event = event->index;
            run.target.is_killed_by_signal |=
                event->call == call_exited && WIFSIGNALED(static_cast<int>(event->args[0]));
            run.has_inexact_preemption |=
                event->call == call_preempted && !exact_preemptions.contains({event->thread, event->number});
        }
    }
    return runs;
}

std::string format_program_runs(const std::vector<ProgramRun>& runs) {
    constexpr size_t max_listed = 20;
    std::string text;
    for (const ProgramRun& run : runs | std::views::take(max_listed))
        text += fmt::format("\n{} {}", value(run.target.process), shell_join(run.target.command));
    return runs.size() > max_listed ? fmt::format("{}\nand {} more", text, runs.size() - max_listed) : text;
}

// Prefers the run that made `event`, then the last that crashed, then the first process's last program.
const ProgramRun* choose_program_run(const std::vector<ProgramRun>& runs, std::optional<uint64_t> event) {
    if (runs.empty()) return nullptr;
    if (const auto run = std::ranges::find_if(runs, &ProgramRun::has_requested_event); run != runs.end())
        return &*run;
    const auto crashed = std::ranges::max_element(runs, {}, &ProgramRun::crash_event);
    if (crashed->crash_event != 0 && !event) return &*crashed;
    const ProgramRun* chosen = &runs.front();
    for (const ProgramRun& run : runs)
        if (run.target.process == chosen->target.process && run.start_event < event.value_or(UINT64_MAX))
            chosen = &run;
    return chosen;
}

}  // namespace

void check_goto_event(const Recording& recording, uint64_t event) {
    if (const uint64_t count = recording.get_end().outcome.events; event == 0 || event > count)
        fail("--goto: there is no event {}; the recording has events 1 to {}", event, count);
}

DebugTarget find_debug_target(const Recording& recording, const std::optional<std::string>& process,
                              std::optional<uint64_t> event) {
    if (recording.get_start().parameters.chaos.makes_switches())
        fail("{} was recorded with chaos thread switches, which cannot be debugged", recording.get_path());
    if (event) check_goto_event(recording, *event);

    const std::vector<ProgramRun> runs = list_program_runs(recording, event);
    std::vector<ProgramRun> matches = runs;
    if (process) {
        std::erase_if(matches, [&](const ProgramRun& run) {
            return std::to_string(value(run.target.process)) != *process && run.get_name() != *process;
        });
        // A shell's children have its name until they exec.
        const auto is_forked = [](const ProgramRun& run) {
            return run.target.first_event == 0 && run.crash_event == 0 && !run.has_requested_event;
        };
        if (!std::ranges::all_of(matches, is_forked)) std::erase_if(matches, is_forked);
    }
    const ProgramRun* run = choose_program_run(matches, event);
    if (run == nullptr && !process) fail("{} has no process to debug", recording.get_path());
    if (run == nullptr)
        fail("--process: no process has the id or name '{}'. The recording has:{}", *process,
             format_program_runs(runs));
    if (run->has_inexact_preemption)
        fail(
            "process {} cannot be debugged: it was preempted in a loop under virtual timing, at no exact "
            "instruction. Record it with --timing real",
            value(run->target.process));
    return run->target;
}

}  // namespace reprise
