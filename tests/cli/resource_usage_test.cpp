// Real timing: the guest sees the host's CPUs, memory and disks, and its own true usage of them.
#include <sched.h>

#include "tests/cli/run_helpers.hpp"

namespace reprise {
namespace {

const std::string usage_prologue = R"(
import mmap, os, resource, sys
def read_kib(path, label):
    return next(int(line.split()[1]) for line in open(path) if line.startswith(label))
def read_status(label): return read_kib('/proc/self/status', label)
def get_peak_kib(who=resource.RUSAGE_SELF): return resource.getrusage(who).ru_maxrss
)";

Arguments make_usage_command(const std::string& script) {
    return {"/usr/bin/python3", "-BISc", usage_prologue + script};
}

// Returns the stdout of `script`, which must verify and replay.
std::string run_with_real_timing(const std::string& script) {
    const ScratchDirectory directory;
    const Arguments command = Arguments{"--"} + make_usage_command(script);
    CommandResult result;
    for (const Arguments& mode : {Arguments{"run", "--verify", "--timing=real"},
                                  Arguments{"record", "--verify", "-o", directory.path() + "/recording"}}) {
        result = run_reprise(mode + command);
        INFO(result);
        CHECK(result.status == 0);
    }
    return result.out;
}

}  // namespace

TEST_CASE("under real timing the CPU count is the caller's, unless --cpus sets it") {
    const Arguments run_nproc = make_reprise_command(make_run_arguments({"--timing=real"}, "nproc"));
    CHECK(run_native(run_nproc).out == run_native({"nproc"}).out);
    CHECK(run_native(Arguments{"taskset", "-c", std::to_string(::sched_getcpu())} + run_nproc).out == "1\n");
    CHECK(get_script_output({"--timing=real", "--cpus=7"}, "nproc") == "7\n");
}

TEST_CASE("resident memory follows allocations, and excludes the stub") {
    CHECK(run_with_real_timing(R"(
def read_resident_kib():
    return [read_status('VmRSS'), 4 * int(open('/proc/self/statm').read().split()[1]),
            4 * int(open('/proc/self/stat').read().split()[23]), read_kib('/proc/self/smaps_rollup', 'Rss')]
def read_peak_kib(): return [get_peak_kib(), read_status('VmHWM')]
def to_growth(before, after): return [round((new - old) / 32768) * 32 for old, new in zip(before, after)]
start = read_resident_kib() + read_peak_kib()
buffer = b'x' * (64 << 20)
print(to_growth(start, read_resident_kib() + read_peak_kib()))
del buffer
print(to_growth(start, read_resident_kib() + read_peak_kib()), read_status('RssShmem'))
shared = mmap.mmap(-1, 8 << 20)
shared.write(bytes(8 << 20))
print(round(read_status('RssShmem') / 1024)))") == "[64, 64, 64, 64, 64, 64]\n[0, 0, 0, 0, 64, 64] 0\n8\n");
}

TEST_CASE("wait4 reports a child's peak memory, user time and system time") {
    CHECK(run_with_real_timing(R"(
def run_child(work):
    if os.fork() == 0: work(), os._exit(0)
    return os.wait4(-1, 0)[2]
def consume_user_time():
    while os.times().user < .1: sum(range(500000))
def consume_system_time():
    with open('/dev/zero', 'rb', 0) as zero:
        while os.times().system < .1: zero.read(48 << 20)
computing, reading = run_child(consume_user_time), run_child(consume_system_time)
print(computing.ru_utime >= .1, computing.ru_maxrss < 32 << 10, reading.ru_stime >= .1, reading.ru_maxrss > 48 << 10)
print(get_peak_kib(resource.RUSAGE_CHILDREN) == reading.ru_maxrss, get_peak_kib() < 32 << 10,
      os.times().children_system >= .1))") == "True True True True\nTrue True True\n");
}

TEST_CASE("memory and disk sizes are the host's, and a second run gets the same free amounts") {
    const std::string script = R"(
disk = os.statvfs('/usr')
print(read_kib('/proc/meminfo', 'MemTotal'), os.sysconf('SC_PHYS_PAGES'), disk.f_blocks * disk.f_frsize)
print(disk, open('/proc/meminfo').read(), os.sysconf('SC_AVPHYS_PAGES'), file=sys.stderr)
for path in '/proc/loadavg', '/proc/uptime', '/proc/stat', '/sys/fs/cgroup/memory.current':
    if os.path.exists(path): print(open(path).read(), file=sys.stderr))";
    CHECK(run_with_real_timing(script) == run_native(make_usage_command(script)).out);
}

}  // namespace reprise
