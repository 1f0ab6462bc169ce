// The timing log and the execution points of a long run are stored whole, whatever their size.
#include <doctest/doctest.h>
#include <fcntl.h>

#include "base/files.hpp"
#include "replay/log/log_reader.hpp"
#include "replay/recording/recorder.hpp"
#include "replay/recording/recording.hpp"
#include "replay/schedule/schedule_file.hpp"
#include "tests/support/scratch_directory.hpp"

namespace reprise {
namespace {

// Its timing log exceeds the 64 MiB limit of a metadata entry and of a frame.
RunResult make_long_run_result() {
    RunResult result;
    for (char byte = 0; byte < 65; byte++) result.schedule.timing_log.append(size_t{1} << 20, byte);
    result.schedule.forced_preemptions.push_back(
        {.thread = GuestId{7},
         .after_event = 3,
         .point = ExecutionPoint{.address = 0x401000, .pages = {{5, 2}}}});
    return result;
}

void check_same_timing(const Schedule& actual, const Schedule& expected) {
    CHECK((actual.timing_log == expected.timing_log));
    CHECK((actual.forced_preemptions == expected.forced_preemptions));
}

}  // namespace

TEST_CASE("a recording stores a long run's timing, and omits it from its log") {
    const ScratchDirectory directory;
    const RunResult result = make_long_run_result();
    const UniqueFd file = open_file(directory / "recording", O_WRONLY | O_CREAT);
    const UniqueFd empty_input = open_file("/dev/null", O_RDONLY);
    StandardInput input(empty_input.get(), false);
    RunOptions options;
    Recorder(file.get(), "recording", options).finish(result, input);

    const Recording recording(directory / "recording", UINT64_MAX);
    check_same_timing(recording.get_end().outcome.schedule, result.schedule);
    LogReader log(recording.get_stream_path(entry::log));
    check_same_timing(std::get<RunEnd>(*log.next()).schedule, {.forced_preemptions = {{GuestId{7}, 3}}});
}

TEST_CASE("a schedule file stores a long run's timing") {
    const ScratchDirectory directory;
    const RunResult result = make_long_run_result();
    HostInputTracker tracker({});
    tracker.finish();
    ScheduleWriter(RunOptions()).save(directory / "schedule", result, tracker);
    check_same_timing(read_schedule(directory / "schedule").outcome.schedule, result.schedule);
}

}  // namespace reprise
