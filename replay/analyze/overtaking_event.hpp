// The other side of a race: the operation of another thread that must precede the delayed thread's for the
// outcome to flip. `delayed` is a switch of `flipping`, from a run with RunOptions::explains_switches.
#pragma once

#include "replay/analyze/event_collector.hpp"

namespace reprise {

struct Overtaking {
    std::optional<CriticalEvent> event;
    bool follows_interpreter_switch = false;  // the delay only made an interpreter pass on its global lock
};

Overtaking find_overtaking(TrialRunner& trials, const Variation& flipping, const AppliedSwitch& delayed,
                           bool may_race_in_memory);

}  // namespace reprise
