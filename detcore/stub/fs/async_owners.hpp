// O_ASYNC, and the owner that it signals. See detcore/abi/async_owners.hpp.
#pragma once

#include "detcore/stub/fs/files.hpp"

namespace reprise::stub {

// To be called before the kernel is given the new state of O_ASYNC.
void prepare_async(Fd fd, bool is_on);

// F_NOTIFY.
long watch_directory(Fd fd);

// F_SETOWN, F_GETOWN, their _EX forms, F_SETSIG and F_GETSIG.
long control_owner(Fd fd, int command, uint64_t argument);

}  // namespace reprise::stub
