#include "detcore/debug/checkpoint_store.hpp"

#include <unistd.h>

#include <ranges>
#include <sstream>

#include "base/files.hpp"

namespace reprise {
namespace {

// Each may come to hold a copy of every page. Together they may take a quarter of the host's memory.
size_t get_max_checkpoint_count(const ProcessCopy& copy) {
    long resident_pages = 0;
    std::istringstream(read_file(copy.get_proc_path("statm"))) >> resident_pages >> resident_pages;
    return static_cast<size_t>(std::clamp(::sysconf(_SC_PHYS_PAGES) / 4 / (resident_pages + 1), 3L, 48L));
}

}  // namespace

std::chrono::nanoseconds CheckpointStore::get_period() const {
    constexpr std::chrono::nanoseconds min_period = std::chrono::milliseconds(60);
    constexpr int period_per_cost = 8;
    return std::max(min_period, period_per_cost * average_cost_);
}

void CheckpointStore::add(uint64_t interval, std::unique_ptr<ProcessCopy> copy,
                          std::chrono::nanoseconds cost) {
    const size_t max_count = get_max_checkpoint_count(*copy);
    average_cost_ = (3 * average_cost_ + cost) / 4;
    checkpoints_[interval] = std::move(copy);
    intervals_.insert(interval);

    const auto get_first = [this] { return checkpoints_.begin()->first; };
    while (checkpoints_.size() > max_count) {
        const uint64_t evicted = find_least_useful(interval).value_or(get_first());
        if (evicted == interval) break;
        erase(evicted);
    }
    constexpr size_t max_log_size = 1 << 30;
    log_.erase_before(get_first());
    while (log_.get_memory_size() > max_log_size && get_first() != interval) {
        erase(get_first());
        log_.erase_before(get_first());
    }
}

// The one whose eviction leaves the smallest gap, relative to its distance from `focus`.
std::optional<uint64_t> CheckpointStore::find_least_useful(uint64_t focus) const {
    const auto get_time = [this](uint64_t interval) {
        return static_cast<double>(log_[interval].start_time.count());
    };
    std::optional<std::pair<double, uint64_t>> best;
    for (const auto [previous, interval, next] : intervals_ | std::views::adjacent<3>) {
        if (interval == focus || log_[interval].has_unlogged_changes) continue;
        const std::pair candidate{
            (get_time(next) - get_time(previous)) / (std::abs(get_time(interval) - get_time(focus)) + 1),
            interval};
        best = std::min(best.value_or(candidate), candidate);
    }
    return best.transform([](const auto& pair) { return pair.second; });
}

void CheckpointStore::erase(uint64_t interval) {
    checkpoints_.erase(interval);
    intervals_.erase(interval);
}

void CheckpointStore::clear() {
    checkpoints_.clear();
    intervals_.clear();
    log_.erase_before(log_.get_end() - 1);
}

std::pair<uint64_t, ProcessCopy&> CheckpointStore::find(uint64_t interval) const {
    const auto& [first_interval, copy] = *std::prev(checkpoints_.upper_bound(interval));
    return {first_interval, *copy};
}

}  // namespace reprise
