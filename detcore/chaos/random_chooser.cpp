// Chooses switches from a seed. No single rate suits all programs and the run's length is unknown, so each
// seed selects its own strategy, and the n-th occurrence of an operation in a thread is n times less likely
// to be chosen.
#include "detcore/api/prng.hpp"
#include "detcore/chaos/chooser.hpp"
#include "detcore/chaos/operation_signature.hpp"

namespace reprise {
namespace {

// A probability of 1/N.
using Odds = uint64_t;
constexpr Odds never = 0;

// Most bugs need one or two switches, and further ones get in their way. So a seed mostly keeps to one kind.
enum class Focus : uint8_t { events, locks, steps, all };

// How one thread's switches relate to the other threads'.
enum class SwitchCoupling : uint8_t {
    exclusive,  // only one thread is switched out at a time, so the others get as far ahead as possible
    lockstep,   // threads that run the same operations are switched at the same points
    independent,
};

struct Strategy {
    Strategy(uint64_t seed, int64_t max_delay) {
        using enum Focus;
        using enum SwitchCoupling;
        // The table sizes are coprime, so that consecutive seeds cover them evenly.
        const auto pick = [seed](const auto& table) { return table[seed % table.size()]; };
        focus = pick(std::array{all, locks, steps, events, locks, steps, events});
        event_odds = pick(std::to_array<Odds>({100, 3, 2, 4, 6, 3, 10, 2, 4, 24, 3}));
        if (focus == locks || focus == all)
            lock_odds = pick(std::to_array<Odds>({32, 2, 3, 2, 2, 4, 2, 3, 2, 8, 3}));
        if (focus == steps || focus == all)
            step_odds = pick(std::to_array<Odds>({200, 4, 2, 3, 12, 3, 6, 2, 32, 3, 4}));
        inspect_odds = pick(std::to_array<Odds>({40, 1, 1, 1, 1, 1, 1, 1, 6, 1, 1, 1, 1}));
        coupling = pick(std::array{independent, exclusive, lockstep, exclusive, lockstep});
        Prng prng("style", seed);
        low_interest_factor = prng.choose<Odds, 4>({never, never, 32, 8});
        traps_locks = lock_odds != never || (step_odds != never && prng.one_in(2));
        delay_odds = prng.choose<Odds, 4>({never, 1, 1, 2});
        max_delay_us =
            std::max<int64_t>(max_delay / microsecond / prng.choose<int64_t, 5>({1, 1, 8, 32, 128}), 2);
        has_priorities = prng.one_in(5);
        skips_thread_creation = !prng.one_in(3);
    }

    Focus focus;
    Odds event_odds;  // of a switch at each kind of point
    Odds lock_odds = never;
    Odds step_odds = never;
    Odds low_interest_factor;  // multiplies the odds for low-interest operations
    bool traps_locks;          // to switch at them, or to step on from them
    Odds inspect_odds;         // of trapping locks or single-stepping after an event
    Odds delay_odds;           // that a switch also delays the thread
    int64_t max_delay_us;      // microseconds
    bool has_priorities;       // PCT: threads get random ranks, and a higher one preempts
    SwitchCoupling coupling;
    bool skips_thread_creation;  // the locks of pthread_create would keep the next thread from starting
};

// Counts that bound the real-time overhead in proportion to the run's length.
struct WorkCounters {
    uint64_t steps = 0;
    uint64_t locks = 0;  // setting the traps counts for some
    uint64_t switches = 0;
};

class RandomSwitchPolicy : public SwitchPolicy {
public:
    RandomSwitchPolicy(const RunOptions& options, SharedState& shared, TaskTable& tasks, Scheduler& scheduler)
        : options_(options),
          shared_(shared),
          tasks_(tasks),
          scheduler_(scheduler),
          strategy_(options_.sched_seed, options_.chaos.max_delay) {}

