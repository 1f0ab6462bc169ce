// Helpers for the syscalls that duplicate a descriptor.
#pragma once

#include "detcore/stub/fs/files.hpp"

namespace reprise::stub {

// Registers the descriptor in `result` as a duplicate of `file`, and returns it.
long register_duplicate(long result, FileDescription& file, bool close_on_exec);

// Raises the soft RLIMIT_NOFILE for the stub's own descriptors, within the hard limit. Returns the limit to
// restore; descriptors opened meanwhile stay valid.
rlimit raise_descriptor_limit();
void set_descriptor_limit(const rlimit& limit);

}  // namespace reprise::stub
