#include "cli/report/progress.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <condition_variable>
#include <csignal>
#include <cstdio>

namespace reprise {
namespace {

bool is_terminal_foreground() {
    const pid_t foreground = ::tcgetpgrp(STDERR_FILENO);
    return ::isatty(STDERR_FILENO) != 0 && (foreground <= 0 || foreground == ::getpgrp());
}

}  // namespace

ProgressLine::ProgressLine() : is_enabled_(is_terminal_foreground()) {
    if (is_enabled_)
        draw_thread_ = std::jthread([this](const std::stop_token& stop) { run_draw_loop(stop); });
}

void ProgressLine::set_stage(std::string stage) {
    const std::lock_guard lock(mutex_);
    stage_ = std::move(stage);
    event_count_ = 0;
}

void ProgressLine::clear() {
    const std::lock_guard lock(mutex_);
    if (is_enabled_) std::fputs("\r\033[K", stderr);
}

void ProgressLine::stop() {
    if (!draw_thread_.joinable()) return;
    draw_thread_.request_stop();
    draw_thread_.join();
}

void ProgressLine::run_draw_loop(const std::stop_token& stop) {
    sigset_t all;
    ::sigfillset(&all);
    ::pthread_sigmask(SIG_BLOCK, &all, nullptr);  // signals are for the run's threads

    std::condition_variable_any never_notified;
    std::unique_lock lock(mutex_);
    int seconds = 0;
    uint64_t drawn = UINT64_MAX;
    while (!never_notified.wait_for(lock, stop, std::chrono::seconds(1),
                                    [&] { return stop.stop_requested(); })) {
        ++seconds;
        if (event_count_ == drawn)
            continue;  // the guest may be waiting for what someone is typing on this line
        drawn = event_count_;
        std::fputs(fmt::format("\r\033[K:: {}: {} events, {} s", stage_, drawn, seconds).c_str(), stderr);
    }
    if (seconds > 0) std::fputs("\r\033[K", stderr);
}

}  // namespace reprise
