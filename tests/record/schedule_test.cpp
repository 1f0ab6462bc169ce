// --record-preemptions-to and --replay-preemptions-from.
#include <cstring>

#include "tests/record/record_fixture.hpp"
#include "tests/support/fixtures.hpp"

namespace reprise {
namespace {

constexpr std::string_view changed_marker = "HERMIT_HOST_INPUT_CHANGED_SINCE_RECORDING ";

class ScheduleFixture : public ScratchDirectory {
public:
    CommandResult save(const std::string& script, const Arguments& options = {},
                       const CommandSetup& setup = {}) const {
        return run(script, options + Arguments{"--record-preemptions-to", "schedule"}, setup);
    }

    CommandResult follow(const std::string& script, const Arguments& options = {},
                         const CommandSetup& setup = {}) const {
        return run(script, options + Arguments{"--replay-preemptions-from", "schedule"}, setup);
    }

private:
    CommandResult run(const std::string& script, const Arguments& options, CommandSetup setup) const {
        setup.cwd = path();
        return run_reprise(Arguments{"run", "-e", "HOME=/"} + options + make_shell_command(script), setup);
    }
};

// Returns the decompressed zstd frames; in the file each is preceded by its length.
std::string decompress_schedule(const ScheduleFixture& directory) {
    const std::string bytes = directory.read("schedule");
    std::string frames;
    uint32_t length = 0;
    for (size_t at = bytes.find('\n') + 1 + sizeof length; at < bytes.size(); at += sizeof length + length) {
        std::memcpy(&length, &bytes[at], sizeof length);
        frames += bytes.substr(at + sizeof length, length);
    }
    return run_native({"zstd", "-dc"}, {.input = frames}).out;
}

}  // namespace

TEST_CASE("a schedule repeats a run without its flags, and holds no values") {
    const ScheduleFixture directory;
    directory.write("input", "the file's words\n");
    const std::string script =
        "date; od -N8 /dev/urandom; ls; cat input; echo $TOKEN; for i in 1 2 3 4; do echo $i & done; wait";
    const CommandSetup setup{.environment = {"TOKEN=the variable's words"}};
    const CommandResult saved = directory.save(
        script, {"--chaos", "--seed", "7", "--epoch", "2040-01-01T00:00:00Z", "-e", "TOKEN"}, setup);
    const CommandResult followed = directory.follow(script, {}, setup);
    CHECK(contains(saved.out, "2040"));
    CHECK(followed.out == saved.out);
    CHECK(followed.err == "");
    CHECK(followed.status == 0);
    CHECK(contains(decompress_schedule(directory), "TOKEN"));
    CHECK(!contains(decompress_schedule(directory), "words"));
    CHECK(contains(directory.follow(script).err, "TOKEN"));
}

TEST_CASE("a changed input is named once, at the open that finds it") {
    const ScheduleFixture directory;
    const std::string input = directory.write("input", "one\n");
    directory.write("same", "same\n");
    const std::string script = "echo before >&2; cat same input input >&2; echo after >&2";
    directory.save(script);

    remove_tree(directory / "same");
    directory.write("same", "same\n");
    CHECK(directory.follow(script).err == "before\nsame\none\none\nafter\n");

    directory.write("input", "two\n");
    const ScratchDirectory reports;
    const CommandResult followed = directory.follow(script, {"--summary-json", reports / "summary"});
    INFO(followed);
    CHECK(followed.status == 0);
    CHECK(followed.err.find(std::string(changed_marker) + input) < followed.err.find("two\n"));
    CHECK(followed.err.find(changed_marker) == followed.err.rfind(changed_marker));
    CHECK(contains(reports.read("summary"), R"("host_inputs_changed":[{"path":")" + input));
}

TEST_CASE("inputs that only one of the runs had are named") {
    const ScheduleFixture directory;
    directory.write("which", "a");
    directory.write("a", "x");
    directory.write("b", "x");
    directory.save("cat $(cat which)");
    directory.write("which", "b");
    const std::string err = directory.follow("cat $(cat which)").err;
    CHECK(contains(err, std::string(changed_marker) + directory / "a (only the recorded run opened it)"));
    CHECK(contains(err, std::string(changed_marker) + directory / "b (only this run opened it)"));
}

TEST_CASE("inputs that take several blocks are all kept") {
    const ScheduleFixture directory;
    const std::string deep =
        std::string(250, 'a') + "/" + std::string(250, 'b') + "/" + std::string(240, 'c');
    for (int i = 1000; i < 2500; i++) directory.write(deep + std::to_string(i), "old");
    directory.save("cat */*/* >/dev/null");
    const std::string last = directory.write(deep + "2499", "new");
    CHECK(directory.follow("cat */*/* >/dev/null").err ==
          std::string(changed_marker) + last + " (different content: 3 bytes, now 3)\n");
}

TEST_CASE("a divergence from the schedule is reported with event and cause, and does not hang") {
    const ScheduleFixture directory;
    const std::string script = "read what < input; eval \"$what\"";
    directory.write("input", "echo done\n");
    directory.save(script);
    SUBCASE("it does more") { directory.write("input", "echo done; ls\n"); }
    SUBCASE("it waits for a signal") {
        directory.write("input",
                        "exec " + compile_c_guest("int pause(void); int main(void) { pause(); }") + "\n");
    }
    SUBCASE("it polls for ever") { directory.write("input", "while :; do test -e x; done\n"); }
    const CommandResult followed = directory.follow(script);
    INFO(followed);
    CHECK(followed.status == 1);
    CHECK(contains(followed.err, "the guest diverged from the schedule at event "));
    CHECK(contains(followed.err, "the first is " + directory / "input"));
}

TEST_CASE("the schedule of a truncated run ends at the same event") {
    const ScheduleFixture directory;
    const std::string script = "echo before; while :; do :; done";
    CHECK(directory.save(script, {"--timeout", "0.3"}).status == 124);
    CHECK(directory.follow(script).status == 124);
}

TEST_CASE("a verification saves and follows a schedule too") {
    const ScheduleFixture directory;
    const CommandResult saved = directory.save("date +%s%N", {"--verify"});
    const CommandResult followed = directory.follow("date +%s%N", {"--verify"});
    CHECK(followed.status == 0);
    CHECK(followed.out == saved.out);
}

TEST_CASE("a schedule that is cut short, damaged or newer is refused before the command starts") {
    const ScheduleFixture directory;
    directory.save("echo ran");
    const std::string bytes = directory.read("schedule");
    const auto with_flip = [&](size_t offset, char bits) {
        std::string changed = bytes;
        changed[offset] ^= bits;
        return changed;
    };
    const std::vector<std::pair<std::string, std::string>> files_and_reasons{
        {bytes.substr(0, bytes.size() - 1), "is truncated"},
        {with_flip(bytes.size() - 20, 1), "is damaged"},
        {with_flip(bytes.find('\n') + 1, 64), "a newer Reprise is required"},
        {"{}", "is not a Reprise schedule"}};
    for (const auto& [file, reason] : files_and_reasons) {
        directory.write("schedule", file);
        const CommandResult refused = directory.follow("echo ran");
        CHECK(refused.status == 125);
        CHECK(refused.out == "");
        CHECK(contains(refused.err, reason));
    }
}

TEST_CASE("the sample schedule of each format opens") {
    for (const char* name : {"samples/schedule-1", "samples/schedule-2"}) {
        const CommandResult followed =
            run_reprise({"run", "--replay-schedule-from", get_fixture_path(name), "--", "date", "+%F"});
        CHECK_MESSAGE(followed.out == "2041-02-03\n", followed);
    }
}

}  // namespace reprise
