// Futex emulation. The kernel's wake order is nondeterministic, and its PI words hold host ids.
#include "detcore/abi/futex_queue.hpp"
#include "detcore/stub/process/address_space.hpp"
#include "detcore/stub/runtime/runtime.hpp"
#include "tracer/guest_address.hpp"

namespace reprise::stub {
namespace {

struct Futex {
    volatile uint32_t& word;
    FutexKey key;
};

// Cached, because the tracer must read the process's whole maps file.
PageBacking get_page_backing(uint64_t page) {
    auto& cache = AddressSpace::get_current().backings;
    if (const PageBacking* found = std::ranges::find(cache, page, &PageBacking::page); found != cache.end())
        return *found;
    upcall(UpcallKind::futex_key, {page});
    const FutexKey key{get_shared_state().upcall.args[0], get_shared_state().upcall.args[1]};
    const PageBacking backing{
        page, key.space != get_shared_state().get_current_process().address_space_id ? key.space : 0,
        key.offset};
    if (cache.full()) cache.erase(cache.begin());
    cache.push_back(backing);
    return backing;
}

Futex resolve_futex(uint32_t* address, int operation) {
    if (to_word(address) % sizeof *address != 0) finish_syscall(-EINVAL);
    const ProcessState& process = get_shared_state().get_current_process();
    const bool may_be_shared =
        (operation & FUTEX_PRIVATE_FLAG) == 0 && process.shared_access != SharedAccess::none;
    const PageBacking backing =
        may_be_shared ? get_page_backing(page_floor(to_word(address))) : PageBacking{};
    if (backing.file == 0) return {*address, {process.address_space_id, to_word(address)}};
    return {*address, {backing.file, backing.offset + to_word(address) - backing.page}};
}

VirtualTime to_absolute_deadline(const timespec* time, bool is_realtime) {
    if (time == nullptr) return VirtualTime::never;
    if (!is_valid(*time)) finish_syscall(-EINVAL);
    return to_virtual_time(get_clock_origin(get_settings(), is_realtime ? CLOCK_REALTIME : CLOCK_MONOTONIC),
                           *time);
}

bool is_first_attempt() { return get_current_thread().wait.attempts == 0; }
uint32_t get_guest_tid() { return static_cast<uint32_t>(get_current_thread().id); }

FutexWaiter* find_first_waiter(FutexKey key) {
    FutexWaiter* waiter = std::ranges::find(get_shared_state().futex_waiters, key, &FutexWaiter::key);
    return waiter != get_shared_state().futex_waiters.end() ? waiter : nullptr;
}

// For a thread that is in the queue.
long wait_in_queue(VirtualTime deadline, long interrupted_result) {
    if (get_current_thread().wait.woken) return 0;
    const bool expired = get_shared_state().now >= deadline;
    if (!expired) wait_for(WaitReason::futex, 0, deadline);
    remove_futex_waiter(get_shared_state(), get_shared_state().time_slice.thread);
    return expired ? -ETIMEDOUT : interrupted_result;
}

long futex_wait(Futex futex, uint32_t expected, uint32_t bitset, VirtualTime deadline) {
    if (bitset == 0) return -EINVAL;
    if (is_first_attempt()) {
        if (futex.word != expected) return -EAGAIN;
        get_shared_state().futex_waiters.push_back({futex.key, bitset, get_shared_state().time_slice.thread});
    }
    return wait_in_queue(deadline, deadline == VirtualTime::never ? restartable : interrupted);
}

// Linux wakes one waiter even if `max_count` is zero.
long futex_wake(Futex futex, uint32_t max_count, uint32_t bitset = FUTEX_BITSET_MATCH_ANY) {
    return bitset == 0
               ? -EINVAL
               : wake_futex(get_shared_state(), futex.key, std::max(static_cast<int>(max_count), 1), bitset);
}

long futex_requeue(Futex from, Futex to, int max_woken, int max_moved) {
    if (max_woken < 0 || max_moved < 0) return -EINVAL;
    long count = wake_futex(get_shared_state(), from.key, max_woken);
    for (FutexWaiter& waiter : get_shared_state().futex_waiters) {
        if (waiter.key != from.key || max_moved-- <= 0) continue;
        waiter.key = to.key;
        count++;
    }
    return count;
}

long futex_wake_op(Futex first, Futex second, uint32_t max_first, uint32_t max_second, uint32_t code) {
    const auto field = [code](int shift) { return static_cast<int32_t>(code << (20 - shift)) >> 20; };
    const uint32_t operand =
        (code >> 28 & FUTEX_OP_OPARG_SHIFT) != 0 ? 1U << (field(12) & 31) : static_cast<uint32_t>(field(12));
    const uint32_t old = second.word;
    const auto left = static_cast<int32_t>(old);
    const int32_t right = field(0);
    const std::array results{operand, old + operand, old | operand, old & ~operand, old ^ operand};
    const std::array tests{left == right, left != right,  (left < right),
                           left <= right, (left > right), left >= right};
    const size_t operation = code >> 28 & 7;
    const size_t test = code >> 24 & 15;
    if (operation >= results.size() || test >= tests.size()) return -ENOSYS;
    second.word = results[operation];
    const long woken = futex_wake(first, max_first);
    return woken + (tests[test] ? futex_wake(second, max_second) : 0);
}

bool try_lock_pi(Futex lock) {
    if ((lock.word & FUTEX_TID_MASK) != 0) return false;
    lock.word = get_guest_tid() | (lock.word & FUTEX_OWNER_DIED) |
                (find_first_waiter(lock.key) != nullptr ? FUTEX_WAITERS : 0);
    return true;
}

// A waiter is woken as the new owner, or else because the owner died.
long lock_pi(Futex lock, VirtualTime deadline) {
    if (is_first_attempt() && (lock.word & FUTEX_TID_MASK) == get_guest_tid()) return -EDEADLK;
    if (is_first_attempt() || std::exchange(get_current_thread().wait.woken, false)) {
        if ((lock.word & FUTEX_TID_MASK) == get_guest_tid() || try_lock_pi(lock)) return 0;
        lock.word = lock.word | FUTEX_WAITERS;
        get_shared_state().futex_waiters.push_back(
            {lock.key, FUTEX_BITSET_MATCH_ANY, get_shared_state().time_slice.thread});
    }
    return wait_in_queue(deadline, always_restarted);
}

void transfer_pi_lock(Futex lock) {
    const FutexWaiter* next = find_first_waiter(lock.key);
    lock.word = next != nullptr
                    ? static_cast<uint32_t>(get_shared_state().threads[next->thread].id) | FUTEX_WAITERS
                    : 0;
    wake_futex(get_shared_state(), lock.key, 1);
}

long unlock_pi(Futex lock) {
    if ((lock.word & FUTEX_TID_MASK) != get_guest_tid()) return -EPERM;
    transfer_pi_lock(lock);
    return 0;
}

// The waiters become waiters for the lock, and the first gets it if it is free.
long requeue_pi(Futex from, Futex lock, int max_moved) {
    if (max_moved < 0) return -EINVAL;
    const long count = futex_requeue(from, lock, 0, max_moved == INT32_MAX ? max_moved : max_moved + 1);
    if (count > 0 && (lock.word & FUTEX_TID_MASK) == 0) transfer_pi_lock(lock);
    if (count > 0) lock.word = lock.word | FUTEX_WAITERS;
    return count;
}

}  // namespace

long sys_futex(uint32_t* address, int operation, uint32_t val, const timespec* time, uint32_t* address2,
               uint32_t val3) {
    const Futex futex = resolve_futex(address, operation);
    const bool is_realtime = (operation & FUTEX_CLOCK_REALTIME) != 0;
    const auto count = static_cast<int>(to_word(time));
    uint8_t& unused_args = get_current_event().unused_args;
    switch (operation & FUTEX_CMD_MASK) {
        case FUTEX_WAIT:
            unused_args = 2;
            return futex_wait(futex, val, FUTEX_BITSET_MATCH_ANY, compute_deadline(time));
        case FUTEX_WAIT_BITSET: return futex_wait(futex, val, val3, to_absolute_deadline(time, is_realtime));
        case FUTEX_WAKE: unused_args = 3; return futex_wake(futex, val);
        case FUTEX_WAKE_BITSET: return futex_wake(futex, val, val3);
        case FUTEX_WAKE_OP:
            return futex_wake_op(futex, resolve_futex(address2, operation), val, static_cast<uint32_t>(count),
                                 val3);
        case FUTEX_CMP_REQUEUE:
            if (futex.word != val3) return -EAGAIN;
            [[fallthrough]];
        case FUTEX_REQUEUE:
            return futex_requeue(futex, resolve_futex(address2, operation), static_cast<int>(val), count);
        case FUTEX_LOCK_PI: unused_args = 2; return lock_pi(futex, to_absolute_deadline(time, true));
        case FUTEX_LOCK_PI2: unused_args = 2; return lock_pi(futex, to_absolute_deadline(time, is_realtime));
        case FUTEX_UNLOCK_PI: unused_args = 4; return unlock_pi(futex);
        case FUTEX_TRYLOCK_PI:
            unused_args = 4;
            if ((futex.word & FUTEX_TID_MASK) == get_guest_tid()) return -EDEADLK;
            return try_lock_pi(futex) ? 0 : -EAGAIN;
        case FUTEX_WAIT_REQUEUE_PI:
            return futex_wait(futex, val, FUTEX_BITSET_MATCH_ANY, to_absolute_deadline(time, is_realtime));
        case FUTEX_CMP_REQUEUE_PI:
            if (val != 1) return -EINVAL;
            return futex.word != val3 ? -EAGAIN
                                      : requeue_pi(futex, resolve_futex(address2, operation), count);
        default: return -ENOSYS;
    }
}

long sys_set_tid_address(void* address) {
    get_current_thread().tid_to_clear = to_word(address);
    return value(get_current_thread().id);
}

long sys_set_robust_list(void* head, size_t size) {
    if (size != sizeof(robust_list_head)) return -EINVAL;
    get_current_thread().robust_list = to_word(head);
    return 0;
}

}  // namespace reprise::stub
