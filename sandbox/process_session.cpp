#include "sandbox/process_session.hpp"

#include <sys/eventfd.h>

#include <atomic>
#include <csignal>
#include <mutex>

#include "sandbox/memory_watch.hpp"
#include "sandbox/pipes.hpp"
#include "sandbox/process_tree.hpp"
#include "sandbox/supervisor.hpp"

namespace reprise {
namespace {

constexpr std::chrono::milliseconds grace_after_sigterm{500};

// Lets another thread, or a signal handler, end a poll.
class WakeupEvent {
public:
    WakeupEvent() : fd_(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
        if (!fd_) fail_errno("cannot create an eventfd");
    }

    int fd() const { return fd_.get(); }
    void notify() const { ::eventfd_write(fd(), 1); }
    void reset() const {
        eventfd_t count = 0;
        ::eventfd_read(fd(), &count);
    }

private:
    UniqueFd fd_;
};

}  // namespace

struct ProcessSession::Impl {
    explicit Impl(std::optional<uint64_t> bound) : output_bound(bound), output(bound) {}

    void set_fault(SessionFault kind, const std::string& message) {
        const std::lock_guard lock(fault_mutex);
        if (fault != SessionFault::none) return;
        fault_message = message;
        fault = kind;
        supervisor.request_shutdown();
    }

    void poll_supervisor() {
        supervisor.receive_reports();
        if (supervisor.is_lost())
            set_fault(
                SessionFault::supervision,
                "the supervisor process was killed or cannot kill the command, so processes may remain");
    }

    // Polls once and reads what is ready. Returns false on timeout or if `wakeup` was notified.
    bool poll_once(const Deadline& deadline, const WakeupEvent* wakeup = nullptr) {
        std::array<pollfd, 4> fds{{{output.out_fd(), POLLIN, 0},
                                   {output.err_fd(), POLLIN, 0},
                                   {supervisor.get_fd(), POLLIN, 0},
                                   {wakeup != nullptr ? wakeup->fd() : -1, POLLIN, 0}}};
        if (!deadline.poll(fds)) return false;
        const auto& [out, err, reports, wakeup_poll] = fds;
        // Stdout may have filled since poll looked at it, and before stderr did.
        if (out.revents != 0 || err.revents != 0) output.read_out();
        if (err.revents != 0) output.read_err();
        if (output.is_limit_exceeded())
            set_fault(SessionFault::output_bound,
                      fmt::format("the command wrote more than the output limit of {} bytes",
                                  output_bound.value_or(0)));
        if (reports.revents != 0) poll_supervisor();
        if (wakeup == nullptr || wakeup_poll.revents == 0) return !deadline.has_expired();
        wakeup->reset();
        return false;
    }

    std::optional<uint64_t> output_bound;
    InputPipe input;
    OutputPipes output;
    WakeupEvent interruptions;
    Supervisor supervisor;

    std::mutex fault_mutex;
    std::atomic<SessionFault> fault = SessionFault::none;
    std::string fault_message;  // fixed once `fault` is set

    std::jthread memory_watch;
};

ProcessSession::ProcessSession(const SessionOptions& options)
    : impl_(std::make_unique<Impl>(options.output_bytes)) {
    Launch launch(options);
    auto [out, err] = impl_->output.open();
    impl_->supervisor.start(launch, {impl_->input.open(), std::move(out), std::move(err)}, options.on_fork);
    if (options.memory_bytes)
        impl_->memory_watch = watch_memory(keeper_pid(), *options.memory_bytes, options.memory_reader,
                                           std::bind_front(&Impl::set_fault, impl_.get()));
}

ProcessSession::~ProcessSession() = default;

pid_t ProcessSession::pid() const { return impl_->supervisor.get_command_pid(); }

pid_t ProcessSession::keeper_pid() const { return impl_->supervisor.get_pid(); }

bool ProcessSession::alive() {
    const bool ended = status().has_value();
    if (fault() == SessionFault::supervision) fail("supervision failed: {}", fault_message());
    return !ended && impl_->supervisor.is_running();
}

std::optional<int> ProcessSession::status() {
    impl_->poll_supervisor();
    return impl_->supervisor.get_command_status();
}

SessionFault ProcessSession::fault() const { return impl_->fault; }

std::string ProcessSession::fault_message() const {
    return fault() == SessionFault::none ? "" : impl_->fault_message;
}

void ProcessSession::write(std::string_view bytes, Timeout timeout) {
    impl_->input.write(bytes, Deadline(timeout));
}

void ProcessSession::close_write() { impl_->input.close(); }

int ProcessSession::input_fd() const { return impl_->input.fd(); }

SessionOutput ProcessSession::read(Timeout timeout) {
    const Deadline deadline(timeout);
    while (!impl_->output.has_pending_output() && impl_->poll_once(deadline, &impl_->interruptions)) {
    }
    return impl_->output.take_output();
}

bool ProcessSession::has_unread_output() const { return impl_->output.has_bytes_in_pipes(); }

void ProcessSession::interrupt() { impl_->interruptions.notify(); }

std::optional<int> ProcessSession::wait(Timeout timeout, const std::stop_token& cancellation,
                                        bool terminate_on_expiry) {
    const Deadline deadline(timeout);
    const WakeupEvent cancelled;
    const std::stop_callback on_cancel(cancellation, [&] { cancelled.notify(); });
    while (alive() && impl_->poll_once(deadline, &cancelled)) {
    }
    if (alive()) {
        if (terminate_on_expiry) terminate();
        return std::nullopt;
    }
    // Detects the fault if the command's final output exceeded the bound.
    impl_->poll_once(Deadline(std::chrono::seconds(0)));
    return status();
}

void ProcessSession::terminate() {
    impl_->poll_supervisor();
    if (impl_->supervisor.is_running()) {
        for (const pid_t process : list_descendants(keeper_pid())) {
            ::kill(process, SIGTERM);
            ::kill(process, SIGCONT);  // a stopped process would not act on it
        }
    }
    const Deadline deadline(grace_after_sigterm);
    while (impl_->supervisor.is_running() && impl_->poll_once(deadline)) {
    }
    kill_tree_and_wait();
}

void ProcessSession::kill() { impl_->supervisor.request_shutdown(); }

void ProcessSession::kill_tree_and_wait() {
    impl_->memory_watch = {};
    impl_->supervisor.close();
    impl_->poll_supervisor();
}

void ProcessSession::close() {
    kill_tree_and_wait();
    impl_->input.close();
    impl_->output.close();
}

}  // namespace reprise
