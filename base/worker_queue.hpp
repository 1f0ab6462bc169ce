// A queue with a worker thread at the other end, so that work runs in parallel with the guest.
#pragma once

#include <future>

#include "base/bounded_queue.hpp"

namespace reprise {

// An exception on the worker is rethrown by the first call that observes its exit.
template <typename Item>
class WorkerQueue {
public:
    // Runs work(BoundedQueue<Item>&), which should return once the queue is closed. The worker inherits the
    // constructing thread's CPU affinity.
    template <typename Serve>
    WorkerQueue(size_t max_items, Serve work)
        : queue_(max_items), worker_(std::async(std::launch::async, run<Serve>, &queue_, std::move(work))) {}
    WorkerQueue(const WorkerQueue&) = delete;
    WorkerQueue& operator=(const WorkerQueue&) = delete;
    ~WorkerQueue() { queue_.close(); }

    void push(Item item, size_t weight = 1) {
        if (!queue_.push(std::move(item), weight)) worker_.get();
    }

    // Returns nullopt once the worker has returned and the queue is empty.
    std::optional<Item> pop() {
        std::optional<Item> item = queue_.pop();
        if (!item) worker_.get();
        return item;
    }

    // Blocks until the worker has processed every item.
    void finish() {
        queue_.close();
        worker_.get();
    }

private:
    template <typename Serve>
    static void run(BoundedQueue<Item>* queue, Serve work) {
        const auto close = [](BoundedQueue<Item>* ended) { ended->close(); };
        const std::unique_ptr<BoundedQueue<Item>, decltype(close)> closer(queue);
        work(*queue);
    }

    BoundedQueue<Item> queue_;
    std::shared_future<void> worker_;
};

}  // namespace reprise
