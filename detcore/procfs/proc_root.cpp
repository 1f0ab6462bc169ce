// The files of /proc that describe the whole machine.
#include "detcore/procfs/machine_usage.hpp"
#include "detcore/procfs/proc_pid_files.hpp"

namespace reprise::procfs {
namespace {

std::string format_cpuinfo(const LookupContext& context) {
    std::string text;
    for (uint32_t cpu = 0; cpu < context.get_cpu_count(); cpu++)
        text += fmt::format(
            "processor\t: {0}\n{1}cpu MHz\t\t: 2000.000\ncache size\t: {2} KB\nphysical id\t: 0\n"
            "siblings\t: {3}\ncore id\t\t: {0}\ncpu cores\t: {3}\napicid\t\t: {0}\nfpu\t\t: yes\n"
            "bogomips\t: 4000.00\nclflush size\t: 64\ncache_alignment\t: 64\n\n",
            cpu, context.get_host_info().processor, context.get_host_info().cache_kib.back(),
            context.get_cpu_count());
    return text;
}

int64_t get_ticks_since_boot(const SharedState& shared) {
    return value(shared.now + uptime_at_start) / clock_tick;
}

int64_t get_idle_ticks(const SharedState& shared, int64_t busy_ticks) {
    return shared.get_cpu_count() * get_ticks_since_boot(shared) - busy_ticks;
}

long count_running(const Sources& sources) {
    return std::ranges::count_if(sources.tasks.threads, [](const auto& entry) {
        return entry.second->status == Thread::Status::running ||
               entry.second->status == Thread::Status::runnable;
    });
}

std::string format_system_stat(const LookupContext& context) {
    const Sources& sources = *context.sources;
    const SharedState& shared = sources.shared;
    const int64_t busy_ticks = get_busy_ticks(context);
    std::string text =
        fmt::format("cpu  {} 0 0 {} 0 0 0 0 0 0\n", busy_ticks, get_idle_ticks(shared, busy_ticks));
    for (uint32_t cpu = 0; cpu < context.get_cpu_count(); cpu++) {
        // Under virtual timing the first CPU runs everything.
        const int64_t busy = context.is_real_timing() ? (busy_ticks + cpu) / context.get_cpu_count()
                             : cpu == 0               ? busy_ticks
                                                      : 0;
        text += fmt::format("cpu{} {} 0 0 {} 0 0 0 0 0 0\n", cpu, busy, get_ticks_since_boot(shared) - busy);
    }
    // As if each CPU took one timer interrupt and switched once in each tick.
    const int64_t interrupt_count = context.is_corrected(Correction::usage_counters)
                                        ? get_ticks_since_boot(shared) * context.get_cpu_count()
                                        : 0;
    return text + fmt::format(
                      "intr {0}\nctxt {0}\nbtime {1}\nprocesses {2}\nprocs_running {3}\nprocs_blocked 0\n"
                      "softirq {0} 0 {0} 0 0 0 0 0 0 0 0\n",
                      interrupt_count, (shared.settings.epoch - uptime_at_start) / second,
                      sources.tasks.thread_count, count_running(sources));
}

std::string format_uptime(const LookupContext& context) {
    const int64_t up = get_ticks_since_boot(context.sources->shared);
    const int64_t idle = get_idle_ticks(context.sources->shared, get_busy_ticks(context));
    return fmt::format("{}.{:02} {}.{:02}\n", up / 100, up % 100, idle / 100, idle % 100);
}

std::string format_loadavg(const LookupContext& context) {
    const Sources& sources = *context.sources;
    return fmt::format("{} {}/{} {}\n", format_load_averages(context), count_running(sources),
                       sources.tasks.threads.size(), value(sources.tasks.last_id));
}

std::string format_vmstat(const LookupContext& context) {
    return fmt::format(
        "nr_free_pages {}\npgpgin 0\npgpgout 0\npswpin 0\npswpout 0\npgfault 0\npgmajfault 0\noom_kill 0\n",
        get_meminfo_kib(context, "MemFree:") / 4);
}

std::string format_version(const LookupContext& context) {
    return fmt::format("Linux version {} (reprise@localhost) (cc) #1 SMP\n",
                       context.get_host_info().kernel_release);
}

std::string get_self_target(const LookupContext& context) {
    return std::to_string(value(context.reader->process.id));
}
std::string get_thread_self_target(const LookupContext& context) {
    return fmt::format("{}/task/{}", get_self_target(context), value(context.reader->id));
}

}  // namespace

Node make_proc_directory() {
    return make_overlay_directory(
        "proc",
        {
            make_process_directories(),
            make_ancestor_directories(),
            make_link_node("self", get_self_target),
            make_link_node("thread-self", get_thread_self_target),
            make_link_node("mounts", "self/mounts"),
            make_link_node("net", "self/net"),
            make_sysctl_directory(),
            make_text_node("cgroups",
                           "#subsys_name\thierarchy\tnum_cgroups\tenabled\ncpuset\t0\t1\t1\ncpu\t0\t1\t1\n"
                           "cpuacct\t0\t1\t1\nblkio\t0\t1\t1\nmemory\t0\t1\t1\npids\t0\t1\t1\n"),
            make_text_node("cmdline", "root=/dev/root rw\n"),
            make_text_node("cpuinfo", format_cpuinfo),
            make_text_node("diskstats", format_diskstats),
            make_text_node(
                "filesystems",
                "nodev\tsysfs\nnodev\ttmpfs\nnodev\tproc\nnodev\tcgroup2\nnodev\tdevtmpfs\nnodev\tdevpts\n"
                "\text4\n"),
            make_text_node("loadavg", format_loadavg),
            make_text_node("locks", format_proc_locks),
            make_text_node("meminfo", format_meminfo),
            make_text_node("modules", ""),
            make_text_node("partitions", format_partitions),
            make_text_node("stat", format_system_stat),
            make_text_node("swaps", "Filename\t\t\t\tType\t\tSize\t\tUsed\t\tPriority\n"),
            make_directory_node("sysvipc", {}),
            make_directory_node(
                "tty", {make_text_node("drivers",
                                       "/dev/tty             /dev/tty        5       0 system:/dev/tty\n"
                                       "/dev/ptmx            /dev/ptmx       5       2 system\n"
                                       "pty_slave            /dev/pts      136 0-1048575 pty:slave\n")}),
            make_text_node("uptime", format_uptime),
            make_text_node("version", format_version),
            make_text_node("vmstat", format_vmstat),
        });
}

}  // namespace reprise::procfs