    std::optional<Switch> at_event(Thread& thread, const SwitchPoint& point) override {
        PolicyThreadState& state = thread_states_[thread.id];
        state.steps_left = state.locks_left = 0;
        state.repeats = 0;
        if (tasks_.threads.size() == 1) return std::nullopt;
        const std::optional<OperationSignature> signature = get_syscall_signature(thread);
        if (!signature) return std::nullopt;
        Occurrence occurrence = count_occurrence(thread, *signature);
        state.repeats = occurrence.count;
        if (!signature->is_low_interest)
            state.has_just_created = thread.registers.orig_rax == SYS_clone && thread.registers.rax != 0;
        plan_inspection(thread, state, occurrence);

        if (strategy_.has_priorities && !state.priority)
            return commit_switch(state, {point, draw_priority(point)});
        const bool has_finer_points = thread.process.threads.size() > 1 && strategy_.focus != Focus::events;
        if (occurrence.should_switch(strategy_.event_odds *
                                     (has_finer_points ? 2 * strategy_.low_interest_factor : 1)))
            return demote(state, point, occurrence.prng);
        if (strategy_.has_priorities && state.priority != 0U && has_woken_another(thread) &&
            occurrence.prng.one_in(1 + occurrence.count / 4))
            return commit_switch(state, {point, state.priority.value_or(0)});
        return std::nullopt;
    }

    std::optional<Switch> at_lock(Thread& thread, const SwitchPoint& point, GuestAddress /*data*/) override {
        PolicyThreadState& state = thread_states_[thread.id];
        state.locks_left = ++work_.locks < get_max_locks() ? state.locks_left - 1 : 0;
        Occurrence occurrence = count_occurrence(thread, get_lock_signature(thread));
        // Otherwise the remaining steps would be spent on a loop.
        state.steps_left = 0;
        if (occurrence.prng.one_in(strategy_.inspect_odds * occurrence.count * occurrence.count))
            plan_steps(state, occurrence.prng);
        if (strategy_.skips_thread_creation && state.has_just_created) return std::nullopt;
        return occurrence.should_switch(strategy_.lock_odds) ? demote(state, point, occurrence.prng)
                                                             : std::nullopt;
    }

    std::optional<Switch> at_step(Thread& thread, const SwitchPoint& point, const Access& access) override {
        PolicyThreadState& state = thread_states_[thread.id];
        if (state.steps_left == 0) return std::nullopt;
        state.steps_left = ++work_.steps < get_max_steps() ? state.steps_left - 1 : 0;
        Occurrence occurrence = count_occurrence(thread, get_step_signature(thread, access));
        return occurrence.should_switch(strategy_.step_odds *
                                        (access.is_in_runtime ? strategy_.low_interest_factor : 1))
                   ? demote(state, point, occurrence.prng)
                   : std::nullopt;
    }

    bool needs_steps(const SwitchPoint& point) const override {
        return thread_states_.at(point.thread).steps_left > 0;
    }
    bool needs_locks(const SwitchPoint& point) const override {
        return thread_states_.at(point.thread).locks_left > 0;
    }

    std::optional<uint64_t> get_events_until_next_check(const Thread& thread) const override {
        if (tasks_.threads.size() == 1) return std::nullopt;
        // A prime, so that it does not fall in step with a loop.
        constexpr uint64_t max_stride = 61;
        const auto state = thread_states_.find(thread.id);
        return state == thread_states_.end() ? 1 : std::min(1 + state->second.repeats / 32, max_stride);
    }

private:
    // Per-thread state.
    struct PolicyThreadState {
        std::unordered_map<uint64_t, uint64_t> occurrences;  // by key
        uint64_t repeats = 0;                                // of its last call
        std::optional<uint32_t> priority;
        bool has_just_created = false;
        int64_t steps_left = 0;
        int64_t locks_left = 0;
    };

    // One occurrence of an operation. It has its own PRNG, so a change elsewhere shifts no choice.
    struct Occurrence {
        uint64_t count;
        Odds discount;
        Prng prng;

        bool should_switch(Odds odds) {
            return odds * discount != never && prng.one_in(odds * discount * count);
        }
    };

    Occurrence count_occurrence(const Thread& thread, const OperationSignature& signature) {
        auto& occurrences = thread_states_[thread.id].occurrences;
        const uint64_t serial = ++occurrences[signature.key];
        const GuestId owner = strategy_.coupling == SwitchCoupling::lockstep ? GuestId::none : thread.id;
        return {signature.context == 0 ? serial : ++occurrences[hash_words(signature.key, signature.context)],
                signature.is_low_interest ? strategy_.low_interest_factor : 1,
                {"switch", hash_words(options_.sched_seed, owner, signature.key, serial)}};
    }

