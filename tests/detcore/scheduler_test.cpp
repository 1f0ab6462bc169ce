#include "detcore/sched/scheduler.hpp"

#include <doctest/doctest.h>

#include "detcore/abi/channel_waiters.hpp"
#include "detcore/abi/futex_queue.hpp"
#include "tests/detcore/shared_state_fixture.hpp"

namespace reprise {
namespace {

struct SchedulerFixture : SharedStateFixture {
    SchedulerFixture() {
        for (Thread& thread : threads) scheduler.add(thread);
    }

    void block_on_channels(Thread& thread, Channels channels, VirtualTime deadline = VirtualTime::never) {
        shared.time_slice.thread = thread.slot;
        thread.state.wait = {.channels = channels, .deadline = deadline, .reason = WaitReason::descriptor};
        add_channel_waiter(shared, channels);
        scheduler.block(thread);
    }

    void block_on_futex(Thread& thread, FutexKey key) {
        thread.state.wait = {.deadline = VirtualTime::never, .reason = WaitReason::futex};
        shared.futex_waiters.push_back({key, FUTEX_BITSET_MATCH_ANY, thread.slot});
        scheduler.block(thread);
    }

    // Returns the ids of all threads that can run now, in scheduling order.
    std::vector<int> pick_due_threads() {
        scheduler.wake_due();
        std::vector<int> ids;
        while (const Thread* thread = scheduler.pick_next_thread()) ids.push_back(value(thread->id));
        return ids;
    }

    RunOptions options;
    Scheduler scheduler{shared, options};
    Thread& thread1 = create_thread();
    Thread& thread2 = create_thread();
    Thread& thread3 = create_thread();
};

TEST_CASE_FIXTURE(SchedulerFixture, "sleeping threads wake in the order of deadline, then of id") {
    scheduler.sleep_until(thread2, VirtualTime{20});
    scheduler.sleep_until(thread1, VirtualTime{20});
    scheduler.sleep_until(thread3, VirtualTime{10});
    CHECK(scheduler.get_next_deadline() == VirtualTime{10});
    shared.now = VirtualTime{9};
    CHECK(pick_due_threads().empty());
    shared.now = VirtualTime{20};
    CHECK(pick_due_threads() == std::vector{3, 1, 2});
    CHECK(scheduler.get_next_deadline() == VirtualTime::never);
}

TEST_CASE_FIXTURE(SchedulerFixture, "channel activity wakes only its waiters, and cancels their timeouts") {
    block_on_channels(thread3, 0b011, VirtualTime{10});
    block_on_channels(thread2, 0b100);
    block_on_channels(thread1, 0b001);
    CHECK_FALSE(scheduler.has_pending_wakeups());
    shared.time_slice.activity = 0b001;
    CHECK(scheduler.has_pending_wakeups());
    CHECK(pick_due_threads() == std::vector{3, 1});
    CHECK(scheduler.get_awaited_channels() == 0b100);
    CHECK(scheduler.get_next_deadline() == VirtualTime::never);
}

TEST_CASE_FIXTURE(SchedulerFixture, "a timeout removes the thread from its channels") {
    block_on_channels(thread1, 0b1, VirtualTime{10});
    shared.now = VirtualTime{10};
    CHECK(pick_due_threads() == std::vector{1});
    CHECK(scheduler.get_awaited_channels() == 0);
}

TEST_CASE_FIXTURE(SchedulerFixture, "repeated wakeups enqueue a thread once") {
    block_on_futex(thread1, {1, 8});
    wake_futex(shared, {1, 8}, 1);
    CHECK(scheduler.has_pending_wakeups());
    scheduler.wake(thread1);
    CHECK(pick_due_threads() == std::vector{1});
}

TEST_CASE_FIXTURE(SchedulerFixture, "a guest that overwrites its wait state leaves no stale deadline") {
    scheduler.sleep_until(thread1, VirtualTime{10});
    thread1.state.wait.deadline = VirtualTime{99};
    scheduler.wake(thread1);
    CHECK(scheduler.get_next_deadline() == VirtualTime::never);
}

TEST_CASE_FIXTURE(SchedulerFixture, "a removed thread leaves every queue") {
    block_on_channels(thread1, 0b1, VirtualTime{10});
    block_on_futex(thread2, {1, 8});
    scheduler.requeue(thread3);
    for (Thread& thread : threads) scheduler.remove(thread);
    CHECK(scheduler.find(thread1.slot) == nullptr);
    CHECK(scheduler.get_awaited_channels() == 0);
    CHECK(scheduler.get_next_deadline() == VirtualTime::never);
    CHECK(wake_futex(shared, {1, 8}, 1) == 0);
    CHECK_FALSE(scheduler.has_runnable());
}

TEST_CASE_FIXTURE(SchedulerFixture, "a thread of a stopped process runs only after SIGCONT or SIGKILL") {
    thread1.process.stopped = true;
    scheduler.requeue(thread1);
    scheduler.requeue(thread2);
    CHECK(pick_due_threads() == std::vector{2});
    CHECK(thread1.status == Thread::Status::suspended);
    SUBCASE("SIGCONT") { thread1.process.stopped = false; }
    SUBCASE("SIGKILL") { thread1.process.fatal_signal = SIGKILL; }
    scheduler.unsuspend(thread1);
    CHECK(pick_due_threads() == std::vector{1});
}

TEST_CASE_FIXTURE(SchedulerFixture, "a delayed thread lets an earlier sleep end first") {
    scheduler.sleep_until(thread2, VirtualTime{10});
    scheduler.apply_switch(thread1, {.delay = 50});
    CHECK_FALSE(scheduler.release_delayed_early(scheduler.get_next_deadline()));
    shared.now = VirtualTime{10};
    CHECK(pick_due_threads() == std::vector{2});
    CHECK(scheduler.release_delayed_early(scheduler.get_next_deadline()));
    CHECK(pick_due_threads() == std::vector{1});
}

TEST_CASE_FIXTURE(SchedulerFixture, "a yielding thread does not starve a demoted one") {
    scheduler.apply_switch(thread1, {});
    scheduler.yield_thread(thread2);
    CHECK(pick_due_threads() == std::vector{1, 2});
}

}  // namespace
}  // namespace reprise
