#include "hostinput/snapshot.hpp"

#include <doctest/doctest.h>

#include "base/error.hpp"
#include "base/files.hpp"
#include "tests/support/scratch_directory.hpp"

namespace reprise {
namespace {

struct stat stat_snapshot_path(const std::string& path) {
    struct stat status{};
    REQUIRE(::lstat(path.c_str(), &status) == 0);
    return status;
}

}  // namespace

TEST_CASE("a file snapshot is isolated from the origin, and only the copy has the origin's identity") {
    const ScratchDirectory directory;
    const std::string file = directory.write("file", "old");
    const HostFileIdentity origin = identity_of(stat_snapshot_path(file));
    HostInputSnapshot snapshot(directory / "./file");
    directory.write("file", "newer");
    CHECK(snapshot.origin() == file);
    CHECK(read_file(snapshot.copy()) == "old");
    CHECK(snapshot.origin_identity(identity_of(stat_snapshot_path(snapshot.copy()))) == origin);
    CHECK_FALSE(snapshot.origin_identity(identity_of(stat_snapshot_path(file))));
    CHECK(snapshot.write_back().empty());
    CHECK(directory.read("file") == "newer");
}

TEST_CASE("a snapshot of a directory keeps modes, mtimes and links, and goes with its owner") {
    const ScratchDirectory directory;
    const std::string file = directory.write("locked/file", "bytes", 0451);
    REQUIRE(::link(file.c_str(), (directory / "hard").c_str()) == 0);
    REQUIRE(::symlink("locked/file", (directory / "soft").c_str()) == 0);
    REQUIRE(::mkfifo((directory / "fifo").c_str(), 0600) == 0);
    ::chmod((directory / "locked").c_str(), 0555);
    std::string copy;
    {
        HostInputSnapshot snapshot(directory.path());
        copy = snapshot.copy();
        for (const std::string name : {"", "/locked", "/locked/file", "/hard", "/soft", "/fifo"}) {
            CAPTURE(name);
            const struct stat original = stat_snapshot_path(directory.path() + name);
            const struct stat copied = stat_snapshot_path(copy + name);
            CHECK(copied.st_mode == original.st_mode);
            CHECK(copied.st_nlink == original.st_nlink);
            CHECK(to_file_time(copied.st_mtim) == to_file_time(original.st_mtim));
            CHECK(snapshot.origin_identity(identity_of(copied)) == identity_of(original));
        }
        CHECK(read_file(copy + "/soft") == "bytes");
        CHECK(snapshot.write_back().empty());
    }
    CHECK(::access(copy.c_str(), F_OK) != 0);
}

TEST_CASE("what cannot be copied is refused with its cause") {
    const ScratchDirectory directory;
    REQUIRE(::mkfifo((directory / "fifo").c_str(), 0600) == 0);
    CHECK_THROWS_WITH_AS(HostInputSnapshot(directory / "missing"), doctest::Contains("No such file"), Error);
    CHECK_THROWS_WITH_AS(HostInputSnapshot(directory / "fifo"), doctest::Contains("neither"), Error);
    CHECK_THROWS_WITH_AS(HostInputSnapshot("/proc/version"), doctest::Contains("the kernel"), Error);
}

}  // namespace reprise
