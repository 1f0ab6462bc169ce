// The file that `reprise record` writes, and the subcommands that manage recordings.
#include <filesystem>

#include "base/files.hpp"
#include "tests/record/record_fixture.hpp"

namespace reprise {
namespace {

size_t count_occurrences(const std::string& text, std::string_view part) {
    size_t count = 0;
    for (size_t at = 0; (at = text.find(part, at)) != std::string::npos; at += part.size()) count++;
    return count;
}

std::string decompress_file(const std::string& file) { return run_native({"zstd", "-dcq", file}).out; }

}  // namespace

TEST_CASE("a recording is a private tar that holds each content once, and nothing that was not read") {
    const RecordFixture fixture;
    fixture.work_directory.write("one", "the same words\n");
    fixture.work_directory.write("two", "the same words\n");
    fixture.work_directory.write("unread", "never looked at\n");
    fixture.work_directory.write("appended", "only written to\n");
    const CommandResult recorded =
        fixture.record(make_shell_command("cat one two one; ls -l; echo >> appended"));
    CHECK(recorded.err == "");
    CHECK(std::filesystem::status(fixture.recording_path).permissions() == std::filesystem::perms{0600});

    const CommandResult listing = run_native({"tar", "-tf", fixture.recording_path});
    CHECK(listing.err == "");
    CHECK(contains(listing.out, fixture.work_directory / "one\n"));
    CHECK(contains(listing.out, fixture.work_directory / "two\n"));
    const std::string bytes = decompress_file(fixture.recording_path);
    CHECK(count_occurrences(bytes, "the same words") == 1);
    CHECK(count_occurrences(bytes, "never looked at") == 0);
    CHECK(count_occurrences(bytes, "only written to") == 0);
    fixture.check_replay(recorded);
}

TEST_CASE("of a huge file, only what was read is kept") {
    const RecordFixture fixture;
    const UniqueFd huge = open_file(fixture.work_directory / "huge", O_WRONLY | O_CREAT);
    constexpr uint64_t gibibyte = 1 << 30;
    REQUIRE(write_at(huge.get(), gibibyte, "far from the reads"));
    REQUIRE(write_at(huge.get(), 2 * gibibyte, "in the middle"));
    REQUIRE(write_at(huge.get(), 8 * gibibyte, "at the very end"));
    const CommandResult recorded = fixture.record(
        make_shell_command("dd if=huge bs=13 count=1 skip=2G iflag=skip_bytes status=none; tail -c 15 huge"));
    CHECK(recorded.out == "in the middleat the very end");
    CHECK(count_occurrences(decompress_file(fixture.recording_path), "far from the reads") == 0);
    fixture.check_replay(recorded);
}

TEST_CASE("--keep on-failure leaves a file only when the command fails") {
    const RecordFixture fixture;
    CHECK(fixture.record({"true"}, {"--keep", "on-failure"}).status == 0);
    CHECK(std::filesystem::is_empty(fixture.output_directory.path()));
    const CommandResult failed = fixture.record(make_shell_command("exit 3"), {"--keep", "on-failure"});
    CHECK(failed.status == 3);
    CHECK(contains(failed.err, "reprise replay " + fixture.recording_path));
    const CommandResult passed = fixture.record({"true"}, {"--keep", "on-failure"});
    CHECK(contains(passed.err, fixture.recording_path + " is from an earlier run"));
    fixture.check_replay(failed);
}

TEST_CASE("--verify replays at once, and the command's output and effects come once") {
    const RecordFixture fixture;
    const CommandResult verified =
        fixture.record(make_shell_command("cat; echo line >> file"), {"--verify"}, {.input = "typed\n"});
    CHECK(verified.status == 0);
    CHECK(verified.out == "typed\n");
    CHECK(contains(verified.err, ":: Success: deterministic."));
    CHECK(fixture.work_directory.read("file") == "line\n");
}

TEST_CASE("--verify finds a recording that does not replay") {
    const RecordFixture fixture;
    RunningCommand recording = fixture.start_recording(
        make_shell_command("echo mine > shared; echo ready; read go; cat shared"), {"--verify"});
    recording.wait_for_stdout("ready\n");
    fixture.work_directory.write("shared", "ours\n");
    const CommandResult verified = recording.finish();
    CHECK(verified.status == 1);
    CHECK(contains(verified.err,
                   ":: Failure: nondeterministic.\nThe replay diverges from the recording at event"));
}

TEST_CASE("a recording's log matches the whole log of its run, and has its output") {
    const RecordFixture fixture;
    fixture.record(make_shell_command("echo made >file; echo said"),
                   {"--log-file", fixture.output_directory / "whole"});
    fixture.replay_isolated({"--log-file", fixture.output_directory / "events"});
    const CommandResult compared =
        run_reprise({"log-diff", fixture.output_directory / "whole", fixture.output_directory / "events"});
    CHECK_MESSAGE(compared.status == 0, compared);
    CHECK(contains(run_reprise({"log-diff", fixture.output_directory / "events"}).out, "5 bytes on stdout"));
}

TEST_CASE("recordings are kept by ID, listed, replayed and removed") {
    const ScratchDirectory data;
    data.write("notes.tar.zst", "not a recording");
    const auto with_data = [&](Arguments arguments) {
        arguments.insert(arguments.begin() + 1, {"--data-dir", data.path()});
        return run_reprise(arguments);
    };
    CHECK(with_data({"replay"}).status == 125);
    CHECK(with_data({"record", "list", "--json"}).out == "[]\n");
    CHECK(with_data({"record", "echo", "first"}).out == "first\n");
    CHECK(with_data({"record", "start", "--", "echo", "second"}).out == "second\n");

    const std::string listing = with_data({"record", "list"}).out;
    CHECK(listing.find("echo first") < listing.find("echo second"));
    const std::string first = listing.substr(0, listing.find(' '));
    CHECK(contains(with_data({"record", "list", "--json"}).out, R"("id":")" + first));
    CHECK(with_data({"replay", "--autopilot"}).out == "second\n");
    CHECK(with_data({"replay", first}).out == "first\n");

    CHECK(with_data({"record", "rm", "notes"}).status == 125);
    CHECK(with_data({"record", "rm", first}).status == 0);
    CHECK(with_data({"replay", first}).status == 125);
    CHECK(count_occurrences(with_data({"record", "list"}).out, "\n") == 1);
    CHECK(with_data({"record", "clean"}).status == 0);
    CHECK(with_data({"record", "list"}).out == "");
    CHECK(data.exists("notes.tar.zst"));
}

TEST_CASE("a recording that cannot be written is refused before the command starts") {
    const CommandResult refused = run_reprise({"record", "-o", "absent/file", "--", "echo", "ran"});
    CHECK(refused.status == 125);
    CHECK(refused.out == "");
    CHECK(contains(refused.err, "cannot write absent/file"));
}

TEST_CASE("a recording outlives its directory, and its replay does not write over it") {
    const ScratchDirectory directory;
    const CommandSetup here{.cwd = directory.path()};
    run_native({"mkdir", "out"}, here);
    const Arguments record{"record", "-o", "out/r", "--", "sh", "-c", "rm -r out || exit 4; exit 3"};
    CHECK(run_reprise(record, here).status == 3);
    CHECK(run_reprise({"replay", "--log-file", "out/r", "out/r"}, here).status == 125);
    CHECK(run_reprise({"replay", "out/r"}, here).status == 3);

    // Now the older recording is in the guest's way.
    CHECK(run_reprise(record, here).status == 3);
    CHECK(run_reprise({"replay", "out/r"}, here).status == 3);

    // It stays if there is no new one.
    CHECK(run_reprise({"record", "-o", "out/r", "--keep", "on-failure", "rmdir", "out"}, here).status == 0);
    CHECK(run_reprise({"replay", "out/r"}, here).status == 3);
}

}  // namespace reprise
