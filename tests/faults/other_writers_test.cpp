// Another process writes to the guest's files during a verification, and nobody's data is lost.
#include <fcntl.h>
#include <fmt/core.h>

#include "tests/faults/shared_files.hpp"

namespace reprise {
namespace {

struct TwoWritersFixture : SharedFiles {
    // `other` runs natively, in the middle of the first run.
    CommandResult verify(const std::string& before, const std::string& other,
                         const std::string& after = ":") const {
        const std::string script =
            fmt::format("{}; : >{}; read -r line; {}", before, external_directory / "waits", after);
        RunningCommand verification(make_reprise_command({"run", "--verify", "sh", "-c", script}), setup);
        run_shell(
            fmt::format("until test -e {}; do sleep 0.01; done; {}", external_directory / "waits", other));
        return verification.finish();
    }
};

TEST_CASE_FIXTURE(TwoWritersFixture, "another process that writes to the guest's files keeps its data") {
    files.write("log", "old\n");
    const CommandResult result =
        verify("echo guest >>log; mkdir -p made; echo guest >new", "echo other >>log; echo other >made/f");
    CAPTURE(result);
    CHECK(files.read("log").starts_with("old\nguest\nother\n"));
    CHECK(files.read("made/f") == "other\n");
    CHECK(contains(result.err, files / "log was not restored: another process changed it"));
    CHECK_FALSE(external_directory.exists("state/kept"));
}

TEST_CASE_FIXTURE(TwoWritersFixture, "a copy of another file is not mistaken for that process's write") {
    files.write("log", "old\n");
    files.write("large", std::string(100'000, 'x'));
    const CommandResult result = verify("echo guest >>log", "echo other >>log", "cp large copy");
    CAPTURE(result);
    CHECK(files.read("log") == "old\nguest\nother\n");
}

TEST_CASE_FIXTURE(TwoWritersFixture, "a rotated log is kept if its writer has begun a new one") {
    files.write("log", "old\n");
    const CommandResult result = verify("cat log >log.1; rm log", "echo other >>log");
    CHECK(read_reported_file(result, "the version that the command removed is kept in ") == "old\n");
    CHECK(files.read("log.1") == "other\n");
}

TEST_CASE_FIXTURE(TwoWritersFixture,
                  "a run whose file another process wrote is not undone, and is the only one") {
    files.write("log", "old\n");
    const CommandResult result = verify("cat log >log.1; : >log; echo output", "echo other >>log");
    CAPTURE(result);
    CHECK(result.status == 125);
    CHECK(result.out == "output\n");
    CHECK(files.read("log.1") + files.read("log") == "old\nother\n");
}

TEST_CASE_FIXTURE(TwoWritersFixture, "another process's data that run 2 destroys is backed up") {
    CHECK(read_reported_file(verify("rm -rf d; mkdir d", "echo other >d/f"),
                             "its previous content is kept in ") == "other\n");
}

TEST_CASE_FIXTURE(TwoWritersFixture, "an analysis stops at a file that another process has open") {
    const UniqueFd log = open_file(files.write("log", "old\n"), O_WRONLY | O_APPEND);
    const CommandResult result =
        run_reprise({"analyze", "sh", "-c", "echo guest >>log; echo guest >new"}, setup);
    CAPTURE(result);
    CHECK(result.status == 122);
    CHECK(contains(result.err, "log was not restored: another process has it open"));
    CHECK(files.read("log") == "old\nguest\n");
    CHECK_FALSE(files.exists("new"));
}

}  // namespace
}  // namespace reprise
