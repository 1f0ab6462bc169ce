#include "tracer/ticker.hpp"

#include <unistd.h>

#include "base/error.hpp"

namespace reprise {
namespace {

thread_local volatile sig_atomic_t ticked = 0;
thread_local std::atomic<const std::atomic<uint32_t>*> sampled_lock;
thread_local std::atomic<uint64_t> sample_count;
thread_local std::atomic<uint64_t> held_sample_count;

void handle_tick(int /*signal*/) {
    ticked = 1;
    if (const std::atomic<uint32_t>* lock = sampled_lock) {
        sample_count++;
        if (*lock != 0) held_sample_count++;
    }
}

void mask_tick(int operation, sigset_t* previous_mask) {
    sigset_t tick{};
    ::sigaddset(&tick, SIGRTMIN);
    ::pthread_sigmask(operation, &tick, previous_mask);
}

}  // namespace

Ticker::Ticker(std::chrono::milliseconds period) {
    struct sigaction interrupt{};
    interrupt.sa_handler = handle_tick;
    sample_count = held_sample_count = 0;
    ::sigaction(SIGRTMIN, &interrupt, nullptr);
    mask_tick(SIG_UNBLOCK, nullptr);

    sigevent to_this_thread{.sigev_signo = SIGRTMIN, .sigev_notify = SIGEV_THREAD_ID};
    to_this_thread._sigev_un._tid = ::gettid();
    if (::timer_create(CLOCK_MONOTONIC, &to_this_thread, &timer_) != 0) fail_errno("cannot create a timer");
    set_period(period);
}

void Ticker::set_period(std::chrono::milliseconds period) {
    const timespec interval{0, std::chrono::nanoseconds(period).count()};
    const itimerspec setting{interval, interval};
    ::timer_settime(timer_, 0, &setting, nullptr);
}

Ticker::~Ticker() {
    sampled_lock = nullptr;
    ::timer_delete(timer_);
}

void Ticker::sample_lock(const std::atomic<uint32_t>* lock) { sampled_lock = lock; }

unsigned Ticker::get_lock_held_percent() {
    return sample_count == 0 ? 0 : static_cast<unsigned>(100 * held_sample_count / sample_count);
}

Ticker::Pause::Pause() { mask_tick(SIG_BLOCK, &saved_mask_); }
Ticker::Pause::~Pause() { ::pthread_sigmask(SIG_SETMASK, &saved_mask_, nullptr); }

bool Ticker::take_tick() {
    if (ticked == 0) return false;
    ticked = 0;
    return true;
}

}  // namespace reprise
