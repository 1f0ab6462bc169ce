// Timers on the virtual clock, and on the CPU clocks that follow it.
#pragma once

#include <functional>
#include <map>
#include <vector>

#include "detcore/abi/types.hpp"

namespace reprise {

class Timers;

// Times are nanoseconds on the timer's own clock.
class Timer {
public:
    Timer() = default;
    Timer(const Timer&) = delete;
    Timer& operator=(const Timer&) = delete;
    ~Timer() { disarm(); }

    // A null `cpu_clock` selects virtual time. `on_expiry` receives the number of elapsed periods.
    void init(Timers& timers, const int64_t* cpu_clock, std::function<void(int64_t)> on_expiry);

    bool uses_clock(const int64_t* cpu_clock) const { return cpu_clock_ == cpu_clock; }
    int64_t now() const;
    void arm(int64_t due, int64_t interval);
    void disarm();

    int64_t get_remaining_time() const;  // zero if it is not armed
    int64_t get_interval() const { return interval_; }

private:
    friend class Timers;
    void expire();

    Timers* timers_ = nullptr;
    const int64_t* cpu_clock_ = nullptr;
    std::function<void(int64_t)> on_expiry_;
    bool armed_ = false;
    int64_t interval_ = 0;
    std::multimap<int64_t, Timer*>::iterator entry_;
};

class Timers {
public:
    explicit Timers(const VirtualTime& now) : now_(now) {}

    // The next expiry if no thread runs meanwhile, and the earliest possible one if a thread does.
    VirtualTime get_next_idle_expiry() const;
    VirtualTime get_next_running_expiry() const;

    bool has_cpu_timers() const { return !on_cpu_time_.empty(); }

    void fire_due();

private:
    friend class Timer;

    const VirtualTime& now_;
    std::multimap<int64_t, Timer*> on_virtual_time_;
    std::multimap<int64_t, Timer*> on_cpu_time_;  // of different clocks, so their order means nothing
};

}  // namespace reprise
