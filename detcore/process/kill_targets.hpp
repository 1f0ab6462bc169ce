// Which processes kill's pid argument selects. It can select only guests.
#pragma once

#include "detcore/abi/types.hpp"

namespace reprise {

struct ProcessIds {
    GuestId process;
    GuestId group;
};

constexpr bool is_kill_target(GuestId argument, ProcessIds sender, ProcessIds candidate) {
    if (value(argument) > 0) return candidate.process == argument;
    if (value(argument) == 0) return candidate.group == sender.group;
    if (value(argument) == -1) return candidate.process != sender.process;
    return -value(candidate.group) == value(argument);
}

}  // namespace reprise