    uint32_t draw_priority(const SwitchPoint& point) const {
        return static_cast<uint32_t>(
            1 + hash_words(options_.sched_seed, point.thread, point.event, point.locks, point.steps) % 1000);
    }

    uint64_t get_max_steps() const { return 2500 + shared_.event_count / 2 + 100 * tasks_.thread_count; }
    uint64_t get_max_locks() const { return 2000 + shared_.event_count / 2 + 100 * tasks_.thread_count; }

    bool has_woken_another(const Thread& thread) const {
        const uint64_t call = thread.registers.orig_rax;
        return call == SYS_clone || call == SYS_fork || scheduler_.has_pending_wakeups();
    }

    void plan_inspection(const Thread& thread, PolicyThreadState& state, Occurrence& occurrence) {
        constexpr uint64_t min_cost_of_traps = 20;
        constexpr int64_t max_locks_per_interval = 1024;
        // Many processes map a shared cache, and few race on it.
        const Odds sharing = thread.process.threads.size() > 1                           ? 1
                             : thread.process.state.shared_access == SharedAccess::write ? 4
                                                                                         : never;
        if (sharing == never ||
            !occurrence.prng.one_in(strategy_.inspect_odds * sharing * (1 + occurrence.count / 3)))
            return;
        plan_steps(state, occurrence.prng);
        if (!strategy_.traps_locks || work_.locks >= get_max_locks()) return;
        state.locks_left = max_locks_per_interval;
        work_.locks +=
            std::max(min_cost_of_traps,
                     get_code_size(thread) / std::max<uint64_t>(options_.chaos.code_bytes_per_lock, 1));
    }

    void plan_steps(PolicyThreadState& state, Prng& prng) const {
        if (strategy_.step_odds != never && work_.steps < get_max_steps())
            state.steps_left = prng.next_log_uniform(128, 4096);
    }

    std::optional<Switch> demote(PolicyThreadState& state, const SwitchPoint& point, Prng& prng) {
        const Thread* overtaken =
            strategy_.coupling == SwitchCoupling::exclusive ? tasks_.find_thread(demoted_) : nullptr;
        if (overtaken != nullptr && overtaken->status == Thread::Status::runnable) return std::nullopt;
        Switch change{point, strategy_.has_priorities && prng.one_in(2) ? draw_priority(point) : 0};
        if (strategy_.delay_odds != never && prng.one_in(strategy_.delay_odds)) {
            // A delay ends as soon as nothing else is due, so a long one is seldom wasted.
            const int64_t longest = strategy_.max_delay_us;
            change.delay =
                microsecond * (prng.one_in(3) ? prng.next_log_uniform(1 + longest / 64, longest) : longest);
        }
        if (change.delay == 0 && !scheduler_.has_starving_thread()) return std::nullopt;
        demoted_ = point.thread;
        return commit_switch(state, change);
    }

    std::optional<Switch> commit_switch(PolicyThreadState& state, const Switch& change) {
        constexpr uint64_t max_switches = 10'000;
        if (++work_.switches > max_switches) return std::nullopt;
        state.priority = change.priority;
        return change;
    }

    const RunOptions& options_;
    SharedState& shared_;
    TaskTable& tasks_;
    Scheduler& scheduler_;
    Strategy strategy_;
    WorkCounters work_;
    GuestId demoted_ = GuestId::none;  // last
    std::unordered_map<GuestId, PolicyThreadState> thread_states_;
};

}  // namespace

bool is_stepping_seed(uint64_t sched_seed) { return Strategy(sched_seed, 0).step_odds != never; }

std::unique_ptr<SwitchPolicy> make_random_policy(const RunOptions& options, SharedState& shared,
                                                 TaskTable& tasks, Scheduler& scheduler) {
    return std::make_unique<RandomSwitchPolicy>(options, shared, tasks, scheduler);
}

}  // namespace reprise
