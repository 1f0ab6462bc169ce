// replay --extract.
#include <unistd.h>
#include <map>

#include "tests/debug/gdb_fixture.hpp"

namespace reprise {
namespace {

class ExtractFixture : public RecordFixture {
public:
    CommandResult extract(const std::string& name, const Arguments& options = {}) const {
        return replay_isolated(Arguments{"--extract", output_directory / name} + options);
    }

    // With their content, by their paths in the work directory.
    std::map<std::string, std::string> read_files(const std::string& name) const {
        const std::string root = name + work_directory.path();
        std::map<std::string, std::string> files;
        for (const auto& entry : std::filesystem::recursive_directory_iterator(output_directory / root)) {
            const std::string path = entry.path().lexically_relative(output_directory / root);
            if (entry.is_regular_file()) files[path] = output_directory.read(root + "/" + path);
        }
        return files;
    }
};

using FileContents = std::map<std::string, std::string>;

TEST_CASE("--extract gives the written files under their last names, and no others") {
    const ExtractFixture fixture;
    fixture.work_directory.write("input", "unchanged\n");
    fixture.work_directory.write("edited", "old text\n");
    REQUIRE(fixture
                .record(make_shell_command("cat input > draft; mv draft junit.xml; echo gone > removed; rm "
                                           "removed; mkdir -p a/b; echo deep > a/b/../file;"
                                           "mv a moved; ln junit.xml link; printf new 1<> edited; echo true "
                                           "> script; chmod +x script; exit 4"))
                .status == 4);
    CHECK(fixture.extract("out").status == 4);
    CHECK(fixture.read_files("out") == FileContents{{"junit.xml", "unchanged\n"},
                                                    {"link", "unchanged\n"},
                                                    {"moved/file", "deep\n"},
                                                    {"edited", "new text\n"},
                                                    {"script", "true\n"}});
    CHECK(::access((fixture.output_directory / "out" + fixture.work_directory / "script").c_str(), X_OK) ==
          0);

    const CommandResult repeated = fixture.extract("out");
    CHECK(repeated.status == 125);
    CHECK(contains(repeated.err, "already exists"));
}

TEST_CASE("--extract with --goto gives the files as they were at that event") {
    const ExtractFixture fixture;
    fixture.record(make_shell_command(
        "echo first > file; echo x > temporary; umask 27; echo second > file; rm temporary"));
    const std::string log_path = fixture.output_directory / "log";
    fixture.replay_isolated({"--log-file", log_path});
    ::chmod(log_path.c_str(), 0644);
    const std::string events = run_reprise({"log-diff", log_path}).out;
    const std::string event =
        std::to_string(std::stoul(events.substr(events.rfind('\n', events.rfind("umask(")))));
    CHECK(fixture.extract("out", {"--goto", event}).status == 0);
    CHECK(fixture.read_files("out") == FileContents{{"file", "first\n"}, {"temporary", "x\n"}});
}

TEST_CASE("--extract names a file whose earlier content the recording lacks") {
    const ExtractFixture fixture;
    fixture.work_directory.write("log", "old\n");
    fixture.record(make_shell_command("echo new >> log"));
    CHECK(contains(fixture.extract("out").err,
                   "lacks the earlier content of " + fixture.work_directory / "log"));
    CHECK(fixture.read_files("out") == FileContents{{"log", std::string(4, '\0') + "new\n"}});
}

}  // namespace
}  // namespace reprise
