// The supervisor process, and its reports to the owner.
#pragma once

#include <array>

#include "sandbox/launch.hpp"

namespace reprise {

// One message on the control socket (SOCK_SEQPACKET). The owner sends only one byte, in reply to `forked`.
struct SupervisorReport {
    enum class Kind : uint8_t {
        forked,      // `number` is the command's pid; sent by that process, which waits for the reply
        launched,    // `number` is the same, and `failure` says if there was no exec
        exited,      // `number` is the command's status
        all_exited,  // no descendant is left, and the supervisor exits
    };

    Kind kind;
    int number = 0;
    LaunchFailure failure;
};

// Starts the command on `streams`, reaps the tree until it is empty, and kills it once the peer of
// `control_socket` shuts down. Call in a new process with all signals blocked. All descriptors given must be
// 3 or above.
[[noreturn]] void run_supervisor(Launch& launch, const std::array<int, 3>& streams, int control_socket);

}  // namespace reprise
