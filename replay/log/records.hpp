// What a run log holds after its RunSetup. There are digests in it, and no bytes of files or output.
#pragma once

#include <cerrno>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/sha256.hpp"
#include "detcore/api/run_options.hpp"
#include "hostinput/identity.hpp"
#include "replay/inputs/file_identity.hpp"

namespace reprise {

// The state of one host path component when the guest resolved a path through it. Precedes that event in the
// log.
struct HostNode {
    std::string path;                      // with no symlink above the last component
    std::optional<FileMetadata> metadata;  // empty if nothing was there
    std::string target;                    // of a symlink
    bool by_guest = false;                 // the guest may have modified it
};

// The hash of one version of a host file, or of a directory's listing.
struct HostContent {
    HostFileIdentity identity;
    Sha256Digest digest;
    std::vector<std::string> names;  // of a directory, sorted
};

// An entry of the run's WrittenState.
struct WrittenFile {
    std::string path;
    uint32_t mode = 0;
    Sha256Digest digest;
};

struct EventStack {
    uint64_t event = 0;
    Stack stack;
};

struct OutputDigest {
    uint64_t size = 0;
    uint64_t hash = 0;

    bool operator==(const OutputDigest&) const = default;
};

// The last record.
struct RunEnd {
    ExitReason ending = ExitReason::finished;
    int status = 0;
    bool output_closed = false;  // Reprise's stdout or stderr was closed by its reader
    uint64_t events = 0;
    std::optional<uint64_t> interrupted_after;
    OutputDigest out;
    OutputDigest err;
    std::vector<std::string> uncontrolled;
    Schedule schedule;
    bool lists_written_files = true;  // a recording's log does not

    bool has_passed() const { return ending == ExitReason::finished && status == 0; }

    // Whether a bound or an external event ended the run, so that its end point is not deterministic.
    bool is_truncated() const {
        return output_closed || ending == ExitReason::output_bound || ending == ExitReason::memory_bound ||
               ending == ExitReason::timeout || ending == ExitReason::cpu_limit ||
               ending == ExitReason::interrupted;
    }
};

// The order is part of the format.
using LogRecord = std::variant<Event, ThreadStart, HostNode, HostContent, WrittenFile, EventStack, RunEnd>;

inline bool is_path_missing(const Event& event) {
    return event.result == -ENOENT || event.result == -ENOTDIR;
}

}  // namespace reprise
