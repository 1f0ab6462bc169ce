// What the loader shares with mmap.
#pragma once

#include "detcore/stub/fs/files.hpp"

namespace reprise::stub {

// Adds the bytes of a host file to the event: the guest reads them with no call.
void digest_content(Fd fd, Inode& inode);

// Has the tracer patch code that was just mapped.
void patch_mapped_code(Fd fd, const Inode& inode, uint64_t address, uint64_t size, uint64_t offset);

}  // namespace reprise::stub
