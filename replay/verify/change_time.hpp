// Determines during which run of a verification the host changed a file.
#pragma once

#include "replay/verify/verification.hpp"

namespace reprise {

// Returns 1 or 2. A change between the runs counts as 1. Reads the disk, so call it soon after run 2.
int find_changing_run(const HostFileChange& file, const Verification& verification);

}  // namespace reprise
