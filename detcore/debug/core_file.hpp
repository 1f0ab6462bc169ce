// Writes a stopped process as an ELF core file.
#pragma once

#include "detcore/api/debugger.hpp"

namespace reprise {

struct CoreSummary {
    GuestId process;
    GuestId thread;  // a debugger selects it first
    int signal;      // zero if the process has not crashed
};

// `fd` is an empty file, which gets at most `max_size` bytes. False, with errno set, on an error.
bool write_core_file(int fd, const StoppedProcess& process, const CoreSummary& summary,
                     uint64_t max_size = UINT64_MAX);

}  // namespace reprise
