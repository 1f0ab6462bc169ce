// The cgroup quota, read from hierarchies that the test lays out.
#include "detcore/api/cpu_allocation.hpp"

#include <doctest/doctest.h>

#include "base/files.hpp"
#include "tests/support/scratch_directory.hpp"

namespace reprise {
namespace {

struct CgroupFixture {
    ScratchDirectory root;

    void write_file(const std::string& path, std::string_view text) const {
        create_parent_directories(root.path() + path);
        replace_file(root.path() + path, text);
    }

    std::string find_quota(std::string_view membership) const {
        return format_cpu_quota(find_lowest_quota(list_cgroups("cpu", membership, root.path())));
    }
};

}  // namespace

TEST_CASE_FIXTURE(CgroupFixture, "the lowest v2 quota of a cgroup and its ancestors applies") {
    write_file("/pods/cpu.max", "150000 100000\n");
    write_file("/pods/unlimited/cpu.max", "max 100000\n");
    write_file("/pods/larger/cpu.max", "20000 10000\n");
    write_file("/pods/smaller/cpu.max", "500000 1000000\n");
    CHECK(find_quota("0::/pods/unlimited\n") == "150000 100000");
    CHECK(find_quota("0::/pods/larger\n") == "150000 100000");
    CHECK(find_quota("0::/pods/smaller\n") == "500000 1000000");
    CHECK(find_quota("0::/\n") == "max 100000");
    CHECK(find_quota("") == "max 100000");
}

TEST_CASE_FIXTURE(CgroupFixture,
                  "a v1 quota comes from the cpu controller, even if it is mounted as the root") {
    write_file("/cpu/cpu.cfs_period_us", "100000\n");
    write_file("/cpu/cpu.cfs_quota_us", "-1\n");
    const std::string membership = "3:cpuset:/job\n2:cpu,cpuacct:/docker/abc\n0::/\n";
    CHECK(find_quota(membership) == "max 100000");
    write_file("/cpu/cpu.cfs_quota_us", "200000\n");
    CHECK(find_quota(membership) == "200000 100000");
    CHECK(find_quota("3:cpuset:/\n") == "max 100000");
}

}  // namespace reprise
