// The owner's handle on a supervisor process.
#pragma once

#include <array>
#include <functional>
#include <optional>

#include "base/unique_fd.hpp"
#include "sandbox/supervisor_process.hpp"

namespace reprise {

class Supervisor {
public:
    Supervisor() = default;
    Supervisor(const Supervisor&) = delete;
    Supervisor& operator=(const Supervisor&) = delete;
    ~Supervisor() { close(); }

    // Returns after the command's exec, or throws. `streams` become its descriptors 0, 1 and 2.
    void start(Launch& launch, std::array<UniqueFd, 3> streams, const std::function<void(pid_t)>& on_fork);

    pid_t get_pid() const { return pid_; }
    pid_t get_command_pid() const { return command_pid_; }

    // Readable when there is something to receive; -1 once nothing more will come.
    int get_fd() const { return is_running() ? control_socket_.get() : -1; }

    // Updates the next three getters without blocking.
    void receive_reports();

    std::optional<int> get_command_status() const { return status_; }
    bool is_running() const { return state_ == State::running; }
    bool is_lost() const { return state_ == State::lost; }

    // Tells it to kill the tree. Async-signal-safe.
    void request_shutdown() const;

    // Requests shutdown and waits for the supervisor to exit. It counts as lost if the tree cannot be killed.
    void close() noexcept;

private:
    enum class State : uint8_t { not_started, running, finished, lost };

    std::optional<SupervisorReport> read_report(int flags);

    UniqueFd control_socket_;
    State state_ = State::not_started;
    bool reaped_ = false;
    pid_t pid_ = 0;
    pid_t command_pid_ = 0;
    std::optional<int> status_;
};

}  // namespace reprise
