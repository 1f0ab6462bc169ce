// Each option of a run reaches the guest, or gives its report.
#include <fmt/core.h>
#include <simdjson.h>

#include <ctime>

#include "tests/cli/run_helpers.hpp"
#include "tests/support/fixtures.hpp"

using namespace reprise;

TEST_CASE("--rng-seed decides the entropy, and falls back to --seed") {
    const auto drawn = [](const Arguments& options) {
        return get_script_output(options, "od -An -N16 -tx1 /dev/urandom");
    };
    const std::string of_seven = drawn({"--seed", "7"});
    CHECK(drawn({}) == drawn({"--seed=0"}));
    CHECK(drawn({}) != of_seven);
    CHECK(drawn({"--seed", "1", "--rng-seed", "7"}) == of_seven);
    CHECK(drawn({"--seed", "1", "--seed", "7", "--sched-seed", "3"}) == of_seven);
    CHECK(drawn({"--seed", "7", "--no-patching"}) == of_seven);
}

TEST_CASE("the clock starts at --epoch, or else at the present") {
    CHECK(get_script_output({"--epoch", "2001-09-09T03:46:40+02:00"}, "date +%s") == "1000000000\n");
    for (const char* option : {"--epoch=now", "--network=host", "--network=local"}) {
        const time_t before = std::time(nullptr);
        const time_t seen = std::stol(get_script_output({option}, "date +%s"));
        CHECK(before <= seen);
        CHECK(seen <= std::time(nullptr) + 1);
    }
}

TEST_CASE("--clamp-mtimes caps a host file's time at the epoch") {
    const ScratchDirectory directory;
    const std::string script = "stat -c %Y " + directory.write("file", "");
    CHECK(get_script_output({"--epoch=2001-09-09T01:46:40Z", "--clamp-mtimes"}, script) == "1000000000\n");
    CHECK(get_script_output({"--epoch=2001-09-09T01:46:40Z"}, script) ==
          run_native({"sh", "-c", script}).out);
}

TEST_CASE("--base-env and -e make the guest's environment") {
    const CommandSetup caller{
        .environment = {"PATH=/usr/bin:/bin", "HOME=/h", "USER=u", "TZ=Asia/Tokyo", "SECRET=s"}};
    CHECK(run_reprise({"run", "env"}, caller).out ==
          "HOME=/h\nLANG=C.UTF-8\nPATH=/usr/bin:/bin\nTMPDIR=/tmp/reprise.private\nTZ=Asia/Tokyo\nUSER=u\n");
    CHECK(run_reprise({"run", "--base-env=minimal", "env"}, caller).out ==
          "HOME=/h\nLANG=C.UTF-8\nPATH=/usr/bin:/bin\nTMPDIR=/tmp/reprise.private\nTZ=UTC\nUSER=u\n");
    CHECK(
        run_reprise({"run", "--base-env=empty", "-e", "SECRET", "-eA=1", "--env", "A=[x, y]", "env"}, caller)
            .out == "A=[x, y]\nSECRET=s\n");
    CHECK(get_script_output({"--base-env", "host"}, "echo $SECRET $TZ $TMPDIR", caller) == "s Asia/Tokyo\n");
}

TEST_CASE("--workdir moves the guest, but not the files that Reprise writes") {
    const ScratchDirectory directory;
    const std::string inner = directory.make_directory("inner");
    CHECK(get_script_output({"--workdir", "inner", "--summary-json", "summary.json"}, "pwd",
                            {.cwd = directory.path()}) == inner + "\n");
    CHECK(directory.exists("summary.json"));
}

TEST_CASE("--snapshot isolates a file while the host changes it") {
    const ScratchDirectory directory;
    directory.write("settings", "old\n");
    RunningCommand guest(make_reprise_command(make_run_arguments({"--snapshot", "settings"},
                                                                 "echo ready; read go; cat settings")),
                         {.cwd = directory.path()});
    guest.wait_for_stdout("ready\n");
    directory.write("settings", "new\n");
    guest.write("go\n");
    CHECK(guest.finish().out == "ready\nold\n");
}

TEST_CASE("the summaries and the side log tell what the guest read") {
    const ScratchDirectory directory;
    const std::string input = directory.write("input", "input\n");
    const CommandResult result = run_reprise(
        make_run_arguments({"--summary", "--summary-json=summary.json", "--host-input-log=side.log"},
                           "cat input; sleep 100"),
        {.cwd = directory.path()});
    CAPTURE(result);
    CHECK(result.out == "input\n");
    CHECK(contains(result.err, "tracer stops"));
    CHECK(contains(directory.read("side.log"), fmt::format(R"("path":"{}")", input)));
    CHECK(contains(directory.read("side.log"), R"({"records":)"));

    simdjson::dom::parser parser;
    const simdjson::dom::element summary = parser.parse(directory.read("summary.json"));
    for (const char* count : {"num_processes", "num_threads", "syscalls", "sched_turns", "tracer_stops"})
        CHECK(summary[count].get_uint64().value() >= 2);
    CHECK(summary["virttime_elapsed"].get_uint64().value() / 1'000'000'000 == 100);
    CHECK(summary["uncontrolled"].is_array());
    CHECK(summary["host_inputs_changed"].get_array().value().size() == 0);
    std::string content;
    for (const simdjson::dom::element file : summary["host_inputs"]["files"])
        if (file["path"].get_string().value() == input) content = file["content"].get_string().value();
    CHECK(content == "7d3f9b6284c6f36e77b425cac882e8fbbcc97a4727ec20790853076d0f463453");
}

TEST_CASE("--stacktrace-event prints the stack of that event, or says that there was none") {
    const std::string guest = compile_c_guest(R"(
        #include <unistd.h>
        __attribute__((noinline)) void chatter(void) { for (int i = 0; i < 500; i++) access("/", F_OK); }
        int main(void) { chatter(); return 0; })");
    const CommandResult result = run_reprise({"run", "--stacktrace-event", "300", "-s", "99999", guest});
    CAPTURE(result);
    CHECK(result.status == 0);
    CHECK(contains(result.err, "event 300,"));
    CHECK(contains(result.err, "chatter ("));
    CHECK(contains(result.err, "guest.c:3)"));
    CHECK(contains(result.err, "no stack for event 99999"));
}
