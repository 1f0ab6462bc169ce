// The state that /proc and /sys are generated from.
#pragma once

#include "detcore/api/diagnostics.hpp"
#include "detcore/fs/path_map.hpp"
#include "detcore/host/credentials.hpp"
#include "detcore/terminal/terminals.hpp"

namespace reprise::procfs {

struct Sources {
    const RunOptions& options;
    SharedState& shared;
    const TaskTable& tasks;
    OpenFiles& open_files;
    const PathTranslator& paths;
    const CredentialReader& credentials;
    Terminals& terminals;
    HostQueries& host_queries;
    Diagnostics& diagnostics;
};

}  // namespace reprise::procfs
