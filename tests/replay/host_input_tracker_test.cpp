#include "replay/inputs/host_input_tracker.hpp"

#include <doctest/doctest.h>

#include "base/files.hpp"
#include "tests/replay/fake_guest.hpp"
#include "tests/support/scratch_directory.hpp"

namespace reprise {
namespace {

// Files whose ctime is fresh are hashed at once, not on the worker.
void wait_for_ctime_to_age() { ::usleep(40'000); }

}  // namespace

TEST_CASE("the tracker logs opens and mutations, and its set holds only host files") {
    const ScratchDirectory directory;
    for (const char* name : {"in/a", "in/b", "in/removed"}) directory.write(name, "input\n");
    HostInputTracker tracker({.log_file = directory / "in/log", .report_files = {directory / "in/log"}});
    FakeGuest guest(directory.path(), {&tracker});
    for (const char* name : {"in", "in/a", "in/a", "in/removed", "missing"}) guest.read(name);
    guest.remove("in/removed");
    guest.remove("missing");
    guest.link("in/a", "linked");
    guest.replace("draft", "new");
    guest.rename("draft", "out");
    guest.read("out");
    tracker.finish();

    const HostInputSet set = tracker.get_inputs();
    REQUIRE(set.files().size() == 2);
    CHECK(set.find(directory / "in")->content == directory_content({"a", "b"}));
    CHECK(set.find(directory / "in/a")->content == sha256("input\n"));
    CHECK(tracker.get_mutated_paths() ==
          PathSet{directory / "in/removed", directory / "linked", directory / "draft", directory / "out"});

    const HostInputLog log = read_host_input_log(directory / "in/log");
    REQUIRE(log.opens.size() == 6);
    CHECK(log.opens[2] ==
          HostInputRecord{directory / "in/a", 3, 3, set.files()[1].identity, sha256("input\n")});
    CHECK(log.mutations.size() == 5);
}

TEST_CASE("a mutation with no path is logged as the root") {
    HostInputTracker tracker({});
    tracker.on_event({.use = PathUse::rebind, .rebound = true});
    CHECK(tracker.get_mutated_paths() == PathSet{"/"});
}

TEST_CASE("a hash is of the bytes that the guest saw") {
    const ScratchDirectory directory;
    const std::string old(size_t{2} << 20, 'o');
    for (const char* name : {"ahead", "by guest", "by host"}) directory.write(name, old);
    wait_for_ctime_to_age();
    HostInputTracker tracker({});
    FakeGuest guest(directory.path(), {&tracker});
    for (const char* name : {"ahead", "by guest", "by host"}) guest.read(name);
    FakeGuest(directory.path(), {}).write("by host", old.size() - 1, "n");
    guest.write("by guest", old.size() - 1, "n");
    tracker.finish();
    CHECK(tracker.get_inputs().find(directory / "by guest")->content == sha256(old));
    CHECK(tracker.get_inputs().find(directory / "by host")->content.value_or(sha256(old)) == sha256(old));
}

TEST_CASE("the content limit is inclusive") {
    const ScratchDirectory directory;
    HostInputTracker tracker({});
    for (const uint64_t extra : {0U, 1U}) {
        const std::string name = std::to_string(extra);
        directory.write(name, "");
        FakeGuest(directory.path(), {}).truncate(name, HOST_INPUT_CONTENT_LIMIT + extra);
        FakeGuest(directory.path(), {&tracker}).read(name);
    }
    tracker.finish();
    CHECK(tracker.get_inputs().find(directory / "0")->content.has_value());
    CHECK_FALSE(tracker.get_inputs().find(directory / "1")->content.has_value());
}

TEST_CASE("two runs share the reading of a file, unless it was edited with its size and mtime kept") {
    const ScratchDirectory directory;
    FakeGuest host(directory.path(), {});
    for (const char* name : {"same", "edited"}) directory.write(name, "old");
    host.set_mtime("edited", 1000);
    wait_for_ctime_to_age();
    const auto hasher = std::make_shared<ContentHasher>(ContentHasher::KeepText::yes);
    HostInputTracker before({.hasher = hasher});
    HostInputTracker after({.hasher = hasher});
    for (HostInputTracker* tracker : {&before, &after}) {
        for (const char* name : {"same", "edited"}) FakeGuest(directory.path(), {tracker}).read(name);
        tracker->finish();
        host.write("edited", 0, "new");
        host.set_mtime("edited", 1000);
    }
    CHECK(before.find_first_open(directory / "same")->text.get() ==
          after.find_first_open(directory / "same")->text.get());
    CHECK(*before.find_first_open(directory / "edited")->text +
              *after.find_first_open(directory / "edited")->text ==
          "oldnew");
    CHECK(host_input_changes(before.get_inputs(), after.get_inputs()).size() == 1);
}

TEST_CASE("an open of a snapshot's copy is recorded with the origin's identity") {
    const ScratchDirectory directory;
    struct stat origin{};
    REQUIRE(::stat(directory.write("file", "old").c_str(), &origin) == 0);
    HostInputSnapshot snapshot(directory.path());
    HostInputTracker tracker({.snapshots = {&snapshot, 1}});
    FakeGuest(snapshot.copy(), {&tracker}).read("file");
    tracker.finish();
    CHECK(tracker.get_inputs().files().at(0).identity == identity_of(origin));
    CHECK(snapshot.write_back().empty());
}

}  // namespace reprise
