#include "detcore/engine/core_placement.hpp"

namespace reprise {

void CorePlacement::place_all(bool spreads) {
    constexpr uint32_t spin_count = 1000;
    const auto place = [&](pid_t task) { spreads ? core_.unpin(task) : core_.pin(task); };
    place(0);
    for (const auto& [id, thread] : tasks_.threads) place(thread->tracee.id());
    shared_.token.spin_count = spreads ? spin_count : 0;
    is_spread_ = spreads;
    contrary_tick_count_ = 0;
}

void CorePlacement::update(size_t busy_thread_count) {
    constexpr unsigned ticks_to_spread = 2;
    constexpr unsigned ticks_to_gather = 8;
    const bool prefers_spread = busy_thread_count > 1 && core_.count_allowed_cores() > 1;
    contrary_tick_count_ = prefers_spread != is_spread_ ? contrary_tick_count_ + 1 : 0;
    if (contrary_tick_count_ >= (is_spread_ ? ticks_to_gather : ticks_to_spread))
        return place_all(prefers_spread);
    if (!is_spread_ && core_.try_claim_exclusive()) place_all(false);
}

}  // namespace reprise
