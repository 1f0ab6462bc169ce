// Simulates a full disk with RLIMIT_FSIZE, since only root can mount a small file system.
#pragma once

#include "tests/support/command.hpp"

namespace reprise {

// No file that `command` writes may pass 256 KiB.
inline Arguments add_file_size_limit(Arguments command) {
    command.insert(command.begin(), {"sh", "-c", "ulimit -Sf 512; exec \"$@\"", "sh"});
    return command;
}

}  // namespace reprise
