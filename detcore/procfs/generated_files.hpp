// Generated files: the stub asks the tracer for their content.
#pragma once

#include "detcore/procfs/sources.hpp"

namespace reprise {

// Serves UpcallKind::read_generated.
long handle_generated_read(const procfs::Sources& sources, Thread& thread, const SyscallArgs& args);

}  // namespace reprise
