#include "replay/undo/written_files.hpp"

#include <doctest/doctest.h>
#include <sys/stat.h>

#include "replay/undo/journal.hpp"
#include "tests/replay/fake_guest.hpp"
#include "tests/support/scratch_directory.hpp"

namespace reprise {
namespace {

// Runs `guest_action` as a verification would, and returns the paths whose final state differs.
std::string run_and_diff_outputs(const ScratchDirectory& directory,
                                 const std::function<void(FakeGuest&, bool)>& guest_action) {
    WrittenFiles before;
    UndoJournal journal;
    FakeGuest first_run(directory.path(), {&before, &journal});
    guest_action(first_run, false);
    const WrittenState state = before.read_state();
    REQUIRE(journal.undo().empty());
    WrittenFiles after;
    FakeGuest second_run(directory.path(), {&after});
    guest_action(second_run, true);
    std::string names;
    for (const std::string& path : find_differing_outputs(state, after.read_state()))
        names += path.substr(directory.path().size() + 1) + " ";
    return names;
}

}  // namespace

TEST_CASE("outputs differ by content, mode, kind and presence") {
    const ScratchDirectory directory;
    for (const char* name : {"edited", "mode", "removed", "same"}) directory.write(name, "old");
    const std::string names = run_and_diff_outputs(directory, [](FakeGuest& guest, bool again) {
        guest.write("edited", 1, again ? "a" : "b");
        guest.chmod("mode", again ? 0600 : 0644);
        guest.create_node("kind", again ? S_IFDIR : S_IFIFO);
        if (again) guest.remove("removed");
        guest.replace("same", "new");
        guest.replace(again ? "temporary1" : "temporary2", "gone");
        guest.remove(again ? "temporary1" : "temporary2");
        guest.create_node("draft", S_IFDIR);
        guest.replace("draft/file", again ? "a" : "b");
        guest.rename("draft", "out");
    });
    CHECK(names == "edited kind mode out/file removed ");
}

TEST_CASE("huge files are compared where they were written, under their last name") {
    const ScratchDirectory directory;
    constexpr uint64_t size = uint64_t{10} << 30;
    for (const char* name : {"appended", "edited", "same"}) {
        directory.write(name, "old");
        FakeGuest(directory.path(), {}).truncate(name, size);
    }
    const std::string names = run_and_diff_outputs(directory, [](FakeGuest& guest, bool again) {
        guest.append("appended", again ? "a" : "b");
        guest.write("edited", size / 2, again ? "a" : "b");
        guest.rename("edited", "renamed");
        guest.write("same", size / 2, "a");
    });
    CHECK(names == "appended renamed ");
}

TEST_CASE("the same random calls write the same files") {
    for (unsigned seed = 1; seed <= 40; ++seed) {
        CAPTURE(seed);
        const ScratchDirectory directory;
        std::mt19937 setup(seed);
        FakeGuest(directory.path(), {}).make_random_syscalls(setup, 80);
        REQUIRE(run_and_diff_outputs(directory, [&](FakeGuest& guest, bool) {
                    std::mt19937 random = setup;
                    guest.make_random_syscalls(random, 150);
                }) == "");
    }
}

}  // namespace reprise
