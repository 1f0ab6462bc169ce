// Converts the file metadata of an event to the identity that host input records use.
#pragma once

#include "detcore/api/event.hpp"
#include "hostinput/identity.hpp"

namespace reprise {

inline HostFileIdentity to_file_identity(const FileMetadata& facts) {
    return {facts.dev, facts.ino, facts.size, facts.mtime_sec, facts.mtime_nsec};
}

}  // namespace reprise
