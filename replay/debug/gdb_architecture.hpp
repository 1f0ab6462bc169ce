// x86-64 Linux as gdb's protocol describes it: the register set and the signal numbers.
#pragma once

#include "detcore/api/debugger.hpp"

namespace reprise {

// The XML target description.
std::string describe_target();

// The bytes of all registers, in the order of the description.
std::string serialize_registers(const StoppedProcess& process, GuestId thread);

int to_gdb_signal(int signal);

}  // namespace reprise
