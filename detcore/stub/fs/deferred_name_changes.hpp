// A syscall that only adds a name, or removes one from a guest-created file, destroys nothing that observers
// must save. After the first change to a directory, such changes are reported afterwards in batches, which
// saves a stop for each.
#pragma once

#include "detcore/stub/fs/path.hpp"

namespace reprise::stub {

// The last component of a path, captured before a syscall that may add or remove it.
class DeferredNameChange {
public:
    DeferredNameChange() = default;
    explicit DeferredNameChange(const Path& path);

    // If false, observers must be notified before the change.
    explicit operator bool() const { return directory_ != 0; }

    // Call after the syscall succeeded. Does nothing if the change could not be deferred.
    void report(NameChange change, Inode& file) const;

private:
    Slot directory_ = 0;
    std::string_view name_;
};

// The state of a path's last component, which decides whether its change can be deferred.
struct DirectoryEntryState {
    bool is_absent = false;
    Inode* guest_file = nullptr;  // a regular file that the guest made
    NameChange removal = NameChange::removed;
};
DirectoryEntryState get_entry_state(const Path& path);

}  // namespace reprise::stub
