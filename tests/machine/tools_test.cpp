// The machine as the usual tools describe it, and what is reported as uncontrolled.
#include <doctest/doctest.h>

#include "tests/machine/shell.hpp"
#include "tests/support/fixtures.hpp"

namespace reprise {

TEST_CASE("tools see four CPUs, 16 GiB and half-full disks") {
    CHECK(verify_script("nproc; getconf _NPROCESSORS_ONLN; grep -c ^processor /proc/cpuinfo") == "4\n4\n4\n");
    CHECK(verify_script("taskset -c 1,2 nproc; lscpu -p=cpu,core | tail -1") == "2\n3,3\n");
    CHECK(verify_script("free -g | awk '/Mem/ { print $2, $4 }'; getconf _PHYS_PAGES") == "16 8\n4194304\n");
    CHECK(verify_script("df --output=pcent / . | tr -d ' '") == "Use%\n50%\n50%\n");
}

TEST_CASE("ps and top list the guest's processes and no others") {
    const std::string listed =
        verify_script("sleep 9 & sleep 1; ps -e -o pid=,ppid=,comm= >list; tr -s ' ' <list; kill $!");
    CHECK(listed == " 5000001 5000000 sh\n 5000002 5000001 sleep\n 5000004 5000001 ps\n");
    CHECK(contains(verify_script("exec top -bn1"), "Tasks:   1 total,   1 running"));
}

TEST_CASE("the command has a parent, and that has init") {
    CHECK(verify_script("ps -o pid=,ppid=,comm= -q $PPID,1 | tr -s ' '; cat /proc/1/cgroup") ==
          " 5000000 1 reprise\n 1 0 init\n0::/\n");
}

TEST_CASE("ionice runs its command") { CHECK(verify_script("ionice -c3 echo ran") == "ran\n"); }

TEST_CASE("lslocks finds the guest's locks alone") {
    CHECK(verify_script("exec flock file lslocks -nro command,pid,type,mode") ==
          "flock 5000001 FLOCK WRITE\n");
}

TEST_CASE("every listed file of /proc and /sys is controlled") {
    const ScratchDirectory directory;
    const CommandResult result =
        run_reprise({"run", "--verify", "--verify-json", "verdict.json", "--", "sh", "-ec",
                     "find /proc/$$ /proc/[a-z]* /sys -type f ! -name mem -exec cat {} + >/dev/null"},
                    {.cwd = directory.path()});
    CAPTURE(result);
    CHECK(result.status == 0);
    CHECK(read_uncontrolled(directory.path() + "/verdict.json").empty());
}

TEST_CASE("an unlisted /proc file is reported as uncontrolled") {
    const ScratchDirectory directory;
    const CommandResult result =
        run_reprise({"run", "--summary-json", "summary.json", "--", "sh", "-ec",
                     "cat /proc/devices; readlink /proc/$$/ns/pid; ! cat /proc/no-such-file"},
                    {.cwd = directory.path()});
    CHECK(result.status == 0);
    CHECK(read_uncontrolled(directory.path() + "/summary.json") ==
          Arguments{"/proc/5000001/ns/pid", "/proc/devices"});
}

TEST_CASE("settings of the guest's kernel cannot be changed") {
    CHECK(verify_script("exec 2>/dev/null; echo other >/proc/sys/kernel/hostname || uname -n") ==
          "localhost\n");
}

TEST_CASE("/tmp, in which each run makes a directory, looks the same in all") {
    CHECK(run_reprise({"run", "--epoch", "2040-01-01T00:00:00Z", "stat", "-c", "%X %Y %Z", "/tmp"}).out ==
          "2208988800 2208988800 2208988800\n");
}

TEST_CASE("leases and file attributes fail as on a file system without them, and are named") {
    const CommandResult result = run_reprise({"run", compile_c_guest(R"(
        #define _GNU_SOURCE
        #include <errno.h>
        #include <fcntl.h>
        #include <linux/fs.h>
        #include <sys/ioctl.h>
        int main(void) {
            int fd = creat("file", 0666), flags;
            return (fcntl(fd, F_SETLEASE, F_WRLCK) < 0 && errno == EINVAL) +
                   (ioctl(fd, FS_IOC_GETFLAGS, &flags) < 0 && errno == ENOTTY);
        })")});
    CAPTURE(result);
    CHECK(result.status == 2);
    CHECK(contains(result.err, "file lease"));
    CHECK(contains(result.err, "lsattr"));
}

TEST_CASE("unreadable stdin is an error, not empty input") {
    const CommandResult result = run_native({"sh", "-c", "exec \"$0\" run cat </", get_reprise_path()});
    CHECK(result.status == 125);
    CHECK(contains(result.err, "cannot read the standard input"));
}

}  // namespace reprise
