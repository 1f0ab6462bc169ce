#include "detcore/sched/ready_queue.hpp"

#include <doctest/doctest.h>

#include "tests/detcore/shared_state_fixture.hpp"

namespace reprise {
namespace {

struct ReadyQueueFixture : SharedStateFixture {
    std::vector<int> pop_all() {
        std::vector<int> ids;
        while (!queue.empty()) ids.push_back(value(queue.pop().id));
        return ids;
    }

    RunOptions options;
    ReadyQueue queue{shared, options};
    Thread& thread1 = create_thread();
    Thread& thread2 = create_thread();
    Thread& thread3 = create_thread();
};

TEST_CASE_FIXTURE(ReadyQueueFixture, "the ready queue is FIFO by default, and skips an erased thread") {
    for (Thread* thread : {&thread3, &thread1, &thread2}) queue.push(*thread);
    queue.erase(thread1);
    CHECK(pop_all() == std::vector{3, 2});
}

TEST_CASE_FIXTURE(ReadyQueueFixture, "a schedule seed selects one repeatable permutation") {
    while (threads.size() < 12) create_thread();
    const auto get_order = [&](uint64_t seed) {
        options.sched_seed = seed;
        ReadyQueue shuffled(shared, options);
        for (Thread& thread : threads) shuffled.push(thread);
        std::vector<GuestId> order;
        while (!shuffled.empty()) order.push_back(shuffled.pop().id);
        return order;
    };
    CHECK(std::ranges::is_sorted(get_order(0)));
    CHECK(std::ranges::is_permutation(get_order(1), get_order(0)));
    CHECK(get_order(1) == get_order(1));
    CHECK(get_order(1) != get_order(0));
    CHECK(get_order(1) != get_order(2));
}

TEST_CASE_FIXTURE(ReadyQueueFixture, "threads without a priority run first, then the highest priority") {
    queue.apply_switch(thread1, {.priority = 5});
    queue.apply_switch(thread2, {.priority = 9});
    queue.push(thread3);
    CHECK(pop_all() == std::vector{3, 2, 1});
}

TEST_CASE_FIXTURE(ReadyQueueFixture, "a switch demotes its thread and promotes the next thread") {
    queue.push(thread2);
    queue.push(thread3);
    queue.apply_switch(thread1, {.next = thread3.id});
    CHECK(pop_all() == std::vector{3, 2, 1});
}

TEST_CASE_FIXTURE(ReadyQueueFixture, "a thread that starves for 4000 events runs despite its priority") {
    queue.apply_switch(thread1, {});
    queue.push(thread2);
    shared.event_count = 3999;
    CHECK(&queue.pop() == &thread2);
    queue.push(thread2);
    shared.event_count = 4000;
    CHECK(&queue.pop() == &thread1);
}

TEST_CASE_FIXTURE(ReadyQueueFixture, "the delays of a run total at most 90% of max_delay") {
    REQUIRE(options.chaos.max_delay == second);
    for (const int64_t expected_milliseconds : {600, 900}) {
        queue.apply_switch(thread1, {.delay = 600 * millisecond});
        CHECK(queue.empty());
        shared.now = queue.get_next_release_time();
        REQUIRE(value(shared.now) == expected_milliseconds * millisecond);
        queue.release_next_delayed();
        CHECK(pop_all() == std::vector{1});
    }
    queue.apply_switch(thread1, {.delay = 600 * millisecond});
    CHECK(pop_all() == std::vector{1});
}

TEST_CASE_FIXTURE(ReadyQueueFixture, "an erased thread is not released after its delay") {
    queue.apply_switch(thread1, {.delay = millisecond});
    queue.erase(thread1);
    CHECK(queue.get_next_release_time() == VirtualTime::never);
    CHECK(queue.empty());
}

}  // namespace
}  // namespace reprise
