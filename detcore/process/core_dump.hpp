// Dumps the core of a crashed guest, if its RLIMIT_CORE allows. The kernel cannot, since it never gets the
// signal.
#pragma once

#include "detcore/api/run_options.hpp"
#include "detcore/fs/change_notifier.hpp"

namespace reprise {

// For a process that is about to exit with the wait status `status`. A note in `result` names the file.
void dump_core_if_enabled(Thread& thread, int status, const RunOptions& options, ChangeNotifier& changes,
                          RunResult& result);

}  // namespace reprise
