#include "detcore/process/lifecycle.hpp"

#include <sched.h>
#include <sys/wait.h>

#include "base/files.hpp"
#include "detcore/abi/event_commit.hpp"
#include "detcore/fs/open_files.hpp"
#include "detcore/process/futexes.hpp"
#include "detcore/process/signals.hpp"
#include "detcore/sched/handoff.hpp"
#include "detcore/task/process_groups.hpp"
#include "detcore/task/process_usage.hpp"

namespace reprise {
namespace {

constexpr int64_t descendant_grace_period = 10 * second;

FileDescription& register_standard_stream(Thread& thread, int fd, FileKind kind) {
    FileDescription& file = register_fd(thread, Fd{fd}, kind, 0);
    file.writable = kind == FileKind::output;
    return file;
}

}  // namespace

GuestId Lifecycle::allocate_guest_id() { return tasks_.last_id = GuestId{value(tasks_.last_id) + 1}; }

// Under virtual timing all processes are one group.
uint64_t Lifecycle::make_scheduling_group(const Process& process) const {
    return options_.timing == Timing::real ? process.address_space->id : 0;
}

Process& Lifecycle::create_process(pid_t host, std::shared_ptr<AddressSpace> space) {
    const GuestId id = allocate_guest_id();
    const Slot slot = shared_.processes.allocate();
    ProcessState& state =
        shared_.processes[slot] = {.id = id, .parent = command_parent_pid, .address_space_id = space->id};
    std::unique_ptr<Process> new_process(
        new Process{id, host, slot, state, GuestMemory(host), std::move(space)});
    const auto& process = tasks_.processes[id] = std::move(new_process);
    process->start_time = shared_.now;
    // Whole huge pages would count as each process's own against a memory bound.
    constexpr uint64_t huge_page_threshold = 32;
    if (++tasks_.process_count == huge_page_threshold && !options_.session.memory_bytes)
        ptrace_.segment.use_huge_pages();
    return *process;
}

Thread& Lifecycle::create_thread(Process& process, GuestId id, Tracee tracee,
                                 std::shared_ptr<FdTableOwner> table) {
    const Slot slot = shared_.threads.allocate();
    ThreadState& state =
        shared_.threads[slot] = {.process = process.slot, .fd_table = table->get_slot(), .id = id};
    Thread& thread = *process.threads.emplace_back(
        new Thread{shared_, ptrace_, process, id, slot, state, tracee, std::move(table)});
    process.state.thread_count = static_cast<uint32_t>(process.threads.size());
    tasks_.threads[id] = &thread;
    scheduler_.add(thread);
    tasks_.thread_count++;
    return thread;
}

Process& Lifecycle::fork_process(Thread& creator, pid_t host, uint64_t flags) {
    Process& original = creator.process;
    Process& copy = create_process(
        host, (flags & CLONE_VM) != 0 ? original.address_space
                                      : std::make_shared<AddressSpace>(AddressSpace{
                                            ++tasks_.last_address_space_id, original.address_space->code,
                                            original.address_space->shared_objects}));
    copy.state.actions = original.state.actions;
    copy.state.task_limit = original.state.task_limit;
    copy.state.shared_access = original.state.shared_access;
    copy.state.writes_shared_memory = original.state.writes_shared_memory;
    const bool shares_memory = (flags & CLONE_VM) != 0 || original.state.writes_shared_memory;
    copy.state.scheduling_group =
        shares_memory ? original.state.scheduling_group : make_scheduling_group(copy);
    // Its written pages are no longer its own alone.
    if ((flags & CLONE_VM) == 0) original.address_space->baseline.fork.reset();
    copy.group = original.group;
    copy.session = original.session;
    copy.program = original.program;
    copy.name = original.name;
    copy.is_dumpable = original.is_dumpable;
    copy.exit_signal = (flags & CLONE_PARENT) != 0 ? original.exit_signal : static_cast<int>(flags & CSIGNAL);
    if ((flags & CLONE_VFORK) != 0) copy.vfork_parent = creator.id;
    set_parent(copy, (flags & CLONE_PARENT) != 0 ? original.parent : &original);
    return copy;
}

void Lifecycle::remove_thread(Thread& thread) {
    auto& siblings = thread.process.threads;
    scheduler_.remove(thread);
    tasks_.threads.erase(thread.id);
    shared_.threads.deallocate(thread.slot);
    thread.fd_table.reset();
    const auto position = std::ranges::find(siblings, &thread, &std::unique_ptr<Thread>::get);
    tasks_.ended_threads.push_back(std::move(*position));
    siblings.erase(position);
    thread.process.state.thread_count = static_cast<uint32_t>(siblings.size());
}

void Lifecycle::release_vfork_parent(Process& process) {
    if (Thread* parent = tasks_.find_thread(std::exchange(process.vfork_parent, GuestId::none)))
        scheduler_.wake(*parent);
}

void Lifecycle::kill_and_reap_tasks(Process& process) {
    Reaper& reaper = ptrace_.reaper;
    // Until we have waited for it, the id is still the guest's.
    if (Reaper::is_tracee(process.host_pid)) ::kill(process.host_pid, SIGKILL);
    for (const auto& thread : process.threads)
        if (thread->tracee.id() != process.host_pid) reaper.reap_killed(thread->tracee.id());
    reaper.reap_killed(process.host_pid);
}

Thread& Lifecycle::start_command(Tracee tracee) {
    Process& process = create_process(tracee.id(), std::make_shared<AddressSpace>());
    process.group = process.id;
    process.session = command_parent_pid;
    Thread& thread = create_thread(process, process.id, tracee, std::make_shared<FdTableOwner>(shared_));
    FileDescription& input = register_standard_stream(thread, STDIN_FILENO, FileKind::input);
    input.channels = channel::input;
    input.inputs = 1;
    input.source = Source::standard_input;
    register_standard_stream(thread, STDOUT_FILENO, FileKind::output);
    register_standard_stream(thread, STDERR_FILENO, FileKind::output);
    return thread;
}

Thread& Lifecycle::add_child(Thread& creator, pid_t task, uint64_t flags) {
    const bool is_thread = (flags & CLONE_THREAD) != 0;
    auto table = (flags & CLONE_FILES) != 0 ? creator.fd_table
                                            : std::make_shared<FdTableOwner>(shared_, creator.fd_table.get());
    Process& process = is_thread ? creator.process : fork_process(creator, task, flags);
    Thread& child = create_thread(process, is_thread ? allocate_guest_id() : process.id,
                                  {ptrace_.reaper, task}, std::move(table));
    child.registers = creator.registers;
    child.registers.rax = 0;
    child.state.mask = creator.state.mask;
    child.state.seccomp_filter = creator.state.seccomp_filter;
    child.state.affinity = creator.state.affinity;
    if ((flags & (CLONE_VM | CLONE_VFORK)) != CLONE_VM)
        child.state.alternate_stack = creator.state.alternate_stack;
    scheduler_.requeue(child);
    child.tracee.wait_for_stop();
    return child;
}

void Lifecycle::complete_exec(Thread& thread) {
    Process& process = thread.process;
    while (process.threads.size() > 1) {
        Thread& sibling = *process.threads[process.threads[0].get() == &thread ? 1 : 0];
        if (sibling.tracee.id() != process.host_pid) ptrace_.reaper.reap_killed(sibling.tracee.id());
        remove_thread(sibling);
    }
    tasks_.threads.erase(thread.id);
    tasks_.threads[process.id] = &thread;
    // Preemptions are planned by thread id.
    if (thread.id != process.id) thread.state.checkpoint_event = 0;
    thread.id = thread.state.id = process.id;

    if (thread.fd_table.use_count() > 1)
        thread.fd_table = std::make_shared<FdTableOwner>(shared_, thread.fd_table.get());
    thread.state.fd_table = thread.fd_table->get_slot();
    FdTable descriptors = thread.get_fd_table();
    descriptors.for_each([&](Fd fd, DescriptorEntry& entry) {
        if (entry.close_on_exec != 0) descriptors.close(fd);
    });

    for (SignalAction& action : process.state.actions)
        action = {.handler = action.handler == ignore_handler ? ignore_handler : default_handler};
    thread.state.alternate_stack = {};
    thread.state.robust_list = thread.state.tid_to_clear = 0;
    process.posix_timers.clear();
    process.address_space = std::make_shared<AddressSpace>(AddressSpace{++tasks_.last_address_space_id});
    process.state.address_space_id = process.address_space->id;
    process.state.shared_access = SharedAccess::none;
    process.state.writes_shared_memory = false;
    process.state.scheduling_group = make_scheduling_group(process);
    process.memory = GuestMemory(process.host_pid);
    process.program = shared_.exec.program_path.view();
    const std::string_view exec_name = shared_.exec.name.view();
    process.name = exec_name.substr(exec_name.rfind('/') + 1, 15);
    process.has_execed = process.is_dumpable = true;
    process.exit_signal = SIGCHLD;
    release_vfork_parent(process);
}

void Lifecycle::exit_thread(Thread& thread, int status) {
    Process& process = thread.process;
    if (process.threads.size() == 1) return exit_process(thread, status);
    events_.emit(thread, SYS_exit, {static_cast<uint64_t>(WEXITSTATUS(status))}, 0);
    release_futexes(thread);
    // A thread group leader is left stopped, which keeps the process's memory and /proc entries accessible.
    if (thread.tracee.id() != process.host_pid) {
        thread.start_injected_syscall(SYS_exit, {});
        ptrace_.reaper.reap_killed(thread.tracee.id());
    }
    std::erase_if(process.posix_timers,
                  [&](const auto& entry) { return entry.second.timer.uses_clock(&thread.state.cpu_time); });
    remove_thread(thread);
}

void Lifecycle::exit_process(Thread& thread, int status) {
    Process& process = thread.process;
    events_.emit(thread, call_exited, {static_cast<uint64_t>(status)}, 0);
    measure_cpu_usage(shared_, process);
    measure_peak_memory(thread);
    if (process.state.shared_access == SharedAccess::write || process.address_space.use_count() > 1)
        for (const auto& each : process.threads) release_futexes(*each);
    kill_and_reap_tasks(process);
    while (!process.threads.empty()) remove_thread(*process.threads.back());

    const std::set<GuestId> affected_groups = get_groups_orphaned_by_exit(process);
    process.exit_status = status;
    process.total_usage = process.state.usage;
    process.total_usage.add_child(process.state.children_usage);
    process.interval_timers.clear();
    process.posix_timers.clear();
    process.address_space.reset();
    process.memory = GuestMemory(0);
    shared_.processes.deallocate(process.slot);
    if (process.id == command_pid) {
        tasks_.command_status = status;
        tasks_.descendant_deadline = shared_.now + descendant_grace_period;
    }
    release_vfork_parent(process);
    on_process_exit_(process);
    signals_.reparent_children(process);
    for (const GuestId group : affected_groups) signals_.hang_up_if_orphaned(group);
    signals_.notify_parent(process, status);
}

void Lifecycle::handle_tracee_death(const TraceeDied& death) {
    Thread* thread = tasks_.find_host_thread(death.task);
    if (thread == nullptr) return;
    const uint64_t cpu_limit = options_.session.limits.cpu;
    // real_cpu_time was sampled slightly earlier, hence the 10% margin.
    if (cpu_limit != 0 && thread->process.real_cpu_time * 1.1 >= std::chrono::seconds(cpu_limit)) {
        result_.exit_reason = ExitReason::cpu_limit;
        result_.message =
            fmt::format("{} was killed at the limit of {} s of CPU time", thread->process.program, cpu_limit);
    } else {
        result_.schedule.external_events.push_back({result_.time_slice_count, ExternalEvent::Kind::signal,
                                                    static_cast<uint32_t>(thread->process.id), SIGKILL});
    }
    apply_handoffs(shared_, scheduler_);
    shared_.time_slice.thread = thread->slot;
    shared_.exec.in_progress = false;
    events_.drain(*thread);
    get_event_details(shared_) = {.source = Source::external_signal};
    exit_process(*thread, death.status);
}

void Lifecycle::kill_all() {
    for (const auto& [id, process] : tasks_.processes) {
        if (process->exit_status) continue;
        kill_and_reap_tasks(*process);
        process->address_space->baseline.fork.reset();
    }
}

}  // namespace reprise
