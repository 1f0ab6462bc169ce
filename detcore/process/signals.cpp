#include "detcore/process/signals.hpp"

#include <bit>

#include "detcore/process/signal_fd.hpp"

namespace reprise {
namespace {

constexpr int first_realtime_signal = 32;
constexpr size_t max_queued_signals = 16384;

// No user has this id, so it marks an external signal.
constexpr uid_t external_uid = ~uid_t{0};

bool enqueue(SignalQueue& queue, SignalSet& pending, const siginfo_t& info) {
    const int signal = info.si_signo;
    if ((pending & to_signal_set(signal)) == 0) {
        std::erase_if(queue, [&](const siginfo_t& discarded) { return discarded.si_signo == signal; });
    } else if (signal < first_realtime_signal) {
        return true;
    }
    if (queue.size() >= max_queued_signals && signal >= first_realtime_signal) return false;
    queue.push_back(info);
    pending |= to_signal_set(signal);
    return true;
}

std::optional<siginfo_t> dequeue(SignalQueue& queue, SignalSet& pending, SignalSet set) {
    set &= pending;
    if (set == 0) return std::nullopt;
    const int signal = std::countr_zero((set & fault_signals) != 0 ? set & fault_signals : set) + 1;
    const auto matches_signal = [signal](const siginfo_t& info) { return info.si_signo == signal; };
    const auto first = std::ranges::find_if(queue, matches_signal);
    const siginfo_t info = first != queue.end() ? *first : make_siginfo(signal, SI_KERNEL);
    if (first != queue.end()) queue.erase(first);
    if (std::ranges::none_of(queue, matches_signal)) pending &= ~to_signal_set(signal);
    return info;
}

void discard_pending_signals(Process& process, SignalSet set) {
    process.state.pending &= ~set;
    for (const auto& thread : process.threads) thread->state.pending &= ~set;
}

bool is_blocked(const Thread& thread, int signal) {
    return (thread.state.mask & ~unblockable_signals & to_signal_set(signal)) != 0;
}

}  // namespace

// Applies the side effects of sending `signal`. Returns false if it need not be queued.
bool Signals::prepare_signal(Process& process, int signal, SignalSet mask) {
    if ((to_signal_set(signal) & stop_signals) != 0) discard_pending_signals(process, to_signal_set(SIGCONT));
    if (signal == SIGCONT) {
        discard_pending_signals(process, stop_signals);
        continue_process(process);
    }
    return (mask & to_signal_set(signal)) != 0 ||
           get_disposition(process.state, signal) != Disposition::ignore;
}

// Whichever thread runs next finds SIGKILL, so none takes another step.
void Signals::mark_for_kill(Process& process, int signal) {
    if (process.fatal_signal == 0) process.fatal_signal = signal;
    for (const auto& thread : process.threads) thread->state.pending |= to_signal_set(SIGKILL);
    scheduler_.wake(*process.threads.front());
    scheduler_.unsuspend(*process.threads.front());
}

void Signals::wake_signal_waiters(Process& process) {
    for (const auto& thread : process.threads)
        if (thread->current_wait.reason == WaitReason::signal) scheduler_.wake(*thread);
    for (const SignalFd* listener : signal_fds) shared_.time_slice.activity |= listener->get_channels();
}

siginfo_t make_siginfo(int signal, int code) {
    siginfo_t info;
    std::memset(&info, 0, sizeof info);
    info.si_signo = signal;
    info.si_code = code;
    return info;
}

siginfo_t Signals::make_info(int signal, int code, const Process& sender) const {
    siginfo_t info = make_siginfo(signal, code);
    info.si_pid = value(sender.id);
    info.si_uid = user_;
    return info;
}

siginfo_t make_external_siginfo(int signal) {
    siginfo_t info = make_siginfo(signal, SI_USER);
    info.si_uid = external_uid;
    return info;
}

bool is_external_signal(const siginfo_t& info) {
    return info.si_code == SI_USER && info.si_uid == external_uid;
}

bool Signals::send(Thread& thread, const siginfo_t& info) {
    Process& process = thread.process;
    const int signal = info.si_signo;
    if (!prepare_signal(process, signal, thread.state.mask)) return true;
    if (!enqueue(thread.signals, thread.state.pending, info)) return false;
    if (is_blocked(thread, signal)) {
        wake_signal_waiters(process);
    } else if (get_disposition(process.state, signal) == Disposition::terminate &&
               (!process.stopped || signal == SIGKILL)) {
        mark_for_kill(process, signal);
    } else {
        scheduler_.wake(thread);
    }
    return true;
}

// Like Linux, it prefers the oldest thread. Programs count on that to interrupt their main loop.
bool Signals::send(Process& process, const siginfo_t& info) {
    if (process.threads.empty()) return true;
    for (const auto& thread : process.threads) {
        const bool is_listening = thread->status == Thread::Status::waiting &&
                                  thread->current_wait.reason == WaitReason::signal &&
                                  (thread->current_wait.signals & to_signal_set(info.si_signo)) != 0;
        if (is_listening || !is_blocked(*thread, info.si_signo)) return send(*thread, info);
    }
    prepare_signal(process, info.si_signo, 0);
    wake_signal_waiters(process);
    return enqueue(process.signals, process.state.pending, info);
}

void Signals::force(Thread& thread, const siginfo_t& info) {
    SignalAction& action = get_signal_action(thread.process.state, info.si_signo);
    if (is_blocked(thread, info.si_signo) || action.handler == ignore_handler)
        action.handler = default_handler;
    thread.state.mask &= ~to_signal_set(info.si_signo);
    send(thread, info);
}

std::optional<siginfo_t> dequeue_signal(Thread& thread, SignalSet set) {
    const std::optional<siginfo_t> thread_signal = dequeue(thread.signals, thread.state.pending, set);
    return thread_signal ? thread_signal : dequeue(thread.process.signals, thread.process.state.pending, set);
}

}  // namespace reprise
