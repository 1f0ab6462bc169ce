// Where the two logs of a verification are written, and how long they stay.
#pragma once

#include <array>
#include <optional>
#include <string>

#include "base/locked_directory.hpp"

namespace reprise {

// The logs are written in the state directory, hidden from the guest, and the destructor removes them unless
// kept.
class LogPair {
public:
    // Without a `directory` they are kept in the state directory, which holds only the latest ten pairs.
    explicit LogPair(const std::optional<std::string>& directory);

    const std::array<std::string, 2>& files() const { return files_; }  // absolute

    // Keeps those of the first `runs` runs, which moves them.
    void keep(size_t runs);

private:
    std::optional<std::string> directory_;
    LockedDirectory drafts_;
    std::array<std::string, 2> files_;
};

// Removes the unfinished logs of killed invocations.
void remove_abandoned_logs();

}  // namespace reprise
