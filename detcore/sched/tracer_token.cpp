#include "detcore/sched/tracer_token.hpp"

namespace reprise {

TracerToken::TracerToken(const RunOptions& options, SharedState& shared, RunResult& result)
    : options_(options),
      shared_(shared),
      stream_(shared.timing_log,
              options.schedule_to_follow ? std::string_view(options.schedule_to_follow->timing_log) : "",
              result.schedule.timing_log) {}

void TracerToken::activate(bool is_following) {
    shared_.token.is_active = is_active_ = is_held_ = true;
    shared_.token.lock = token_is_held;
    shared_.timing_log.is_following = is_following;
    stream_.cycle();
    skip_to(shared_.now);
    // Reprise has taken some time to start since it chose the present as the epoch.
    if (options_.timing == Timing::real && !options_.is_epoch_explicit)
        shared_.timing_log.clock_origin -= std::max<int64_t>(
            read_host_clock(CLOCK_REALTIME) - value(shared_.now + shared_.settings.epoch), 0);
}

void TracerToken::skip_to(VirtualTime time) {
    shared_.timing_log.clock_origin = read_host_clock(CLOCK_MONOTONIC) - value(time);
}

bool TracerToken::try_acquire() {
    Token& token = shared_.token;
    for (uint32_t spins_left = token.spin_count; !is_held_;) {
        is_held_ = try_lock_token(token, token_is_held);
        uint32_t word = token.lock;
        if (is_held_ || word == 0) continue;
        if (spins_left > 0) {
            spins_left--;
            __builtin_ia32_pause();
        } else if (token.lock.compare_exchange_strong(word, word | token_is_requested)) {
            break;
        }
    }
    return is_held_;
}

void TracerToken::take_from_holder() {
    is_held_ = true;
    shared_.token.lock &= ~token_is_requested;
}

void TracerToken::release() {
    is_held_ = false;
    if (!try_release_token(shared_, find_next_actor())) throw make_stub_corruption_error();
}

Slot TracerToken::find_holder() const {
    if (is_held_) return 0;
    // A thread names itself just after it has locked the token, and a direct handoff changes only the name.
    const Slot named = std::atomic_ref(shared_.time_slice.thread).load();
    return named != 0 ? named : shared_.token.lock >> token_slot_shift;
}

Actor TracerToken::find_next_actor() {
    if (needs_cycling(shared_.timing_log)) stream_.cycle();
    return reprise::find_next_actor(shared_.timing_log);
}

void TracerToken::begin_step(Actor actor) {
    find_next_actor();
    force_clock_sample(shared_.timing_log);
    reprise::begin_step(shared_, actor, actor == Actor::tracer ? microsecond : 100 * microsecond);
}

void TracerToken::stop_following() {
    shared_.timing_log.is_following = false;
    skip_to(shared_.now);
}

}  // namespace reprise
