// Waiting for descriptors until a point in real time.
#pragma once

#include <poll.h>

#include <algorithm>
#include <chrono>
#include <optional>
#include <span>

#include "base/error.hpp"

namespace reprise {

class Deadline {
public:
    // Never passes if the timeout is empty.
    explicit Deadline(std::optional<std::chrono::nanoseconds> timeout)
        : end_(Clock::now() + std::min(timeout.value_or(century), century)) {}

    bool has_expired() const { return Clock::now() >= end_; }

    // Polls at least once. Returns false on timeout.
    bool poll(std::span<pollfd> fds) const {
        for (;;) {
            const int64_t left = std::max<int64_t>(std::chrono::nanoseconds(end_ - Clock::now()).count(), 0);
            const timespec timeout{left / std::nano::den, left % std::nano::den};
            const int ready = ::ppoll(fds.data(), fds.size(), &timeout, nullptr);
            if (ready >= 0) return ready > 0;
            if (errno != EINTR) fail_errno("cannot wait for the command");
        }
    }

    bool poll(int fd, short events) const {
        pollfd watched{fd, events, 0};
        return poll({&watched, 1});
    }

private:
    using Clock = std::chrono::steady_clock;
    static constexpr std::chrono::nanoseconds century = std::chrono::years(100);

    Clock::time_point end_;
};

}  // namespace reprise
