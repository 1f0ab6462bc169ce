// Records which memory and mutexes each thread touches, so that a search can aim its switches at conflicts.
// It inspects the first few occurrences of each operation, which leaves its budget for rare code.
#include <pthread.h>

#include "detcore/abi/hash.hpp"
#include "detcore/chaos/chooser.hpp"
#include "detcore/chaos/operation_signature.hpp"
#include "tracer/code/runtime_code.hpp"

namespace reprise {
namespace {

class AccessTracer : public SwitchPolicy {
public:
    AccessTracer(SharedState& shared, TaskTable& tasks, std::vector<TracedAccess>& accesses)
        : shared_(shared), tasks_(tasks), accesses_(accesses) {}

    std::optional<Switch> at_event(Thread& thread, const SwitchPoint& /*point*/) override {
        TracedThread& state = threads_[thread.id];
        state.steps_left = state.locks_left = 0;
        if (tasks_.threads.size() == 1) phase_cost_ = 0;
        const bool shares_memory =
            thread.process.threads.size() > 1 || thread.process.state.shared_access == SharedAccess::write;
        // The last thread goes on to read what the others have left.
        if (!std::exchange(state.shared_memory_at_last_event, shares_memory) && !shares_memory)
            return std::nullopt;
        const std::optional<OperationSignature> signature = get_syscall_signature(thread);
        if (!signature || ++state.occurrences[signature->key] > max_call_occurrences ||
            !try_spend(get_code_size(thread) / code_bytes_per_step))
            return std::nullopt;
        state.steps_left = max_steps_per_interval;
        state.locks_left = max_locks_per_interval;
        return std::nullopt;
    }

    std::optional<Switch> at_lock(Thread& thread, const SwitchPoint& point, GuestAddress data) override {
        TracedThread& state = threads_[thread.id];
        state.locks_left = try_spend(cost_of_lock) ? state.locks_left - 1 : 0;
        const OperationSignature signature = get_lock_signature(thread);
        const uint64_t key = hash_words(signature.key, signature.context);
        state.steps_left = ++state.occurrences[key] <= max_lock_occurrences ? max_steps_per_interval : 0;
        if (data == state.held_mutex) {
            state.held_mutex = GuestAddress::null;
        } else if (!signature.is_low_interest) {
            record(thread, point, key, {.data = data, .writes = true});
            // It may be acquiring a mutex, which the next record() confirms.
            if (state.held_mutex == GuestAddress::null &&
                is_runtime_code(thread.process.address_space->code, GuestAddress{thread.registers.rip}))
                state.held_mutex = data;
        }
        return std::nullopt;
    }

    std::optional<Switch> at_step(Thread& thread, const SwitchPoint& point, const Access& access) override {
        TracedThread& state = threads_[thread.id];
        state.steps_left = try_spend(1) ? state.steps_left - 1 : 0;
        if (const OperationSignature signature = get_step_signature(thread, access);
            !signature.is_low_interest)
            record(thread, point, signature.key, access);
        return std::nullopt;
    }

    bool needs_steps(const SwitchPoint& point) const override {
        return threads_.at(point.thread).steps_left > 0;
    }
    bool needs_locks(const SwitchPoint& point) const override {
        return threads_.at(point.thread).locks_left > 0;
    }
    std::optional<uint64_t> get_events_until_next_check(const Thread& thread) const override {
        const auto state = threads_.find(thread.id);
        const bool is_concurrent = tasks_.threads.size() > 1 ||
                                   (state != threads_.end() && state->second.shared_memory_at_last_event);
        return is_concurrent && total_cost_ < max_total_cost ? std::optional(1) : std::nullopt;
    }

private:
    static constexpr uint64_t max_call_occurrences = 8;
    static constexpr uint64_t max_lock_occurrences = 3;
    static constexpr int64_t max_steps_per_interval = 8000;
    static constexpr int64_t max_locks_per_interval = 1024;

    // In steps. A phase lasts while there are several threads; a suite has one for each concurrent test.
    static constexpr uint64_t cost_of_lock = 2;
    static constexpr uint64_t code_bytes_per_step = 32 << 10;  // of setting lock traps
    static constexpr uint64_t max_phase_cost = 60'000;
    static constexpr uint64_t max_total_cost = 120'000;

    struct TracedThread {
        std::unordered_map<uint64_t, uint64_t> occurrences;  // by signature
        GuestAddress held_mutex = GuestAddress::null;
        bool shared_memory_at_last_event = false;
        int64_t steps_left = 0;
        int64_t locks_left = 0;
    };

    // Semaphores and condition variables have locked instructions too, but only a mutex names its owner.
    static bool owns_mutex(Thread& thread, GuestAddress address) {
        pthread_mutex_t mutex{};
        thread.process.memory.read_some(address, std::as_writable_bytes(std::span(&mutex, 1)));
        return mutex.__data.__owner == value(thread.id);
    }

    // Goroutines that share a thread in this run need not in another. Go's ABI keeps the current one in r14.
    static uint64_t get_actor(const Thread& thread) {
        return is_go_code(thread.process.address_space->code, GuestAddress{thread.registers.rip})
                   ? thread.registers.r14
                   : static_cast<uint64_t>(value(thread.id));
    }

    bool try_spend(uint64_t cost) {
        if (phase_cost_ >= max_phase_cost || total_cost_ >= max_total_cost) return false;
        phase_cost_ += cost;
        total_cost_ += cost;
        return true;
    }

    void record(Thread& thread, const SwitchPoint& point, uint64_t signature, const Access& access) {
        GuestAddress& held_mutex = threads_[thread.id].held_mutex;
        if (held_mutex != GuestAddress::null && !owns_mutex(thread, held_mutex))
            held_mutex = GuestAddress::null;
        accesses_.push_back({point, shared_.event_count, signature, get_actor(thread),
                             thread.process.state.scheduling_group, access.data, held_mutex, access.writes,
                             access.unlocked_update_size != 0});
    }

    SharedState& shared_;
    TaskTable& tasks_;
    std::vector<TracedAccess>& accesses_;
    std::unordered_map<GuestId, TracedThread> threads_;
    uint64_t phase_cost_ = 0;
    uint64_t total_cost_ = 0;
};

}  // namespace

std::unique_ptr<SwitchPolicy> make_access_tracer(SharedState& shared, TaskTable& tasks,
                                                 std::vector<TracedAccess>& accesses) {
    return std::make_unique<AccessTracer>(shared, tasks, accesses);
}

}  // namespace reprise
