// Runs of different jobs, compared by their inputs.
#include <fmt/format.h>

#include <algorithm>

#include "tests/support/fixtures.hpp"
#include "tests/verify/verify_fixture.hpp"

namespace reprise {
namespace {

// Two checkouts, job-1 and job-2, which `setup_script` fills; `change_script` then runs in the second.
class JobPair : public VerifyFixture {
public:
    JobPair(const std::string& setup_script, const std::string& change_script)
        : VerifyFixture(
              fmt::format("for job in job-1 job-2; do mkdir $job; (cd $job; {}); done; cd job-2; {}",
                          setup_script, change_script)) {}

    std::string get_path(const std::string& name) const { return get_external_directory() / name; }

    // Saves the job's log, recording and, if it passes, baseline.
    CommandResult record(int job, const std::string& script, const Arguments& options = {}) const {
        CommandSetup setup = make_setup();
        setup.cwd = get_directory() / fmt::format("job-{}", job);
        return run_reprise(
            Arguments{"record", "-o", get_path(fmt::format("recording-{}", job)), "--log-file",
                      get_path(fmt::format("log-{}", job)), "--baseline", get_path("baseline-1")} +
                options + Arguments{"--", "sh", "-c", script},
            setup);
    }

    // Each difference of that role as "CHANGE PATH" or "CHANGE SOURCE", in rank order.
    static Names list_differences(const VerifyResult& result, const std::string& role = "candidate") {
        Names names;
        for (size_t i = 0;; ++i) {
            const auto get_field = [&](const char* name) {
                return result.get_json(fmt::format("/input_differences/{}/{}", i, name));
            };
            if (get_field("kind") == "missing") return names;
            if (get_field("role") == role)
                names.push_back(get_field("change") + " " +
                                get_field(get_field("kind") == "host_file" ? "path" : "source"));
        }
    }

