#include "replay/log/event_checker.hpp"

#include <algorithm>

namespace reprise {
namespace {

constexpr size_t batches_read_ahead = 8;

void read_fingerprints(LogReader& log, BoundedQueue<std::vector<uint64_t>>& batches) {
    constexpr size_t batch_size = 8192;
    std::vector<uint64_t> batch;
    while (const Event* event = log.next_event()) {
        batch.push_back(event->fingerprint);
        if (batch.size() == batch_size && !batches.push(std::exchange(batch, {}))) return;
    }
    batches.push(std::move(batch));
}

}  // namespace

EventChecker::EventChecker(std::string log_file)
    : log_(std::move(log_file)),
      batches_(batches_read_ahead, [this](auto& batches) { read_fingerprints(log_, batches); }) {}

size_t EventChecker::get_expected_fingerprints(uint64_t index, std::span<uint64_t> fingerprints) {
    while (window_start_ + window_.size() < index + fingerprints.size()) {
        const std::optional<std::vector<uint64_t>> batch = batches_.pop();
        if (!batch) break;
        window_.insert(window_.end(), batch->begin(), batch->end());
    }
    for (; window_start_ < index && !window_.empty(); ++window_start_) window_.pop_front();
    const size_t known = std::min(window_.size(), fingerprints.size());
    std::copy_n(window_.begin(), known, fingerprints.begin());
    return known;
}

}  // namespace reprise
