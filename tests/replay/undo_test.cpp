// The undo journal against a fake guest. A process has one state directory and one user, so the scenarios are
// skipped by default, and run in a copy of this program for each setting.
#include <doctest/doctest.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <csignal>
#include <cstdlib>

#include "base/error.hpp"
#include "base/files.hpp"
#include "replay/undo/recovery.hpp"
#include "tests/replay/fake_guest.hpp"
#include "tests/support/command.hpp"

namespace reprise {
namespace {

struct UndoFixture {
    ScratchDirectory directory;
    UndoJournal journal;
    FakeGuest guest{directory.path(), {&journal}};

    // The paths with undo conflicts, each followed by a space.
    std::string undo() {
        std::string names;
        for (const UndoConflict& left : journal.undo())
            names += left.path.substr(directory.path().size() + 1) + " ";
        return names;
    }

    void append_as_host(const std::string& name, std::string_view bytes) const {
        write_all(open_file(directory / name, O_WRONLY | O_APPEND).get(), bytes, name);
    }

    struct stat status(const std::string& name) const {
        struct stat found{};
        REQUIRE(::lstat((directory / name).c_str(), &found) == 0);
        return found;
    }
};

void require_tree(const std::string& directory, const std::map<std::string, std::string>& expected) {
    std::map<std::string, std::string> actual = describe_tree(directory);
    for (const auto& entry : expected) {
        CAPTURE(entry.first);
        REQUIRE(actual[entry.first] == entry.second);
    }
    REQUIRE(actual.size() == expected.size());
}

std::vector<std::string> list_journal_directories() {
    return try_list_directory(get_state_directory() + "/journals").value_or(std::vector<std::string>());
}

uint64_t get_journal_disk_usage() {
    struct stat status{};
    REQUIRE(
        ::stat((get_state_directory() + "/journals/" + list_journal_directories().at(0) + "/bytes").c_str(),
               &status) == 0);
    return static_cast<uint64_t>(status.st_blocks) * 512;
}

// Runs a guest in a child, and kills that at a system call of its undo. False if the undo ended before it.
bool kill_undo_at(int call, const std::string& directory,
                  const std::function<void(FakeGuest&)>& guest_action) {
    const pid_t child = ::fork();
    REQUIRE(child >= 0);
    if (child == 0) {
        UndoJournal journal;
        FakeGuest guest(directory, {&journal});
        guest_action(guest);
        journal.find_conflicts();  // its scan of /proc changes nothing, and has thousands of system calls
        ::ptrace(PTRACE_TRACEME, 0, 0, 0);
        ::raise(SIGSTOP);
        ::_exit(static_cast<int>(journal.undo().size()));
    }
    int status = 0;
    ::waitpid(child, &status, 0);
    for (int stop = 0; stop < 2 * call && WIFSTOPPED(status); ++stop) {
        ::ptrace(PTRACE_SYSCALL, child, 0, 0);
        ::waitpid(child, &status, 0);
    }
    if (!WIFSTOPPED(status)) {
        REQUIRE(status == 0);
        return false;
    }
    ::kill(child, SIGKILL);
    ::waitpid(child, &status, 0);
    return true;
}

void create_kill_test_files(const ScratchDirectory& directory) {
    for (const char* name : {"edited", "cut", "replaced", "moved", "left", "right", "tree/sub/file"})
        directory.write(name, std::string(9000, 'o') + name);
}

void run_kill_test_guest(FakeGuest& guest) {
    guest.write("edited", 100, std::string(12000, 'n'));
    guest.replace("cut", "new");
    guest.replace("draft", "new");
    guest.rename("draft", "replaced");
    guest.create_node("out", S_IFDIR);
    guest.replace("out/made", "new");
    guest.rename("moved", "out/moved");
    guest.chmod("out/moved", 0600);
    guest.rename("left", "right", RENAME_EXCHANGE);
    for (const char* name : {"tree/sub/file", "tree/sub", "tree"}) guest.remove(name);
}

void run_undo_scenarios(const CommandSetup& setup) {
    const ScratchDirectory directory;
    const std::string program = directory.write("tests", read_file("/proc/self/exe"), 0755);
    const CommandResult result = run_native({program, "--test-suite=undo scenarios", "--no-skip"}, setup);
    INFO(result);
    CHECK(result.status == 0);
    CHECK_FALSE(contains(result.out, " 0 passed"));
}

}  // namespace

TEST_CASE("undo works for the present user") { run_undo_scenarios({}); }
TEST_CASE("undo works without privileges") { run_undo_scenarios({.lockdown = true}); }

TEST_CASE("undo works with its journal on another file system") {
    const std::string state = fmt::format("/dev/shm/reprise-test.{}", ::getpid());
    run_undo_scenarios({.lockdown = true, .environment = {"REPRISE_STATE_DIR=" + state}});
    remove_tree(state);
}

TEST_SUITE("undo scenarios" * doctest::skip()) {
    TEST_CASE("random calls are undone to the last mtime") {
        const char* expected = std::getenv("REPRISE_TEST_SEEDS");
        const unsigned long seeds = expected != nullptr ? std::stoul(expected) : 150;
        for (unsigned long seed = 1; seed <= seeds; ++seed) {
            CAPTURE(seed);
            std::mt19937 random(seed);
            UndoFixture fixture;
            FakeGuest(fixture.directory.path(), {}).make_random_syscalls(random, 80);
            const auto before = describe_tree(fixture.directory.path());
            fixture.guest.make_random_syscalls(random, 150);
            REQUIRE(fixture.undo() == "");
            require_tree(fixture.directory.path(), before);
        }
        CHECK(list_journal_directories().empty());
    }

    TEST_CASE_FIXTURE(UndoFixture, "many scattered writes are undone") {
        directory.write("database", std::string(size_t{4} << 20, 'o'));
        const auto before = describe_tree(directory.path());
        std::mt19937 random(1);
        for (int write = 0; write < 400; ++write) guest.write("database", random() % (5U << 20), "new bytes");
        CHECK(undo() == "");
        require_tree(directory.path(), before);
    }

    TEST_CASE_FIXTURE(UndoFixture, "a huge file costs what was written") {
        constexpr uint64_t size = uint64_t{10} << 30;
        FakeGuest setup(directory.path(), {});
        setup.replace("huge", std::string(size_t{2} << 20, 'o'));
        setup.truncate("huge", size);
        guest.write("huge", 5, "n");
        guest.append("huge", "more");
        CHECK(get_journal_disk_usage() <= 65536);
        CHECK(undo() == "");
        CHECK(status("huge").st_size == size);
        std::string start(8, ' ');
        CHECK(read_padded(open_file(directory / "huge", O_RDONLY).get(), 0, start));
        CHECK(start == "oooooooo");
    }

    TEST_CASE_FIXTURE(UndoFixture,
                      "the guest sees true link counts, and a removed name leads to its inode again") {
        directory.write("first", "shared");
        directory.write("target", "old");
        REQUIRE(::link((directory / "first").c_str(), (directory / "second").c_str()) == 0);
        guest.remove("first");
        CHECK(status("second").st_nlink == 1);
        const UniqueFd target = open_file(directory / "target", O_RDONLY);
        guest.read("target");
        guest.remove("target");
        struct stat removed{};
        ::fstat(target.get(), &removed);
        CHECK(removed.st_nlink == 0);
        CHECK(undo() == "");
        CHECK(status("first").st_ino == status("second").st_ino);
        CHECK(directory.read("target") == "old");
    }

    TEST_CASE_FIXTURE(UndoFixture, "a log that another process appends to keeps all its lines") {
        for (const char* name : {"log", "decoy"}) directory.write(name, "old\n");
        guest.append("log", "guest\n");
        guest.append("new log", "guest\n");
        for (const char* name : {"log", "new log"}) append_as_host(name, "other\n");
        for (const char* name : {"log", "new log", "decoy"}) guest.append(name, "guest\n");
        CHECK(undo() == "new log log ");
        CHECK(directory.read("log") == "old\nguest\nother\nguest\n");
        CHECK(directory.read("new log") == "guest\nother\nguest\n");
        CHECK(directory.read("decoy") == "old\n");
    }

    TEST_CASE_FIXTURE(UndoFixture, "an edit between or after the guest's writes is kept") {
        for (const char* name : {"between", "after"}) directory.write(name, "old");
        for (const char* name : {"between", "after", "made"}) guest.replace(name, "new");
        wait_for_file_clock_tick();
        for (const char* name : {"between", "after", "made"}) directory.write(name, "own");
        guest.write("between", 0, "O");
        guest.replace("decoy", "new");
        CHECK(undo() == "made after between ");
        CHECK(directory.read("between") + directory.read("after") + directory.read("made") == "Ownownown");
        CHECK_FALSE(directory.exists("decoy"));
    }

    TEST_CASE_FIXTURE(UndoFixture, "another's files stay in the guest's directory and at a name it removed") {
        directory.write("removed", "old");
        guest.remove("removed");
        guest.create_node("out", S_IFDIR);
        guest.replace("out/guest", "new");
        wait_for_file_clock_tick();
        directory.write("out/other", "own");
        directory.write("removed", "own");
        const FileTime changed = to_file_time(status("").st_mtim);
        CHECK(undo() == "out removed ");
        CHECK(directory.read("out/other") + directory.read("removed") == "ownown");
        CHECK_FALSE(directory.exists("out/guest"));
        CHECK(to_file_time(status("").st_mtim) >= changed);
    }

    TEST_CASE_FIXTURE(UndoFixture, "what cannot be put back is kept") {
        const std::string large(size_t{2} << 20, 'o');
        directory.write("large", large);
        for (const char* name : {"small", "cut", "log"}) directory.write(name, name);
        guest.read("small");
        for (const char* name : {"small", "large"}) guest.remove(name);
        guest.replace("cut", "");
        guest.append("log", ", guest");
        append_as_host("log", ", other");
        guest.replace("log", "");
        for (const char* name : {"small", "large", "cut"}) directory.write(name, "another's");

        std::map<std::string, std::string> kept;
        for (const auto& [path, reason] : journal.undo())
            kept[path] = read_file(reason.substr(reason.rfind(' ') + 1));
        CHECK(kept[directory / "small"] == "small");
        CHECK((kept[directory / "large"] == large));
        CHECK(kept[directory / "cut"] == "cut");
        CHECK(kept[directory / "log"].starts_with("log"));
        CHECK(kept[directory / "log"].ends_with(", other"));
    }

    TEST_CASE("a journal that has lost its saved bytes puts nothing back") {
        const ScratchDirectory directory;
        directory.write("file", "old");
        const auto overwrite = [](FakeGuest& guest) { guest.write("file", 0, "new"); };
        const auto journal = [] {
            return get_state_directory() + "/journals/" + list_journal_directories().at(0);
        };
        for (int call = 0;; ++call) {
            REQUIRE(kill_undo_at(call, directory.path(), overwrite));
            if (::access((journal() + "/plan").c_str(), F_OK) == 0) break;
            recover();
        }
        REQUIRE(::unlink((journal() + "/bytes").c_str()) == 0);
        CHECK(recover().unfinished == 1);
        CHECK(directory.read("file") == "new");
        remove_tree(journal());
    }

    TEST_CASE_FIXTURE(UndoFixture, "another's chmod is kept") {
        directory.write("file", "old");
        guest.chmod("file", 0755);
        ::chmod((directory / "file").c_str(), 0600);
        CHECK(undo() == "file ");
        CHECK((status("file").st_mode & ALLPERMS) == 0600);
    }

    TEST_CASE_FIXTURE(UndoFixture, "a live journal is not recovered") {
        guest.replace("made", "new");
        CHECK(recover().finished == 0);
        CHECK(list_journal_directories().size() == 1);
        CHECK(undo() == "");
        CHECK_FALSE(directory.exists("made"));
    }

    TEST_CASE("an undo that is killed at any call is finished, or had not begun") {
        int finished = 0;
        for (int call = 0;; ++call) {
            CAPTURE(call);
            const ScratchDirectory directory;
            create_kill_test_files(directory);
            const auto before = describe_tree(directory.path());
            if (!kill_undo_at(call, directory.path(), run_kill_test_guest)) break;
            const auto at_kill = describe_tree(directory.path());
            const RecoveryResult recovery = recover();
            REQUIRE(recovery.undo_conflicts.empty());
            REQUIRE(list_journal_directories().empty());
            finished += static_cast<int>(recovery.finished);
            require_tree(directory.path(), finished > 0 ? before : at_kill);
            if (finished == 0) REQUIRE(directory.read("cut") + directory.read("replaced") == "newnew");
        }
        CHECK(finished > 50);
    }

    TEST_CASE("recovery keeps what the user wrote after the kill") {
        for (int call = 0;; ++call) {
            CAPTURE(call);
            const ScratchDirectory directory;
            create_kill_test_files(directory);
            if (!kill_undo_at(call, directory.path(), run_kill_test_guest)) break;
            wait_for_file_clock_tick();
            FakeGuest user(directory.path(), {});
            user.write("edited", 5000, "own");
            for (const char* name : {"cut", "replaced"}) user.replace(name, "own");
            user.set_mtime("cut", 1000);
            recover();
            REQUIRE(directory.read("edited").substr(5000, 3) + directory.read("cut") +
                        directory.read("replaced") ==
                    "ownownown");
        }
    }

    TEST_CASE_FIXTURE(UndoFixture, "a full journal stops the guest before it writes") {
        const std::string old(size_t{1} << 20, 'o');
        directory.write("file", old);
        rlimit usual{};
        ::getrlimit(RLIMIT_FSIZE, &usual);
        const rlimit small{65536, usual.rlim_max};
        const auto handler = std::signal(SIGXFSZ, SIG_IGN);
        ::setrlimit(RLIMIT_FSIZE, &small);
        CHECK_THROWS_WITH_AS(guest.replace("file", "new"), doctest::Contains("cannot save"), Error);
        ::setrlimit(RLIMIT_FSIZE, &usual);
        std::signal(SIGXFSZ, handler);
        CHECK(directory.read("file") == old);
    }

    TEST_CASE_FIXTURE(UndoFixture, "a read-only state directory stops the guest before it writes") {
        if (::geteuid() == 0) return;  // no mode stops root; the other settings cover this
        remove_tree(get_state_directory() + "/journals");
        ::chmod(get_state_directory().c_str(), 0500);
        CHECK_THROWS_WITH_AS(guest.replace("file", "new"), doctest::Contains("Permission denied"), Error);
        ::chmod(get_state_directory().c_str(), 0700);
        CHECK_FALSE(directory.exists("file"));
    }
}

}  // namespace reprise
