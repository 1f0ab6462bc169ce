// `kill -9` at random moments, of Reprise and of its guests.
#include <doctest/doctest.h>

#include <csignal>
#include <map>
#include <random>
#include <set>

#include "base/files.hpp"
#include "sandbox/process_tree.hpp"
#include "tests/faults/long_mode.hpp"
#include "tests/faults/shared_files.hpp"
#include "tests/support/command.hpp"
#include "tests/support/fixtures.hpp"
#include "tests/support/processes.hpp"

namespace reprise {
namespace {

using Clock = std::chrono::steady_clock;

// Timing only selects when to kill: the checks hold for any time.
class KillTimes {
public:
    void await_one_within(Clock::duration span) {
        std::this_thread::sleep_for(span * std::uniform_real_distribution<>()(random_));
    }
    int below(size_t count) { return static_cast<int>(random_() % count); }

private:
    std::mt19937 random_{1};  // NOLINT(cert-msc32-c,cert-msc51-cpp): the same in every run
};

using Tree = std::map<pid_t, WatchedProcess>;

// The second check rules out a pid that was reused by an unrelated process before its pidfd was opened.
Tree watch_descendants(pid_t root) {
    Tree seen;
    for (const pid_t process : list_descendants(root)) {
        try {
            seen.emplace(process, process);
        } catch (const Error&) {  // It has ended already.
        }
    }
    Tree tree;
    for (const pid_t process : list_descendants(root)) tree.insert(seen.extract(process));
    return tree;
}

constexpr int files_per_kind = 40;

// Each of its steps is atomic, so a killed native run too would leave every file old or new.
const char* const changing_guest = R"(
    #include <fcntl.h>
    #include <stdio.h>
    #include <stdlib.h>
    #include <unistd.h>
    static void put(const char *name, int flags) {
        int file = open(name, O_WRONLY | flags, 0666);
        write(file, "new", 3);
        close(file);
    }
    int main(int argc, char **argv) {
        if (fork() == 0)
            for (setsid();;) pause();
        for (int i = 0; i < atoi(argv[1]); i++) {
            char directory[16];
            sprintf(directory, "%d", i);
            chdir(directory);
            put("overwritten", 0);
            put("appended", O_APPEND);
            put("draft", O_CREAT);
            rename("draft", "replaced");
            rename("here", "there");
            unlink("removed");
            chdir("..");
        }
    })";

struct ChangedTree : SharedFiles {
    ChangedTree() {
        for (int i = 0; i < files_per_kind; ++i)
            for (const char* name : {"overwritten", "appended", "replaced", "here", "removed"})
                files.write(fmt::format("{}/{}", i, name), "old");
    }

    // "-" for no file.
    std::string content(int directory, std::string_view name) const {
        return try_read_file(files / fmt::format("{}/{}", directory, name)).value_or("-");
    }

    void check_old_or_new(int directory) const {
        std::string state;
        for (const char* name : {"overwritten", "appended", "draft", "replaced", "here", "there", "removed"})
            state += content(directory, name) + " ";
        const std::set<std::string> states{"old old - old old - old ",      "new old - old old - old ",
                                           "new oldnew - old old - old ",   "new oldnew  old old - old ",
                                           "new oldnew new old old - old ", "new oldnew - new old - old ",
                                           "new oldnew - new - old old ",   "new oldnew - new - old - "};
        INFO("directory ", directory, ": ", state);
        CHECK(states.contains(state));
    }
};

TEST_CASE("a killed verification loses no file, and the next invocation clears up after it") {
    const Arguments command = make_reprise_command(
        {"run", "--verify", compile_c_guest(changing_guest), std::to_string(files_per_kind)});
    Clock::duration whole = Clock::duration::max();
    for (int i = 0; i < 3; ++i) {
        const ChangedTree tree;
        const Clock::time_point start = Clock::now();
        REQUIRE(run_native(command, tree.setup).status == 0);
        whole = std::min(whole, Clock::now() - start);
    }

    KillTimes moments;
    int interrupted_undo_count = 0;
    const long kills = select_by_mode(12, 200);
    for (long kill = 0; kill < kills; ++kill) {
        const ChangedTree tree;
        RunningCommand verification(command, tree.setup);
        const WatchedProcess reprise(verification.get_pid());
        moments.await_one_within(whole);
        const Tree descendants = watch_descendants(verification.get_pid());
        reprise.kill();
        CHECK(reprise.wait_for_exit());
        for (const auto& [pid, process] : descendants) CHECK(process.wait_for_exit());

        const int users = moments.below(files_per_kind);
        for (const char* name : {"overwritten", "appended", "replaced", "removed"})
            tree.files.write(fmt::format("{}/{}", users, name), "mine");
        const CommandResult next = run_reprise({"run", "true"}, tree.setup);
        CAPTURE(next);
        CHECK(next.status == 0);
        interrupted_undo_count += contains(next.err, "completed the interrupted undo") ? 1 : 0;

        for (const char* name : {"overwritten", "appended", "replaced", "removed"})
            CHECK(tree.content(users, name) == "mine");
        for (int directory = 0; directory < files_per_kind; ++directory)
            if (directory != users) tree.check_old_or_new(directory);
        CHECK(run_native({"find", ".", tree.external_directory / "state", "-name", ".reprise*", "-o", "-path",
                          "*/journals/*", "-o", "-path", "*/tmpdirs/*", "-o", "-name", "*.log"},
                         tree.setup)
                  .out == "");
    }
    if (is_long_mode()) MESSAGE(interrupted_undo_count, " of ", kills, " kills fell in an undo");
}

TEST_CASE("a guest process that the host kills at any stop is reported as killed") {
    const std::string threads = compile_guest("faults/grow.c") + " keep_thread 3";
    const std::string script = "echo ready; read -r go; while :; do " + threads +
                               " | cat >f; mv f g; ls >/dev/null; sh -c 'trap : USR1; kill -USR1 $$'; done";
    KillTimes moments;
    for (long round = 0; round < select_by_mode(3, 40); ++round) {
        RunningCommand run(make_reprise_command({"run", "--log-file", "log", "sh", "-c", script}));
        run.wait_for_stdout("ready\n");
        const std::vector<pid_t> supervisor_and_shell = list_descendants(run.get_pid());
        REQUIRE(supervisor_and_shell.size() == 2);
        const WatchedProcess shell(supervisor_and_shell[1]);
        run.write("\n");
        for (int kill = 0; kill < 50; ++kill) {
            moments.await_one_within(std::chrono::milliseconds(4));
            Tree tree = watch_descendants(run.get_pid());
            for (const pid_t spared : supervisor_and_shell) tree.erase(spared);
            if (!tree.empty()) std::next(tree.begin(), moments.below(tree.size()))->second.kill();
        }
        shell.kill();
        const CommandResult result = run.finish();
        CAPTURE(result);
        CHECK(result.status == 128 + SIGKILL);
    }
}

}  // namespace
}  // namespace reprise
