// A private copy of a host file or directory, isolated from changes to the original.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/locked_directory.hpp"
#include "hostinput/identity.hpp"

namespace reprise {

// Lives in the state directory, and keeps modes, mtimes and hard links. Destroyed after write_back(), it
// removes the copy. Otherwise, as after a kill, it leaves that to write_back_abandoned_snapshots().
class HostInputSnapshot {
public:
    // A relative `origin` starts at the working directory. Throws an Error if it cannot be copied.
    explicit HostInputSnapshot(const std::string& origin);
    HostInputSnapshot(HostInputSnapshot&&) = default;
    ~HostInputSnapshot();

    const std::string& origin() const { return origin_; }  // absolute, with symlinks resolved
    const std::string& copy() const { return copy_; }

    // If `reached` is the copy or a part of it: the identity that its original had when it was copied.
    std::optional<HostFileIdentity> origin_identity(const HostFileIdentity& reached) const;

    // Applies the copy's changes to the original, once. On a conflict the original stays and the copy's
    // version is put next to it. Returns a message for each path that differs from the copy.
    std::vector<std::string> write_back();

private:
    std::string origin_;
    LockedDirectory directory_;
    std::string copy_;
    std::map<InodeKey, HostFileIdentity> origins_;
    bool written_back_ = false;
};

// Does the same for copies whose owners have exited, but removes no original. Returns the same messages.
std::vector<std::string> write_back_abandoned_snapshots();

}  // namespace reprise
