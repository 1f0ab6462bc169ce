// The digest of a file that a guest maps or executes.
#pragma once

#include <cstdint>

namespace reprise {

// Never returns 0. A file over 256 MiB, which a guest reads only in part, is identified by size and mtime.
uint64_t compute_content_digest(int fd);

}  // namespace reprise
