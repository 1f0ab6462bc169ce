// Data that exists only in TMPDIR, a journal or a removed directory is kept, and its location is named.
#include <fmt/core.h>

#include "base/file_tree.hpp"
#include "tests/faults/shared_files.hpp"
#include "tests/support/processes.hpp"

namespace reprise {
namespace {

struct OnlyCopyFixture : SharedFiles {
    // Kills Reprise after `script`, and returns the result of the next invocation.
    CommandResult kill_after_script(const Arguments& options, const std::string& script) const {
        const std::string marker = external_directory / "ready";
        RunningCommand command(
            make_reprise_command(
                options + Arguments{"sh", "-ec", fmt::format("{}; : >{}; read -r line", script, marker)}),
            setup);
        const WatchedProcess reprise(command.get_pid());
        run_shell(fmt::format("until test -e {}; do sleep 0.01; done", marker));
        reprise.kill();
        REQUIRE(reprise.wait_for_exit());
        command.finish();
        return run_reprise({"run", "true"}, setup);
    }

    // `suffix` is relative to the directory that the first message names.
    static std::string read_kept_file(const CommandResult& result, const std::string& suffix) {
        CAPTURE(result);
        constexpr std::string_view prefix = " kept in ";
        REQUIRE(contains(result.err, prefix));
        const size_t start = result.err.find(prefix) + prefix.size();
        return read_file(result.err.substr(start, result.err.find('\n', start) - start) + suffix);
    }
};

TEST_CASE_FIXTURE(OnlyCopyFixture, "TMPDIR is kept if it may hold an only copy") {
    for (const Arguments& mode :
         {Arguments{"run"}, {"run", "--verify"}, {"run", "--verify", "--verify-allow", "failure"}}) {
        for (const char* script : {"mv d/f $TMPDIR", "cat d/f >$TMPDIR/f; : >d/f; false",
                                   "mv d $TMPDIR; mv $TMPDIR/d/f $TMPDIR"}) {
            CAPTURE(script);
            run_shell("mkdir -p d; echo only >d/f; touch -d @1000000000 d/f");
            CHECK(read_kept_file(run_reprise(mode + Arguments{"sh", "-c", script}, setup), "/f") == "only\n");
        }
    }
}

TEST_CASE_FIXTURE(OnlyCopyFixture, "TMPDIR is kept if the command destroyed a file that it had read") {
    for (const Arguments& mode : {Arguments{"run"}, {"run", "--verify"}, {"record", "-o", "recording"}}) {
        for (const std::string destruction : {"rm f", "echo new >t; mv t f; false", "echo new 1<>f; false",
                                              "perl -e 'truncate q(f), 0'; false"}) {
            CAPTURE(destruction);
            files.write("f", "only");
            const std::string script = "tr a-z A-Z <f >$TMPDIR/f; " + destruction;
            CHECK(read_kept_file(run_reprise(mode + Arguments{"sh", "-c", script}, setup), "/f") == "ONLY");
        }
    }
}

TEST_CASE_FIXTURE(OnlyCopyFixture, "scratch files of a failed run that destroyed no input are not kept") {
    for (const std::string script :
         {"cat f", "rm f", "echo new >f", "cat f; echo more >>f", "cp f g; cat g; rm g",
          "cat cache/d/f; echo new >cache/d/f; rm cache/d/f"}) {
        CAPTURE(script);
        for (const char* name : {"f", "cache/CACHEDIR.TAG", "cache/d/f"}) files.write(name, "old");
        const CommandResult result = run_reprise({"run", "--epoch", "2030-06-12T12:00:00Z", "sh", "-c",
                                                  "echo scratch >$TMPDIR/f; " + script + "; exit 3"},
                                                 setup);
        CHECK(result.status == 3);
        CHECK_FALSE(result.err.contains("kept"));
    }
    CHECK_FALSE(external_directory.exists("state/kept"));
}

TEST_CASE_FIXTURE(OnlyCopyFixture, "scratch files of a successful or an undone run are not kept") {
    CHECK(run_reprise({"run", "sh", "-c", "echo scratch >$TMPDIR/f"}, setup).err == "");
    run_reprise({"analyze", "--seeds", "1..1", "sh", "-c", "echo scratch >$TMPDIR/f; false"}, setup);
    CHECK_FALSE(external_directory.exists("state/kept"));
}

TEST_CASE_FIXTURE(OnlyCopyFixture, "the TMPDIR of a killed run is kept, also on another file system") {
    const std::string state = fmt::format("/dev/shm/reprise-test.{}", ::getpid());
    setup.environment = {"REPRISE_STATE_DIR=" + state};
    files.write("f", "only");
    CHECK(read_kept_file(kill_after_script({"run"}, "mkdir $TMPDIR/d; mv f $TMPDIR/d"), "/d/f") == "only");
    remove_tree(state);
}

TEST_CASE_FIXTURE(OnlyCopyFixture, "what a killed analysis overwrote or removed is kept") {
    const Arguments names{"removed", "overwritten", "both", "replaced"};
    for (const std::string& name : names) files.write(name, name);
    const CommandResult next = kill_after_script(
        {"analyze"},
        "rm removed; echo new >overwritten; printf X 1<>both; rm both; echo new >t; mv t replaced");
    for (const std::string& name : names) CHECK(read_kept_file(next, files / name) == name);
}

TEST_CASE_FIXTURE(OnlyCopyFixture, "an older recording in a removed directory survives a kill") {
    files.write("out/old.tar.zst", "older recording");
    const CommandResult next = kill_after_script({"record", "-o", "out/old.tar.zst"}, "rm -r out");
    CHECK(read_kept_file(next, files / "out/old.tar.zst") == "older recording");
}

TEST_CASE_FIXTURE(OnlyCopyFixture, "kept files are below XDG_STATE_HOME by default") {
    const std::string reprise = make_reprise_command({}).front();
    for (const auto& [variable, directory] :
         {std::pair("XDG_STATE_HOME", "reprise"), {"HOME", ".local/state/reprise"}}) {
        files.write("f", "only");
        const CommandResult result = run_native(
            {"env", "-u", "REPRISE_STATE_DIR", fmt::format("{}={}", variable, external_directory.path()),
             reprise, "run", "sh", "-c", "mv f $TMPDIR"},
            setup);
        CHECK(contains(result.err, external_directory / directory + "/kept/"));
        CHECK(read_kept_file(result, "/f") == "only");
    }
}

}  // namespace
}  // namespace reprise
