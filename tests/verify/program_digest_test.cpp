// The digests of large programs, which are cached in the state directory.
#include <doctest/doctest.h>
#include <sys/stat.h>

#include <chrono>
#include <filesystem>
#include <thread>

#include "base/files.hpp"
#include "tests/support/command.hpp"
#include "tests/support/fixtures.hpp"

namespace reprise {
namespace {

// A file is cached only once its ctime is over two seconds old.
void wait_until_cacheable(const std::string& path) {
    struct stat status{};
    REQUIRE(::stat(path.c_str(), &status) == 0);
    std::this_thread::sleep_until(std::chrono::system_clock::from_time_t(status.st_ctim.tv_sec) +
                                  std::chrono::nanoseconds(status.st_ctim.tv_nsec) +
                                  std::chrono::milliseconds(2001));
}

TEST_CASE("a program that changes with the same inode, size and mtime gets a new digest") {
    const ScratchDirectory directory;
    const std::string content = read_file(compile_c_guest("int main(void) {}")) + std::string(1 << 20, '\0');
    const std::string program = directory.write("program", content + "a", 0755);
    const auto mtime = std::filesystem::last_write_time(program);
    const CommandSetup setup{.cwd = directory.make_directory("work"),
                             .environment = {"REPRISE_STATE_DIR=" + directory / "state"}};
    const auto write_log = [&](const std::string& name) {
        wait_until_cacheable(program);
        const Arguments options{fixed_epoch_flag, "--base-env=empty", "--log-file", directory / name};
        REQUIRE(run_reprise(Arguments{"run"} + options + Arguments{program}, setup).status == 0);
    };
    const auto compare_with_original = [&](const std::string& name) {
        return run_reprise({"log-diff", directory / "original", directory / name});
    };

    write_log("original");
    REQUIRE(!std::filesystem::is_empty(directory / "state/digests"));
    write_log("cached");
    CHECK(compare_with_original("cached").status == 0);

    directory.write("program", content + "b", 0755);
    std::filesystem::last_write_time(program, mtime);
    write_log("changed");
    const CommandResult comparison = compare_with_original("changed");
    CAPTURE(comparison);
    CHECK(comparison.status == 1);
    CHECK(contains(comparison.err + comparison.out, "loads \"" + program));
}

}  // namespace
}  // namespace reprise
