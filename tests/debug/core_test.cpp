// Core files of replays and of live runs, as gdb reads them.
#include "tests/debug/gdb_fixture.hpp"

namespace reprise {
namespace {

CommandResult open_core(const std::string& core_path, const Arguments& commands) {
    return run_native(Arguments{"gdb"} + make_gdb_arguments(commands) +
                      Arguments{compile_guest("debug/corruption.c"), core_path});
}

void check_crash_core(const std::string& core_path) {
    check_output(open_core(core_path, {"print table.limit", "print second", "thread apply all backtrace"}),
                 {"terminated with signal SIGFPE", "second / table.limit", "$1 = 0", "$2 = 81", "spin (",
                  "start_thread", "in main ()"});
}

// The name depends on the host's core_pattern.
Arguments list_dumped_cores(const CommandResult& result) {
    constexpr std::string_view label = "dumped core to ";
    Arguments paths;
    for (size_t start = 0; (start = result.err.find(label, start)) != std::string::npos;) {
        start += label.size();
        paths.push_back(result.err.substr(start, result.err.find('\n', start) - start));
    }
    return paths;
}

TEST_CASE("--core writes the crashed process with all its threads, or the process at --goto") {
    const GdbFixture fixture;
    const std::string core_path = fixture.output_directory / "core";
    CHECK(fixture.replay_isolated({"--core", core_path}).status == 3);
    check_crash_core(core_path);

    const CommandResult at_main = fixture.debug({"break main", "continue", "monitor when"});
    const std::string event = std::to_string(std::stoul(at_main.err.substr(at_main.err.find("Event ") + 6)));
    CHECK(fixture.replay_isolated({"--core", core_path, "--goto", event}).status == 0);
    check_output(open_core(core_path, {"print table.limit"}), {"$1 = 7"});

    const CommandResult uncrashed = fixture.replay_isolated({"--core", core_path + "2", "--process", "echo"});
    CHECK(uncrashed.status == 125);
    CHECK(uncrashed.out.empty());
    CHECK(contains(uncrashed.err, "process 5000002 was not killed by a signal"));
    CHECK(!fixture.output_directory.exists("core2"));
}

TEST_CASE("a bad --core, --extract or --process is refused before the replay") {
    const RecordFixture fixture;
    fixture.record(make_shell_command("echo replayed; kill -SEGV $$"));
    const ScratchDirectory& directory = fixture.output_directory;
    const auto check_refused = [&](const Arguments& options, std::string_view expected_error) {
        const CommandResult result = fixture.replay_isolated(options);
        CAPTURE(result);
        CHECK(result.status == 125);
        CHECK(result.out.empty());
        CHECK(contains(result.err, expected_error));
    };
    for (const char* option : {"--core", "--extract"}) {
        check_refused({option, directory / "missing/output"}, "No such file or directory");
        check_refused({option, directory / "recording/output"}, "Not a directory");
        check_refused({option, "/usr/output"}, "cannot write /usr/output");
    }
    check_refused({"--core", directory.path()}, "Is a directory");
    check_refused({"--extract", fixture.recording_path}, "Not a directory");
    check_refused({"--core", directory / "core", "--process", "absent"},
                  "no process has the id or name 'absent'");
    CHECK(!directory.exists("missing"));
    CHECK(fixture.replay_isolated({"--core", directory / "core", "--extract", directory / "new/"}).out ==
          "replayed\n");
    CHECK(directory.exists("core"));
    CHECK(directory.exists("new"));
}

TEST_CASE("a live run dumps core if and only if the guest's ulimit allows it") {
    const ScratchDirectory directory;
    const auto run_with_limit = [&](const std::string& limit) {
        return run_reprise({"run", "--timing", "real", "--", "sh", "-c", "ulimit -c " + limit + "; exec $0",
                            compile_guest("debug/corruption.c")},
                           {.cwd = directory.path(), .lockdown = true});
    };
    CHECK(list_dumped_cores(run_with_limit("0")).empty());
    CHECK(std::filesystem::is_empty(directory.path()));
    const Arguments cores = list_dumped_cores(run_with_limit("unlimited"));
    REQUIRE(cores.size() == 1);
    check_crash_core(cores[0]);
    std::filesystem::remove(cores[0]);
}

TEST_CASE("a core dump makes neither a verification nor a replay diverge") {
    const Arguments command = make_shell_command(
        "ulimit -c unlimited; ls; sh -c 'kill -ABRT $$'; ls; rm -f core*; sh -c 'kill -ABRT $$'; true");
    const CommandResult verified = run_reprise(Arguments{"run", "--verify", "--"} + command);
    CHECK_MESSAGE(verified.status == 0, verified);
    const RecordFixture fixture;
    const CommandResult recorded = fixture.record(command);
    CHECK(list_dumped_cores(recorded).size() == 2);
    fixture.check_replay(recorded);
}

}  // namespace
}  // namespace reprise