    // `script` must pass in the first job and fail in the second. Every kind of file must give `expected`.
    void check_candidates(const std::string& script, const Names& expected) const {
        const CommandResult passing = record(1, script);
        REQUIRE_MESSAGE(passing.status == 0, passing);
        REQUIRE(record(2, script).status != 0);
        for (const std::string first : {"log-1", "recording-1", "baseline-1"}) {
            for (const std::string second : {"log-2", "recording-2"}) {
                const VerifyResult result = run_log_diff(get_path(first), get_path(second));
                INFO(first, " against ", second, "\n", result);
                CHECK(result.status == 1);
                CHECK(list_differences(result) == expected);
                CHECK(!contains(result.err, "--snapshot"));
            }
        }
    }
};

TEST_CASE("each kind of file change is found between directories, in logs, recordings and baselines") {
    const JobPair jobs(
        "echo one | tee edited kept gone tool >/dev/null; mkdir listed; touch listed/old; ln -s v1 link",
        "echo two >edited; rm gone; touch new listed/new kept; chmod +x tool; ln -sfn v2 link");
    jobs.check_candidates(
        "date >output; cat output kept; ls -l tool; readlink link; ls listed; test -e gone; cat edited; test "
        "! -e new",
        {"appeared new", "vanished gone", "content edited", "listing listed", "link link", "metadata tool"});
}

TEST_CASE("the failing process's inputs rank first, the latest first") {
    const JobPair jobs("echo one | tee early late sibling cleanup",
                       "echo two | tee early late sibling cleanup");
    jobs.check_candidates(
        "grep -q absent early; trap 'cat cleanup' EXIT; cat sibling; "
        "sh -c 'read a <early; read b <late; test $b = one || exit 7'",
        {"content late", "content early", "content sibling", "content cleanup"});
}

TEST_CASE("a package is compared across versioned directories, and when the job installs it") {
    const JobPair moved("mkdir -p gems/rack-1.0; echo one | tee gems/rack-1.0/a gems/rack-1.0/b",
                        "mv gems/rack-1.0 gems/rack-2.0; echo two >gems/rack-2.0/a");
    moved.check_candidates("grep one gems/*/b && grep one gems/*/a",
                           {"content gems/rack-2.0/a", "appeared gems/rack-2.0", "vanished gems/rack-1.0"});
    CHECK(contains(moved.run_log_diff(moved.get_path("log-1"), moved.get_path("log-2")).err,
                   "rack, 3 files (1.0, then 2.0); accessed by the failing process"));

    const JobPair installed("echo one >download", "echo two >download");
    installed.check_candidates(
        "mkdir -p node_modules/qs; cp download node_modules/qs/a; grep one node_modules/qs/a",
        {"content node_modules/qs/a", "content download"});
}

TEST_CASE("a program and a shared library are compared by content") {
    const auto build_library = [](int value) {
        return fmt::format("echo 'int f(void) {{ return {}; }}' | cc -shared -o libf.so.1 -xc -", value);
    };
    const JobPair library(
        build_library(1) +
            "; ln -s libf.so.1 libf.so; "
            "echo 'int f(void); int main(void) { return f() - 1; }' | cc -xc - -o test -L. -lf",
        build_library(2));
    library.check_candidates("LD_LIBRARY_PATH=. ./test", {"content libf.so"});

    const JobPair moved("mkdir v1; cp /bin/true v1/tool", "mkdir v2; rm v1/tool; cp /bin/false v2/tool");
    moved.check_candidates("PATH=v1:v2 tool", {"content v2/tool", "vanished v1/tool"});
}

TEST_CASE("without a differing input, the report gives the analyze command") {
    const JobPair jobs("mkdir .git; echo $job >.git/HEAD", "true");
    const std::string script = "cat .git/HEAD; test $GITHUB_RUN_ID = 1";
    jobs.record(1, script, {"-e", "GITHUB_RUN_ID=1"});
    CHECK(contains(jobs.record(2, script, {"-e", "GITHUB_RUN_ID=2"}).err, "reprise analyze -- sh -c"));
    const VerifyResult result = jobs.run_log_diff(jobs.get_path("recording-1"), jobs.get_path("recording-2"));
    CAPTURE(result);
    CHECK(JobPair::list_differences(result).empty());
    CHECK(std::ranges::contains(JobPair::list_differences(result, "per_job"),
                                "content variable GITHUB_RUN_ID"));
    CHECK(contains(result.err, "reprise analyze -- sh -c '" + script + "'"));
}

TEST_CASE("a variable is a candidate unless it also differed between passing runs") {
    const JobPair jobs("true", "true");
    jobs.record(1, "test $MODE = safe", {"-e", "MODE=safe", "-e", "TICKET=1"});
    jobs.record(1, "test $MODE = safe", {"-e", "MODE=safe", "-e", "TICKET=2"});
    jobs.record(2, "test $MODE = safe", {"-e", "MODE=hunter2", "-e", "TICKET=3"});
    const VerifyResult result = jobs.run_log_diff(jobs.get_path("baseline-1"), jobs.get_path("recording-2"));
    CAPTURE(result);
    CHECK(JobPair::list_differences(result) == Names{"content variable MODE"});
    CHECK(!contains(result.err + result.json, "hunter2"));
}

TEST_CASE("where events align, one file is the cause and the others are candidates") {
    const VerifyFixture fixture("echo one | tee f g");
    const std::string first = fixture.record_log("first", "cat f g");
    fixture.run_on_host("echo two | tee f g");
    const VerifyResult result = fixture.run_log_diff(first, fixture.record_log("second", "cat f g"));
    CAPTURE(result);
    CHECK(JobPair::list_differences(result, "cause") == Names{"content f"});
    CHECK(JobPair::list_differences(result) == Names{"content g"});
    CHECK(!contains(result.err, "--snapshot"));
}

TEST_CASE("a job's report has the stack of a crash, and a failing child that was ignored is not blamed") {
    const std::string program = compile_c_guest(R"(
__attribute__((noinline)) int parse(int* input) { return *input; }
int main(int count, char** arguments) { return parse((int*)arguments[count]) + 1; })");
    const JobPair jobs("true", "true");
    jobs.record(1, program + "; /bin/true; exit 2", {"--report", jobs.get_path("crash.md")});
    const std::string report = jobs.get_external_directory().read("crash.md");
    CAPTURE(report);
    CHECK(report.starts_with("## Failed: exit 2."));
    CHECK(contains(report, "was killed by SIGSEGV"));
    CHECK(contains(report, "guest.c:2"));
    CHECK(contains(report, "reprise replay --gdb --goto "));

    CHECK(contains(jobs.record(1, "/bin/false; /bin/true; exit 2").err, "exit 2'` (process 5000001) exited"));
}

TEST_CASE("a damaged baseline does not fail the job, and another file is not overwritten") {
    const JobPair jobs("true", "true");
    jobs.record(1, "true");
    const ScratchDirectory& files = jobs.get_external_directory();
    files.write("baseline-1", files.read("baseline-1").substr(0, 40));
    const CommandResult damaged = jobs.record(1, "true");
    CHECK(damaged.status == 0);
    CHECK(contains(damaged.err, "the baseline is ignored"));
    CHECK(jobs.run_log_diff(jobs.get_path("baseline-1"), jobs.get_path("recording-1")).status == 0);

    files.write("baseline-1", "notes");
    CHECK(jobs.record(1, "true").status == 125);
    CHECK(files.read("baseline-1") == "notes");
}

}  // namespace
}  // namespace reprise
