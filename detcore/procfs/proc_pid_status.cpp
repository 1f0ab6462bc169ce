// stat, statm, status, io and limits: guest ids, states, signals and times, and the real sizes of mappings.
#include <fmt/format.h>
#include <linux/seccomp.h>
#include <sys/sysmacros.h>

#include "base/fields.hpp"
#include "detcore/abi/stub_rlimits.hpp"
#include "detcore/host/credentials.hpp"
#include "detcore/procfs/proc_pid_files.hpp"
#include "detcore/terminal/terminals.hpp"

namespace reprise::procfs {
namespace {

// The real stat file, whose fields proc(5) numbers from 1.
class HostStat {
public:
    explicit HostStat(const LookupContext& context) : text_(read_host_proc_file(context, "stat")) {}

    std::string_view operator[](int field) const {
        std::string_view rest = std::string_view(text_).substr(text_.rfind(')') + 1);
        for (int skipped = 2; skipped < field; skipped++) take_until(rest, ' ');
        return rest.empty() ? "0" : rest.substr(0, rest.find_first_of(" \n"));
    }

private:
    std::string text_;
};

struct MemorySizes {
    int64_t total = 0, code = 0, data = 0;  // KiB
    ResidentSizes resident;
};

MemorySizes get_memory_sizes(const LookupContext& context) {
    const std::string real = read_host_proc_file(context, "statm");
    std::string_view rest = real;
    std::array<int64_t, 6> kib{};
    for (int64_t& amount : kib) amount = parse_number<int64_t>(take_until(rest, ' ')).value_or(0) * 4;
    MemorySizes sizes{
        std::max<int64_t>(kib[0] - static_cast<int64_t>(context.get_host_info().stub_segment_size >> 10), 0),
        kib[3], kib[5]};
    if (context.is_real_timing() && context.thread != nullptr) {
        // A process that runs in parallel grows its heap and stack at any time.
        measure_fields(context.sources->shared, sizes.total, sizes.data);
        sizes.resident = measure_resident_sizes(*context.thread);
    } else {
        sizes.resident.peak = sizes.resident.anonymous = std::min(sizes.total, virtual_resident_kib);
    }
    return sizes;
}

struct SignalSets {
    SignalSet pending = 0, shared = 0, blocked = 0, ignored = 0, caught = 0;
};

SignalSets get_signal_sets(const LookupContext& context) {
    if (context.thread == nullptr) return {};
    SignalSets sets{context.thread->state.pending, context.process->state.pending,
                    context.thread->state.mask};
    for (int signal = 1; signal <= signal_count; signal++) {
        const uint64_t handler = get_signal_action(context.process->state, signal).handler;
        if (handler != default_handler)
            (handler == ignore_handler ? sets.ignored : sets.caught) |= to_signal_set(signal);
    }
    return sets;
}

std::string_view get_state_name(const LookupContext& context) {
    if (context.thread == nullptr) return "Z (zombie)";
    if (context.thread->ptracer != GuestId::none) return "t (tracing stop)";
    if (context.process->stopped) return "T (stopped)";
    return context.thread->status == Thread::Status::waiting ? "S (sleeping)" : "R (running)";
}

int32_t get_task_id(const LookupContext& context) {
    return value(context.is_task ? context.thread->id : context.process->id);
}

int32_t get_parent_id(const Process& process) {
    return value(process.parent != nullptr ? process.parent->id : process.state.parent);
}

// A zombie's usage includes that of its children.
ResourceUsage measure_own_usage(const LookupContext& context) {
    if (context.thread == nullptr) return context.process->total_usage;
    if (!context.is_task) {
        measure_cpu_usage(context.sources->shared, *context.process);
        return context.process->state.usage;
    }
    context.thread->measure_cpu_time();
    ResourceUsage usage = context.thread->state.usage;
    usage.user_time = context.thread->state.cpu_time;
    usage.system_time = 0;
    return usage;
}

ResourceUsage get_children_usage(const LookupContext& context) {
    return context.thread != nullptr ? context.process->state.children_usage : ResourceUsage{};
}

// Linux reports those of one thread even for a process.
ContextSwitches measure_context_switches(LookupContext context) {
    if (!context.is_corrected(Correction::usage_counters)) return {};
    context.is_task = true;
    return get_context_switches(context.sources->shared.settings, measure_own_usage(context));
}

// The user and system times of the task, then those of its children.
std::string format_cpu_ticks(const LookupContext& context) {
    const ResourceUsage own = measure_own_usage(context);
    const ResourceUsage children = get_children_usage(context);
    return fmt::format("{} {} {} {}", own.user_time / clock_tick, own.system_time / clock_tick,
                       children.user_time / clock_tick, children.system_time / clock_tick);
}

size_t count_threads(const LookupContext& context) {
    return std::max<size_t>(context.process->threads.size(), 1);
}
CpuSet get_allowed_cpus(const LookupContext& context) {
    return (context.thread != nullptr ? context.thread->state.affinity : CpuAffinity{})
        .get_allowed_cpus(context.get_cpu_count());
}

std::string format_credential_lines(const LookupContext& context) {
    const auto [users, groups, others] = context.thread != nullptr
                                             ? context.sources->credentials.get(*context.thread)
                                             : context.sources->credentials.get_initial();
    // Those of a container, which go with the calls that Reprise denies.
    constexpr uint64_t capabilities = 0xa80425fb;
    return fmt::format(
        "Uid:\t{0}\nGid:\t{1}\nFDSize:\t256\nGroups:\t{2} \nCapInh:\t{3:016x}\nCapPrm:\t{4:016x}\n"
        "CapEff:\t{4:016x}\nCapBnd:\t{5:016x}\nCapAmb:\t{3:016x}\nNoNewPrivs:\t1\nSeccomp:\t{6}\n",
        fmt::join(users, "\t"), fmt::join(groups, "\t"), fmt::join(others, " "), 0,
        users[1] == 0 ? capabilities : 0, capabilities,
        context.thread != nullptr && context.thread->state.seccomp_filter != 0 ? SECCOMP_MODE_FILTER
                                                                               : SECCOMP_MODE_DISABLED);
}

std::string format_memory_lines(const LookupContext& context, std::string_view real) {
    if (context.thread == nullptr) return {};
    const MemorySizes sizes = get_memory_sizes(context);
    std::string lines;
    for (const auto& [label, kib] :
         std::initializer_list<std::pair<std::string_view, int64_t>>{{"VmPeak", sizes.total},
                                                                     {"VmSize", sizes.total},
                                                                     {"VmHWM", sizes.resident.peak},
                                                                     {"VmRSS", sizes.resident.get_total()},
                                                                     {"RssAnon", sizes.resident.anonymous},
                                                                     {"RssFile", sizes.resident.file},
                                                                     {"RssShmem", sizes.resident.shared},
                                                                     {"VmSwap", sizes.resident.swapped}})
        lines += fmt::format("{}:\t{:8} kB\n", label, kib);
    for (const std::string_view label : {"VmLck:", "VmData:", "VmStk:", "VmExe:"}) {
        int64_t kib = find_labeled_number(real, label);
        if (context.is_real_timing()) measure_fields(context.sources->shared, kib);
        lines += fmt::format("{}\t{:8} kB\n", label, kib);
    }
    return lines;
}

// Replaces the soft and the hard value in the row `label` of `limits` by transform(rlimit).
void transform_limit_row(std::string& limits, std::string_view label, auto transform) {
    constexpr size_t label_width = 26;
    constexpr size_t width = 21;
    const size_t row = limits.find(label);
    if (row == std::string::npos || limits.size() - row < label_width + 2 * width) return;
    const auto parse_cell = [&](size_t index) {
        std::string_view cell = std::string_view(limits).substr(row + label_width + index * width);
        return parse_number<rlim_t>(take_until(cell, ' ')).value_or(RLIM_INFINITY);
    };
    const auto format_cell = [&](rlim_t limit) {
        return fmt::format("{:<{}}", limit == RLIM_INFINITY ? "unlimited" : std::to_string(limit), width);
    };
    const rlimit limit = transform(rlimit{parse_cell(0), parse_cell(1)});
    limits.replace(row + label_width, 2 * width, format_cell(limit.rlim_cur) + format_cell(limit.rlim_max));
}

}  // namespace

std::string read_host_proc_file(const LookupContext& context, std::string_view name) {
    if (context.thread == nullptr) return {};
    return context.sources->host_queries
        .read_file(fmt::format("/proc/{}/{}", context.thread->tracee.id(), name))
        .value_or("");
}

std::string format_process_name(const LookupContext& context) {
    if (context.thread == nullptr) return context.process->name + "\n";
    return read_host_proc_file(context, "comm");
}

std::string format_process_stat(const LookupContext& context) {
    const Process& process = *context.process;
    const HostStat real(context);
    const MemorySizes sizes = get_memory_sizes(context);
    const SignalSets signals = get_signal_sets(context);
    const std::string name = format_process_name(context);
    const std::string cpu_ticks = format_cpu_ticks(context);
    const Terminal* terminal = context.sources->terminals.find_controlling_terminal(process);
    const auto old = [](SignalSet set) { return set & INT32_MAX; };
    return fmt::format("{} ({}) {} {} {} {} {} {} ", get_task_id(context), name.substr(0, name.size() - 1),
                       get_state_name(context)[0], get_parent_id(process), value(process.group),
                       value(process.session),
                       terminal != nullptr
                           ? makedev(UNIX98_PTY_SLAVE_MAJOR, static_cast<unsigned>(terminal->number))
                           : 0,
                       terminal != nullptr ? value(terminal->foreground) : -1) +
           fmt::format("0 0 0 0 0 {} {} {} {} 0 {} ", cpu_ticks, real[18], real[19], count_threads(context),
                       value(process.start_time + uptime_at_start) / clock_tick) +
           fmt::format("{} {} {} {} {} {} 0 0 ", sizes.total << 10, sizes.resident.get_total() / 4, real[25],
                       real[26], real[27], real[28]) +
           fmt::format("{} {} {} {} 0 0 0 {} {} {} {} 0 0 0 ", old(signals.pending), old(signals.blocked),
                       old(signals.ignored), old(signals.caught), process.exit_signal,
                       get_allowed_cpus(context).find_first(), real[40], real[41]) +
           fmt::format("{} {} {} {} {} {} {} {}\n", real[45], real[46], real[47], real[48], real[49],
                       real[50], real[51], process.exit_status.value_or(0));
}

std::string format_process_statm(const LookupContext& context) {
    const MemorySizes sizes = get_memory_sizes(context);
    return fmt::format("{} {} {} {} 0 {} 0\n", sizes.total / 4, sizes.resident.get_total() / 4,
                       (sizes.resident.file + sizes.resident.shared) / 4, sizes.code / 4, sizes.data / 4);
}

std::string format_process_status(const LookupContext& context) {
    const Process& process = *context.process;
    const std::string real = read_host_proc_file(context, "status");
    const SignalSets signals = get_signal_sets(context);
    const ContextSwitches switches = measure_context_switches(context);
    const bool is_running = context.thread != nullptr;
    return (is_running ? fmt::format("Name:\t{}\nUmask:\t{}\n", find_labeled_value(real, "Name:\t"),
                                     find_labeled_value(real, "Umask:\t"))
                       : "Name:\t" + format_process_name(context)) +
           fmt::format("State:\t{}\nTgid:\t{}\nNgid:\t0\nPid:\t{}\nPPid:\t{}\nTracerPid:\t{}\n",
                       get_state_name(context), value(process.id), get_task_id(context),
                       get_parent_id(process), is_running ? value(context.thread->ptracer) : 0) +
           format_credential_lines(context) +
           fmt::format("NStgid:\t{}\nNSpid:\t{}\nNSpgid:\t{}\nNSsid:\t{}\n", value(process.id),
                       get_task_id(context), value(process.group), value(process.session)) +
           format_memory_lines(context, real) +
           fmt::format(
               "Threads:\t{}\nSigQ:\t{}/16384\nSigPnd:\t{:016x}\nShdPnd:\t{:016x}\nSigBlk:\t{:016x}\n"
               "SigIgn:\t{:016x}\nSigCgt:\t{:016x}\n",
               count_threads(context), std::popcount(signals.pending | signals.shared), signals.pending,
               signals.shared, signals.blocked, signals.ignored, signals.caught) +
           fmt::format(
               "Cpus_allowed:\t{}\nCpus_allowed_list:\t{}\nMems_allowed:\t00000001\nMems_allowed_list:\t0\n"
               "voluntary_ctxt_switches:\t{}\nnonvoluntary_ctxt_switches:\t{}\n",
               format_cpu_mask(get_allowed_cpus(context), context.get_cpu_count()),
               format_cpu_list(get_allowed_cpus(context)), switches.voluntary, switches.involuntary);
}

// What reaches the disk depends on the host's page cache, so the last three counts stay zero.
std::string format_process_io(const LookupContext& context) {
    ResourceUsage usage{};
    if (context.is_corrected(Correction::usage_counters)) {
        usage = context.thread == nullptr ? context.process->total_usage
                : context.is_task         ? context.thread->state.usage
                                          : context.process->state.usage;
        if (!context.is_task) usage.add_child(get_children_usage(context));
    }
    return fmt::format(
        "rchar: {}\nwchar: {}\nsyscr: {}\nsyscw: {}\nread_bytes: 0\nwrite_bytes: 0\ncancelled_write_bytes: "
        "0\n",
        usage.reads.byte_count, usage.writes.byte_count, usage.reads.call_count, usage.writes.call_count);
}

// The real ones, less what the stub is allowed.
std::string format_process_limits(const LookupContext& context) {
    const Settings& settings = context.sources->shared.settings;
    std::string text = read_host_proc_file(context, "limits");
    const auto subtract_allowance = [&settings](int resource) {
        return [allowance = get_stub_allowance(settings, resource)](rlimit host) {
            return to_guest_limit(host, allowance);
        };
    };
    transform_limit_row(text, "Max address space", subtract_allowance(RLIMIT_AS));
    transform_limit_row(text, "Max open files", subtract_allowance(RLIMIT_NOFILE));
    transform_limit_row(text, "Max processes",
                        [&context](rlimit host) { return context.process->state.task_limit.value_or(host); });
    return text;
}

}  // namespace reprise::procfs
