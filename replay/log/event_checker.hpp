// Supplies a log's fingerprints to a run, which checks each event against them as it happens.
#pragma once

#include <deque>
#include <string>

#include "base/worker_queue.hpp"
#include "detcore/api/run_observer.hpp"
#include "replay/log/log_reader.hpp"

namespace reprise {

// The first event that differs reaches every observer's on_divergence, with its stack.
class EventChecker : public RunObserver {
public:
    explicit EventChecker(std::string log_file);

    Subscriptions get_subscriptions() const override { return {}; }
    size_t get_expected_fingerprints(uint64_t index, std::span<uint64_t> fingerprints) override;

private:
    LogReader log_;
    WorkerQueue<std::vector<uint64_t>> batches_;
    std::deque<uint64_t> window_;  // the run may ask again for those that it has not reached
    uint64_t window_start_ = 1;
};

}  // namespace reprise
