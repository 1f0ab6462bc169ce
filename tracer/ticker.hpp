// A periodic timer signal that interrupts the owning thread's waits, for the watchdog.
#pragma once

#include <atomic>
#include <chrono>
#include <csignal>
#include <ctime>

namespace reprise {

class Ticker {
public:
    explicit Ticker(std::chrono::milliseconds period);
    Ticker(const Ticker&) = delete;
    Ticker& operator=(const Ticker&) = delete;
    ~Ticker();

    void set_period(std::chrono::milliseconds period);

    // Whether it has ticked since the last call. Costs no system call.
    static bool take_tick();

    // Samples a lock at each tick from now on, or none if `lock` is null. A lock is held while it is not
    // zero.
    static void sample_lock(const std::atomic<uint32_t>* lock);
    static unsigned get_lock_held_percent();

    // Defers ticks while it lives, around file operations that a signal makes fail with EINTR. SA_RESTART is
    // no substitute: a tick must end the tracer's waits, and fallocate on tmpfs ignores the flag.
    class Pause {
    public:
        Pause();
        Pause(const Pause&) = delete;
        Pause& operator=(const Pause&) = delete;
        ~Pause();

    private:
        sigset_t saved_mask_{};
    };

private:
    timer_t timer_{};
};

}  // namespace reprise
