#include "detcore/abi/futex_queue.hpp"

#include <doctest/doctest.h>

#include "tests/detcore/shared_state_fixture.hpp"

namespace reprise {
namespace {

struct FutexFixture : SharedStateFixture {
    Slot add_waiter(FutexKey waiter_key, uint32_t bitset = FUTEX_BITSET_MATCH_ANY) {
        const Slot slot = create_thread().slot;
        shared.futex_waiters.push_back({waiter_key, bitset, slot});
        return slot;
    }

    std::vector<Slot> get_woken_slots() { return {shared.woken.begin(), shared.woken.end()}; }

    const FutexKey key{.space = 1, .offset = 0x1000};
};

TEST_CASE_FIXTURE(FutexFixture, "a futex wake takes at most max_count waiters, oldest first") {
    const std::vector slots{add_waiter(key), add_waiter(key), add_waiter(key)};
    CHECK(wake_futex(shared, key, 2) == 2);
    CHECK(get_woken_slots() == std::vector{slots[0], slots[1]});
    CHECK(shared.threads[slots[1]].wait.woken);
    CHECK_FALSE(shared.threads[slots[2]].wait.woken);
    CHECK(wake_futex(shared, key, INT32_MAX) == 1);
    CHECK(get_woken_slots() == slots);
    CHECK(shared.futex_waiters.empty());
}

TEST_CASE_FIXTURE(FutexFixture, "a futex wake requires the same address space, offset and a common bit") {
    add_waiter({key.space + 1, key.offset});
    add_waiter({key.space, key.offset + 4});
    add_waiter(key, 0b001);
    const Slot matching = add_waiter(key, 0b110);
    CHECK(wake_futex(shared, key, INT32_MAX, 0b010) == 1);
    CHECK(get_woken_slots() == std::vector{matching});
    CHECK(shared.futex_waiters.size() == 3);
}

TEST_CASE_FIXTURE(FutexFixture, "a removed futex waiter does not consume a wake") {
    const Slot timed_out = add_waiter(key);
    const Slot remaining = add_waiter(key);
    remove_futex_waiter(shared, timed_out);
    remove_futex_waiter(shared, timed_out);
    CHECK(wake_futex(shared, key, 1) == 1);
    CHECK(get_woken_slots() == std::vector{remaining});
}

}  // namespace
}  // namespace reprise
