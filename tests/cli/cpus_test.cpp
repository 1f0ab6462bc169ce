// --cpus: every source of the CPU count agrees.
#include "tests/cli/run_helpers.hpp"

namespace reprise {
namespace {

const std::string print_cpu_counts = R"(
nproc; getconf _NPROCESSORS_ONLN; getconf _NPROCESSORS_CONF; grep -c ^processor /proc/cpuinfo
grep -c '^cpu[0-9]' /proc/stat; ls /sys/devices/system/cpu | grep -c '^cpu[0-9]')";

std::string make_expected_counts(const std::string& count) {
    std::string lines;
    for (int index = 0; index < 6; index++) lines += count + '\n';
    return lines;
}

}  // namespace

TEST_CASE("the CPU count is 4, or that of --cpus") {
    CHECK(get_script_output({}, print_cpu_counts) == make_expected_counts("4"));
    for (const char* count : {"1", "65", "1024"})
        CHECK(get_script_output({"--cpus", count}, print_cpu_counts) == make_expected_counts(count));
}

TEST_CASE("CPU masks and lists are in the kernel's format") {
    CHECK(get_script_output({"--cpus=70"}, R"(
cd /sys; cat fs/cgroup/cpuset.cpus.effective fs/cgroup/cpu.max devices/system/node/node0/cpumap
taskset -c 33,35-36,69-80 grep Cpus_allowed /proc/self/status)") ==
          "0-69\nmax 100000\n3f,ffffffff,ffffffff\n"
          "Cpus_allowed:\t20,0000001a,00000000\nCpus_allowed_list:\t33,35-36,69\n");
}

TEST_CASE("an affinity may name any CPU below the count") {
    CHECK(get_script_output({"--cpus=1000"}, R"(/usr/bin/python3 -BISc '
import ctypes, os
libc = ctypes.CDLL(None)
os.sched_setaffinity(0, {700, 999, 1000})
print(sorted(os.sched_getaffinity(0)), libc.sched_getcpu(), len(os.sched_getaffinity(os.getppid())))
print(libc.sched_getaffinity(0, 120, ctypes.create_string_buffer(120)))
try: os.sched_setaffinity(0, {1000})
except OSError as error: print(error.strerror)
'; true)") == "[700, 999] 700 1000\n-1\nInvalid argument\n");
}

TEST_CASE("a recording and a schedule store the CPU count") {
    const ScratchDirectory directory;
    const CommandSetup setup{.cwd = directory.path()};
    CHECK(run_reprise({"record", "--cpus=9", "-o", "recording", "--", "nproc"}, setup).out == "9\n");
    CHECK(run_reprise({"replay", "recording"}, setup).out == "9\n");
    CHECK(get_script_output({"--cpus=9", "--record-preemptions-to=schedule"}, "nproc", setup) == "9\n");
    CHECK(run_reprise(make_run_arguments({"--replay-schedule-from=schedule"}, "nproc"), setup).out == "9\n");
}

TEST_CASE("an invalid CPU count is rejected") {
    for (const char* count : {"0", "1025", "-1", "two"}) {
        const CommandResult result = run_reprise(make_run_arguments({"--cpus", count}, "true"));
        INFO(result);
        CHECK(result.status == 125);
        CHECK(contains(result.err, "--cpus"));
    }
}

}  // namespace reprise
