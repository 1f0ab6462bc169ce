// Delivers events to one observer on a thread of its own, so that the guest waits only for a copy of them.
#pragma once

#include "base/worker_queue.hpp"
#include "detcore/api/run_observer.hpp"

namespace reprise {

class BackgroundDelivery {
public:
    explicit BackgroundDelivery(RunObserver& observer);

    // `bytes` are whole records of the event ring.
    void add_records(std::string_view bytes);
    void add_thread_start(const ThreadStart& start);

    // Returns once the observer has seen everything.
    void finish();

private:
    struct Batch {
        std::string records;
        std::vector<std::pair<size_t, ThreadStart>> starts;  // each with its offset in `records`
    };

    static void deliver_batches(RunObserver& observer, BoundedQueue<Batch>& batches);

    Batch batch_;
    WorkerQueue<Batch> batches_;
};

}  // namespace reprise
