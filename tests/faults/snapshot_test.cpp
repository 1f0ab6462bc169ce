// What a guest changes under --snapshot reaches the user, however the invocation ends.
#include <fcntl.h>
#include <csignal>

#include "tests/faults/file_size_limit.hpp"
#include "tests/faults/shared_files.hpp"

namespace reprise {
namespace {

struct SnapshotFixture : SharedFiles {
    SnapshotFixture() {
        for (const char* name : {"d/edited", "d/both", "d/tree/removed", "d/same"})
            files.write(name, "old\n");
    }

    static Arguments command(Arguments arguments, const std::string& script) {
        arguments.insert(arguments.end(), {"--snapshot", "d", "sh", "-c", "cd d; " + script});
        return make_reprise_command(arguments);
    }

    std::string contents() const { return run_shell("cd d; grep -r . | sort"); }
    std::string copies() const { return run_shell("ls " + external_directory / "state/snapshots"); }

    const std::string changes = "echo new >edited; mkdir made; echo new >made/f; rm -r tree; ";
    const std::string changed = "both:old\nedited:new\nmade/f:new\nsame:old\n";
};

TEST_CASE_FIXTURE(SnapshotFixture, "changes are written back after the last run") {
    Arguments arguments{"run"};
    SUBCASE("of a run") {}
    SUBCASE("of a verification") { arguments.emplace_back("--verify"); }
    const std::string keeping_times = "touch -r edited $TMPDIR/t; " + changes + "touch -r $TMPDIR/t edited";
    const CommandResult result = run_native(command(arguments, keeping_times), setup);
    CAPTURE(result);
    CHECK(result.status == 0);
    CHECK(contents() == changed);
    CHECK(copies() == "");
}

TEST_CASE_FIXTURE(SnapshotFixture, "a file that another process has open is neither replaced nor removed") {
    const UniqueFd edited = open_file(files / "d/edited", O_WRONLY | O_APPEND);
    const UniqueFd removed = open_file(files / "d/tree/removed", O_WRONLY | O_APPEND);
    const CommandResult result = run_native(command({"run"}, changes + "echo new >both"), setup);
    CAPTURE(result);
    for (const int fd : {edited.get(), removed.get()}) write_all(fd, "later\n", "the original");
    CHECK(files.read("d/edited") == "old\nlater\n");
    CHECK(files.read("d/tree/removed") == "old\nlater\n");
    CHECK(read_reported_file(result, "the command's version is ") == "new\n");
    CHECK(files.read("d/both") == "new\n");
}

TEST_CASE_FIXTURE(SnapshotFixture, "an analysis leaves the originals untouched") {
    const std::string before = run_shell("find d -printf '%p %i %C@\\n'");
    const CommandResult result = run_native(command({"analyze", "--seeds", "1..2"}, changes), setup);
    CAPTURE(result);
    CHECK(result.status == 0);
    CHECK(run_shell("find d -printf '%p %i %C@\\n'") == before);
    CHECK(copies() == "");
}

TEST_CASE_FIXTURE(SnapshotFixture, "changes are written back when Reprise fails") {
    const Arguments overflowing = command({"run", "--verify"}, changes + "head -c 1000000 /dev/zero");
    CHECK(run_native(add_file_size_limit(overflowing), setup).status == 125);
    CHECK(contents() == changed);
    CHECK(copies() == "");
}

TEST_CASE_FIXTURE(SnapshotFixture, "after a kill the next invocation writes back, and destroys nothing") {
    RunningCommand run(command({"run"}, changes + "echo new >both; echo ready; read -r line"), setup);
    run.wait_for_stdout("ready\n");
    CHECK(run_reprise({"run", "true"}, setup).err == "");
    CHECK(files.read("d/edited") == "old\n");
    run.send_signal(SIGKILL);
    run.finish();
    files.write("d/both", "own\n");

    const CommandResult next = run_reprise({"run", "true"}, setup);
    CAPTURE(next);
    CHECK(
        contains(next.err, "wrote back the changes of a killed invocation under --snapshot " + files / "d"));
    CHECK(files.read("d/edited") + files.read("d/made/f") + files.read("d/both") == "new\nnew\nown\n");
    CHECK(read_reported_file(next, "the command's version is ") == "new\n");
    CHECK(contains(next.err, files / "d/tree was removed from its snapshot, but is kept on the host"));
    CHECK(files.exists("d/tree/removed"));
    CHECK(copies() == "");
}

TEST_CASE_FIXTURE(SnapshotFixture, "a change that cannot be written back is backed up") {
    RunningCommand run(command({"run"}, "echo new >tree/removed; echo ready; read -r line"), setup);
    run.wait_for_stdout("ready\n");
    run_shell("rm -r d/tree");
    const CommandResult result = run.finish();
    CAPTURE(result);
    CHECK(run_reprise({"run", "true"}, setup).err == "");
    CHECK(read_reported_file(result, "the command's version is ") == "new\n");
}

}  // namespace
}  // namespace reprise
