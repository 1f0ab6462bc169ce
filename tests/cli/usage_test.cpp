// Help, and the ways to misuse the command line.
#include <doctest/doctest.h>

#include "base/text.hpp"
#include "tests/support/command.hpp"

using namespace reprise;

TEST_CASE("every help has an example, and the version is printed") {
    for (const Arguments& arguments : {Arguments{"--help"},
                                       {"-h"},
                                       {"run", "--help"},
                                       {"help", "analyze"},
                                       {"record", "-h"},
                                       {"record", "list", "-h"},
                                       {"record", "rm", "-h"},
                                       {"record", "clean", "-h"},
                                       {"replay", "-h"},
                                       {"log-diff", "-h"}}) {
        const CommandResult result = run_reprise(arguments);
        CAPTURE(result);
        CHECK(result.status == 0);
        CHECK(contains(result.out, "Example"));
        CHECK(result.err.empty());
    }
    CHECK(run_reprise({"--version"}).out.starts_with("reprise 0."));
}

TEST_CASE("a text that could not be written is an error") {
    for (const char* words : {"--version", "run --help"}) {
        const CommandResult result =
            run_native({"sh", "-c", R"("$0" $1 >/dev/full)", get_reprise_path(), words});
        CHECK(result.status == 125);
        CHECK(contains(result.err, "No space left"));
    }
}

TEST_CASE("a missing or unknown subcommand or command exits 125") {
    for (const Arguments& arguments : {Arguments{},
                                       {"frobnicate"},
                                       {"--frobnicate"},
                                       {"--log-file"},
                                       {"run"},
                                       {"run", "--"},
                                       {"run", "--seed"}}) {
        const CommandResult result = run_reprise(arguments);
        CAPTURE(result);
        CHECK(result.status == 125);
        CHECK(result.out.empty());
        CHECK(result.err.starts_with("reprise: "));
    }
}

TEST_CASE("a bad option is named with its cause, before anything on disk changes") {
    const ScratchDirectory directory;
    directory.write("bad.conf", "cpu = 1\nmem_mb = lots\n");
    directory.write("kept.log", "earlier");
    const std::vector<std::pair<Arguments, std::string>> cases{
        {{"--frobnicate"}, "unknown option --frobnicate"},
        {{"--\x1b[2J"}, "unknown option --\\x1b[2J"},
        {{"--seed"}, "--seed: the value is missing"},
        {{"--seed=", "-u"}, "--seed: the value is missing"},
        {{"--seed", "-1"}, "--seed: '-1' has a sign"},
        {{"--rng-seed", "18446744073709551616"}, "too large"},
        {{"--summary=no"}, "summary"},
        {{"--epoch", "2030-06-12"}, "RFC 3339"},
        {{"--base-env", "full"}, "empty, minimal, host"},
        {{"--network=none"}, "local, host"},
        {{"-e", "NEVER_SET"}, "NEVER_SET"},
        {{"--workdir", "missing"}, "--workdir: cannot enter missing"},
        {{"--workdir", "bad.conf"}, "Not a directory"},
        {{"--snapshot", "missing"}, "--snapshot: cannot read missing"},
        {{"--limits", "missing"}, "cannot read missing"},
        {{"--limits", "bad.conf"}, "bad.conf:2: mem_mb"},
        {{"--limit", "memory=1"}, "unknown key 'memory'"},
        {{"--timeout", "0"}, "--timeout"},
        {{"--output-bytes", "1k"}, "trailing text"},
        {{"--stacktrace-event", "0"}, "from 1"},
        {{"--summary-json", "missing/summary.json"}, "--summary-json: cannot write missing/summary.json"},
        {{"--summary-json", "/proc/summary.json"}, "cannot write"},
        {{"--summary-json", "."}, "Is a directory"},
        {{"--summary-json", ""}, "the path is empty"},
        {{"--summary-json", "./kept.log"}, "is also the output of another option"},
        {{"--tmp=/tmp"}, "Hermit's --tmp: the guest has a private TMPDIR"},
        {{"--bind", "/etc"}, "--snapshot"},
        {{"--preemption-timeout=disabled"}, "Hermit's --preemption-timeout"},
    };
    for (const auto& [options, cause] : cases) {
        const Arguments arguments =
            Arguments{"run", "--host-input-log", "kept.log"} + options + Arguments{"--", "touch", "ran"};
        const CommandResult result = run_reprise(
            arguments,
            {.cwd = directory.path(), .environment = {"REPRISE_STATE_DIR=" + directory / "state"}});
        INFO(shell_join(arguments), "\n", result);
        CHECK(result.status == 125);
        CHECK(contains(result.err, cause));
    }
    CHECK(run_native({"ls", "-A", directory.path()}).out == "bad.conf\nkept.log\n");
    CHECK(directory.read("kept.log") == "earlier");
}

TEST_CASE("Hermit's options before the subcommand get their advice too") {
    CHECK(contains(run_reprise({"--log=info", "run", "true"}).err, "--log-file FILE"));
}

TEST_CASE("options end at the first word of the command") {
    CHECK(run_reprise({"run", "--seed", "1", "printf", "%s|", "--seed", "--", "-h", "", "[a,b]"}).out ==
          "--seed|--|-h||[a,b]|");
    CHECK(run_reprise({"run", "[", "a", "=", "b", "]"}).status == 1);
    CHECK(run_reprise({"run", "--strict", "--verify-strict", "--", "echo", "--help", "run"}).out ==
          "--help run\n");
}
