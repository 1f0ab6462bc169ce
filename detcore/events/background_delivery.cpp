#include "detcore/events/background_delivery.hpp"

#include <functional>

#include "detcore/events/ring_records.hpp"

namespace reprise {
namespace {

// Waking the worker costs as much as copying 50 KiB.
constexpr size_t min_batch_size = 128 << 10;
constexpr size_t max_waiting_batches = 16;

}  // namespace

BackgroundDelivery::BackgroundDelivery(RunObserver& observer)
    : batches_(max_waiting_batches, std::bind_front(deliver_batches, std::ref(observer))) {}

void BackgroundDelivery::add_records(std::string_view bytes) {
    batch_.records += bytes;
    if (batch_.records.size() >= min_batch_size) batches_.push(std::exchange(batch_, {}));
}

void BackgroundDelivery::add_thread_start(const ThreadStart& start) {
    batch_.starts.emplace_back(batch_.records.size(), start);
}

void BackgroundDelivery::finish() {
    batches_.push(std::move(batch_));
    batches_.finish();
}

void BackgroundDelivery::deliver_batches(RunObserver& observer, BoundedQueue<Batch>& batches) {
    uint64_t event_count = 0;
    std::string peer_text;
    while (const std::optional<Batch> batch = batches.pop()) {
        size_t offset = 0;
        const auto deliver_until = [&](size_t end) {
            std::string_view rest =
                std::string_view(batch->records).substr(0, end).substr(std::exchange(offset, end));
            for (std::string_view record; !(record = take_record(rest)).empty();)
                observer.on_event(to_event(record, ++event_count, peer_text));
        };
        for (const auto& [start_offset, start] : batch->starts) {
            deliver_until(start_offset);
            observer.on_thread_start(start);
        }
        deliver_until(batch->records.size());
    }
}

}  // namespace reprise
