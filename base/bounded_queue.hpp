// A blocking producer-consumer queue, bounded by the total weight of its items.
#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <optional>

namespace reprise {

template <typename Item>
class BoundedQueue {
public:
    explicit BoundedQueue(size_t max_weight) : max_weight_(max_weight) {}

    // False, and the item is dropped, once the queue is closed.
    bool push(Item item, size_t weight = 1) {
        std::unique_lock lock(mutex_);
        not_full_.wait(lock, [this] { return is_closed_ || weight_ < max_weight_; });
        if (is_closed_) return false;
        items_.emplace_back(std::move(item), weight);
        weight_ += weight;
        not_empty_.notify_one();
        return true;
    }

    // Nothing once the queue is closed and empty.
    std::optional<Item> pop() {
        std::unique_lock lock(mutex_);
        not_empty_.wait(lock, [this] { return is_closed_ || !items_.empty(); });
        if (items_.empty()) return std::nullopt;
        auto [item, weight] = std::move(items_.front());
        items_.pop_front();
        weight_ -= weight;
        not_full_.notify_one();
        return std::move(item);
    }

    void close() {
        const std::lock_guard lock(mutex_);
        is_closed_ = true;
        not_full_.notify_all();
        not_empty_.notify_all();
    }

private:
    size_t max_weight_;
    std::mutex mutex_;
    std::condition_variable not_full_;
    std::condition_variable not_empty_;
    std::deque<std::pair<Item, size_t>> items_;
    size_t weight_ = 0;
    bool is_closed_ = false;
};

}  // namespace reprise
