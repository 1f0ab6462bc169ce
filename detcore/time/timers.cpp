#include "detcore/time/timers.hpp"

#include <algorithm>

namespace reprise {

void Timer::init(Timers& timers, const int64_t* cpu_clock, std::function<void(int64_t)> on_expiry) {
    timers_ = &timers;
    cpu_clock_ = cpu_clock;
    on_expiry_ = std::move(on_expiry);
}

int64_t Timer::now() const { return cpu_clock_ != nullptr ? *cpu_clock_ : value(timers_->now_); }

void Timer::arm(int64_t due, int64_t interval) {
    disarm();
    entry_ = (cpu_clock_ != nullptr ? timers_->on_cpu_time_ : timers_->on_virtual_time_).emplace(due, this);
    interval_ = interval;
    armed_ = true;
}

void Timer::disarm() {
    if (armed_) (cpu_clock_ != nullptr ? timers_->on_cpu_time_ : timers_->on_virtual_time_).erase(entry_);
    armed_ = false;
    interval_ = 0;
}

int64_t Timer::get_remaining_time() const { return armed_ ? std::max(entry_->first - now(), int64_t{1}) : 0; }

void Timer::expire() {
    const int64_t overdue = now() - entry_->first;
    const int64_t periods = interval_ > 0 ? 1 + overdue / interval_ : 1;
    if (interval_ > 0) {
        arm(value(VirtualTime{now() - overdue % interval_} + interval_), interval_);
    } else {
        disarm();
    }
    on_expiry_(periods);
}

VirtualTime Timers::get_next_idle_expiry() const {
    return on_virtual_time_.empty() ? VirtualTime::never : VirtualTime{on_virtual_time_.begin()->first};
}

VirtualTime Timers::get_next_running_expiry() const {
    VirtualTime next = get_next_idle_expiry();
    for (const auto& [due, timer] : on_cpu_time_) next = std::min(next, now_ + timer->get_remaining_time());
    return next;
}

void Timers::fire_due() {
    while (get_next_idle_expiry() <= now_ && get_next_idle_expiry() != VirtualTime::never)
        on_virtual_time_.begin()->second->expire();
    std::vector<Timer*> due;
    for (const auto& [time, timer] : on_cpu_time_)
        if (time <= timer->now()) due.push_back(timer);
    for (Timer* timer : due) timer->expire();
}

}  // namespace reprise
