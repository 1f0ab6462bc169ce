#include "detcore/run.hpp"

#include <thread>

#include "detcore/abi/stub_rlimits.hpp"
#include "detcore/engine/engine.hpp"
#include "detcore/engine/filter_policy.hpp"
#include "detcore/external/caught_signals.hpp"
#include "tracer/seccomp_filter.hpp"

namespace reprise {
namespace {

// The thread that traces. When it ends, the kernel kills whatever it still traces.
class TracerThread {
public:
    TracerThread(Engine& engine, SessionLink& link)
        : link_(link), thread_([this, &engine] { trace(engine); }) {}
    TracerThread(const TracerThread&) = delete;
    TracerThread& operator=(const TracerThread&) = delete;
    ~TracerThread() { stop(); }

    // Returns once the process is traced, or else has been killed.
    void attach_command(pid_t command) {
        pid_published_ = true;
        link_.forked.set_value(command);
        try {
            link_.seized.get_future().get();
        } catch (...) {
            ::kill(command, SIGKILL);
        }
    }

    void publish_session(ProcessSession* session) {
        session_published_ = true;
        link_.started.set_value(session);
    }

    // Waits for it, and throws what it threw.
    void join() {
        thread_.join();
        if (failure_) std::rethrow_exception(failure_);
    }

    void stop() {
        link_.stop_requested = true;
        if (!std::exchange(pid_published_, true)) link_.forked.set_value(0);
        if (!session_published_) publish_session(nullptr);
        if (thread_.joinable()) thread_.join();
    }

private:
    void trace(Engine& engine) {
        try {
            engine.run_tracer_loop();
        } catch (...) {
            failure_ = std::current_exception();
            if (!engine.has_seized_command()) link_.seized.set_exception(failure_);
        }
    }

    SessionLink& link_;
    bool pid_published_ = false;
    bool session_published_ = false;
    std::exception_ptr failure_;
    std::thread thread_;
};

SessionOptions make_session_options(const RunOptions& run_options, Engine& engine,
                                    const SeccompFilter& filter, TracerThread& tracer) {
    SessionOptions options = run_options.session;
    options.limits.nproc = 0;
    if (options.limits.nofile != 0) options.limits.nofile += engine.get_settings().spare_descriptors;
    options.tracer_mebibytes = get_stub_allowance_mebibytes(engine.get_segment().size());
    options.descriptors = engine.get_passed_descriptors().get_mappings();
    options.on_fork = [&tracer](pid_t command) { tracer.attach_command(command); };
    options.before_exec = [&engine, &filter] {
        for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) ::fcntl(fd, F_SETFL, O_NONBLOCK);
        return engine.get_segment().attach_here() && filter.install() ? 0 : errno;
    };
    return options;
}

// False if the reader has closed the stream.
bool forward_to_observers(std::span<RunObserver* const> observers, Stream stream, std::string_view bytes) {
    bool is_read = true;
    for (RunObserver* observer : observers)
        if (!bytes.empty()) is_read &= observer->on_output(stream, bytes);
    return is_read;
}

// True if no reader closed its stream before EOF.
bool pump_output(ProcessSession& session, SessionLink& link, std::span<RunObserver* const> observers) {
    for (;;) {
        const SessionOutput output = session.read();
        const bool out_is_read = forward_to_observers(observers, Stream::out, output.out);
        if (!forward_to_observers(observers, Stream::err, output.err) || !out_is_read) {
            link.stop_requested = true;
            return false;
        }
        if (output.eof) return true;
    }
}

void apply_fault(const ProcessSession& session, RunResult& result) {
    if (session.fault() == SessionFault::none) return;
    if (session.fault() == SessionFault::supervision) throw Error(session.fault_message());
    result.exit_reason =
        session.fault() == SessionFault::output_bound ? ExitReason::output_bound : ExitReason::memory_bound;
    result.message = session.fault_message();
}

}  // namespace

Epoch get_default_epoch() {
    return std::chrono::ceil<std::chrono::milliseconds>(std::chrono::system_clock::now());
}

RunResult run(const RunOptions& options, StandardInput& input, std::span<RunObserver* const> observers) {
    // A debugged run is stopped most of the time, and forwarding a signal would make it diverge.
    std::optional<CaughtSignals> caught_signals;
    if (options.debugger == nullptr) caught_signals.emplace();
    SessionLink link;
    Engine engine(options, link, input, observers);
    const SeccompFilter filter = make_seccomp_filter(options.corrections, engine.get_segment());
    std::optional<ProcessSession> session;
    TracerThread tracer(engine, link);
    try {
        session.emplace(make_session_options(options, engine, filter, tracer));
    } catch (const StartError& error) {
        tracer.publish_session(nullptr);
        tracer.join();
        engine.get_result().exit_reason =
            error.cause() == StartError::Cause::not_found ? ExitReason::not_found : ExitReason::not_runnable;
        engine.get_result().message = error.what();
        return std::move(engine.get_result());
    }
    engine.get_passed_descriptors().close_guest_ends();
    tracer.publish_session(&*session);
    const bool was_read = pump_output(*session, link, observers);
    tracer.join();
    session->close();
    engine.get_passed_descriptors().finish();

    RunResult& result = engine.get_result();
    if (!was_read) {
        result.exit_reason = ExitReason::interrupted;
        result.status = SIGPIPE;
    }
    apply_fault(*session, result);
    engine.dispose_tmpdir();
    return std::move(result);
}

}  // namespace reprise
