// Emulated signal dispositions and masks. The kernel's masks stay empty and its actions default.
#pragma once

#include "detcore/abi/shared_state.hpp"

namespace reprise {

constexpr uint64_t default_handler = 0;
constexpr uint64_t ignore_handler = 1;
constexpr int auto_disarm = INT32_MIN;  // SS_AUTODISARM

constexpr SignalSet unblockable_signals = to_signal_set(SIGKILL) | to_signal_set(SIGSTOP);
constexpr SignalSet stop_signals =
    to_signal_set(SIGSTOP) | to_signal_set(SIGTSTP) | to_signal_set(SIGTTIN) | to_signal_set(SIGTTOU);
constexpr SignalSet default_ignored_signals =
    to_signal_set(SIGCHLD) | to_signal_set(SIGCONT) | to_signal_set(SIGURG) | to_signal_set(SIGWINCH);

constexpr bool is_signal(int number) { return number >= 1 && number <= signal_count; }

inline SignalAction& get_signal_action(ProcessState& process, int signal) {
    return process.actions[static_cast<size_t>(signal - 1) % signal_count];
}

enum class Disposition : uint8_t { ignore, stop, terminate, handle };

inline Disposition get_disposition(ProcessState& process, int signal) {
    const bool is_fixed = (to_signal_set(signal) & unblockable_signals) != 0;
    const uint64_t handler = is_fixed ? default_handler : get_signal_action(process, signal).handler;
    if (handler == ignore_handler) return Disposition::ignore;
    if (handler != default_handler) return Disposition::handle;
    if ((to_signal_set(signal) & default_ignored_signals) != 0) return Disposition::ignore;
    return (to_signal_set(signal) & stop_signals) != 0 ? Disposition::stop : Disposition::terminate;
}

inline SignalSet get_deliverable_signals(SharedState& shared, const ThreadState& thread) {
    return (thread.pending | shared.processes[thread.process].pending) & (~thread.mask | unblockable_signals);
}

inline bool is_on_alternate_stack(const ThreadState& thread, uint64_t rsp) {
    const stack_t& stack = thread.alternate_stack;
    const uint64_t depth = rsp - reinterpret_cast<uint64_t>(stack.ss_sp);
    return (stack.ss_flags & auto_disarm) == 0 && depth > 0 && depth <= stack.ss_size;
}

// As sigaltstack reports it.
inline stack_t get_alternate_stack(const ThreadState& thread, uint64_t rsp) {
    stack_t stack{};
    stack.ss_sp = thread.alternate_stack.ss_sp;
    stack.ss_size = thread.alternate_stack.ss_size;
    stack.ss_flags = (thread.alternate_stack.ss_flags & auto_disarm) | (stack.ss_size == 0 ? SS_DISABLE : 0) |
                     (is_on_alternate_stack(thread, rsp) ? SS_ONSTACK : 0);
    return stack;
}

// Sets `mask` for the duration of the current syscall.
inline void set_temporary_mask(ThreadState& thread, SignalSet mask) {
    if (!thread.has_saved_mask) thread.saved_mask = thread.mask;
    thread.has_saved_mask = true;
    thread.mask = mask & ~unblockable_signals;
}

inline void restore_mask(ThreadState& thread) {
    if (std::exchange(thread.has_saved_mask, false)) thread.mask = thread.saved_mask;
}

}  // namespace reprise
