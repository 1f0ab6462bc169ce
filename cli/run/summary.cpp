#include "cli/run/summary.hpp"

#include "base/files.hpp"
#include "base/text.hpp"
#include "cli/output/exit_status.hpp"
#include "hostinput/json_writing.hpp"
#include "replay/log/run_setup.hpp"

namespace reprise {
namespace {

std::string format_summary_text(Timing timing, const RunResult& result, const HostInputSet& inputs) {
    std::string text = "summary of the run";
    const auto add_row = [&](std::string_view name, const auto& row_value) {
        text += fmt::format("\n{:<17}{}", name, row_value);
    };
    const int64_t elapsed = value(result.elapsed);
    add_row("processes", result.process_count);
    add_row("threads", result.thread_count);
    add_row("events", result.event_count);
    add_row("time slices", result.time_slice_count);
    add_row("tracer stops", result.tracer_stops);
    add_row("timing", to_string(timing));
    add_row("preemptions", fmt::format("{} forced", result.schedule.forced_preemptions.size()));
    add_row("virtual time", fmt::format("{}.{:06} s", elapsed / second, elapsed % second / microsecond));
    add_row("host inputs", fmt::format("{}, digest {}", inputs.files().size(), to_hex(inputs.digest())));
    if (result.uncontrolled.empty()) add_row("uncontrolled", "nothing");
    for (const std::string& input : result.uncontrolled) add_row("uncontrolled", escape_line(input));
    return text;
}

std::string format_summary_json(Timing timing, const RunResult& result, const HostInputSet& inputs,
                                std::span<const HostInputChange> changes) {
    std::string output;
    JsonWriter json(output);
    json.write_object([&] {
        json.write_key("num_processes").write_integer(result.process_count);
        json.write_key("num_threads").write_integer(result.thread_count);
        json.write_key("syscalls").write_integer(result.event_count);
        json.write_key("sched_turns").write_integer(result.time_slice_count);
        json.write_key("virttime_elapsed").write_integer(value(result.elapsed));
        json.write_key("tracer_stops").write_integer(result.tracer_stops);
        json.write_key("token_held_percent").write_integer(result.token_held_percent);
        json.write_key("timing").write_string(to_string(timing));
        json.write_key("forced_preemptions").write_integer(result.schedule.forced_preemptions.size());
        json.write_key("uncontrolled").write_array(result.uncontrolled, [&](const std::string& input) {
            json.write_string(input);
        });
        write_json(json.write_key("host_inputs_changed"), changes);
        write_json(json.write_key("host_inputs"), inputs);
    });
    output += '\n';
    return output;
}

}  // namespace

void write_summaries(const RunFlags& flags, Timing timing, const RunResult& result,
                     const HostInputSet& inputs, std::span<const HostInputChange> changes) {
    if (flags.summary) print_message(format_summary_text(timing, result, inputs));
    if (flags.summary_json)
        replace_file(*flags.summary_json, format_summary_json(timing, result, inputs, changes));
}

}  // namespace reprise
