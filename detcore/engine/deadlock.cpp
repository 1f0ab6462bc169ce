#include "detcore/engine/deadlock.hpp"

#include "base/text.hpp"
#include "detcore/abi/event_commit.hpp"

namespace reprise {
namespace {

// A shell's `wait` is a sigsuspend for SIGCHLD.
bool awaits_child_signal(const Thread& thread) {
    Process& process = thread.process;
    const bool would_wake = (thread.current_wait.signals & to_signal_set(SIGCHLD)) != 0 ||
                            ((thread.state.mask & to_signal_set(SIGCHLD)) == 0 &&
                             get_disposition(process.state, SIGCHLD) == Disposition::handle);
    return would_wake && !process.children.empty();
}

// glibc keeps the owner's id in a mutex, after the lock word and the recursion count.
std::string describe_futex(const TaskTable& tasks, Thread& thread) {
    const GuestAddress word{thread.registers.rdi};
    std::array<GuestId, 3> mutex{};
    thread.process.memory.read_some(word, std::as_writable_bytes(std::span(mutex)));
    const Thread* owner = tasks.find_thread(mutex[2]);
    if (owner != nullptr && value(mutex[0]) == 2)
        return fmt::format("for the mutex at {:#x}, which thread {} holds", value(word), value(owner->id));
    if (const Thread* joined = tasks.find_thread(mutex[0]);
        joined != nullptr && joined->state.tid_to_clear == value(word))
        return fmt::format("for thread {} to end", value(joined->id));
    return fmt::format("on the futex at {:#x}", value(word));
}

std::string describe_wait(const TaskTable& tasks, Thread& thread) {
    if (thread.status == Thread::Status::suspended) return "to be continued";
    if (thread.current_wait.reason == WaitReason::futex) return describe_futex(tasks, thread);
    const auto call = static_cast<uint16_t>(thread.registers.orig_rax);
    Event event{.call = call, .args = mask_unused_args(call, thread.get_syscall_args(), 0)};
    if (call < syscall_limit && syscall_arg_kinds[call][0] == ArgKind::fd)
        if (const FileDescription* file = thread.get_fd_table().find(Fd{static_cast<int>(event.args[0])}))
            event.path = get_path(thread.shared, *file);
    const std::string_view what = thread.current_wait.reason == WaitReason::lock    ? "for a file lock "
                                  : thread.current_wait.reason == WaitReason::child ? "for a child "
                                                                                    : "";
    return fmt::format("{}in {}", what, escape_line(format_syscall(event)));
}

}  // namespace

bool is_waiting_for_external_signal(const TaskTable& tasks) {
    return std::ranges::any_of(tasks.threads, [](const auto& entry) {
        const Thread& thread = *entry.second;
        const WaitReason what = thread.current_wait.reason;
        return thread.process.stopped || what == WaitReason::time ||
               (what == WaitReason::signal && !awaits_child_signal(thread));
    });
}

std::string describe_deadlock(const TaskTable& tasks, const Unwinder* unwinder) {
    constexpr size_t max_stacks = 8;
    constexpr size_t max_reported_threads = 64;
    std::string text = "deadlock: all threads are blocked";
    size_t thread_count = 0;
    for (const auto& [id, process] : tasks.processes) {
        for (const auto& thread : process->threads) {
            if (++thread_count > max_reported_threads)
                return fmt::format("{}\n  and {} more", text, tasks.threads.size() - max_reported_threads);
            text += fmt::format("\n  thread {} of `{}` waits {}", value(thread->id),
                                shell_join(process->read_command_line()), describe_wait(tasks, *thread));
            if (unwinder == nullptr || thread_count > max_stacks) continue;
            if (const Stack stack = unwinder->get_stack(*thread); !stack.empty())
                text += "\n    " + format_stack_line(stack);
        }
    }
    return text;
}

}  // namespace reprise
