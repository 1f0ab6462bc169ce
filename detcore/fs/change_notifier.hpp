// Notifies observers of the guest's file system changes, using host paths.
#pragma once

#include <unordered_map>

#include "detcore/api/run_observer.hpp"
#include "detcore/fs/path_map.hpp"
#include "detcore/task/task.hpp"

namespace reprise {

class ChangeNotifier {
public:
    ChangeNotifier(SharedState& shared, PathTranslator& paths, std::span<RunObserver* const> observers)
        : shared_(shared), paths_(paths), observers_(observers) {}

    // Serves UpcallKind::notify_change.
    void notify_change(const Thread& thread, Upcall& upcall);

    // Notifies observers unless the path is private. Returns the byte range that needs no further
    // notification.
    ByteRange notify_by_location(const PendingChange& change);

    // Serves UpcallKind::widen_mapping.
    void notify_mapping_growth(const Thread& thread, uint64_t address, uint64_t size);

    // See detcore/stub/fs/deferred_name_changes.hpp.
    void report_deferred_changes();

private:
    bool is_on_disk(std::string_view path);
    ByteRange notify_observers(const PendingChange& change);
    void notify_tmpdir_crossing(const PendingChange& change);
    void notify_private_metadata(const std::string& path);

    // Deferred changes identify their directory by inode, so its path must be cached.
    void track_directories(const PendingChange& change);
    void cache_parent_directory(const std::string& path);
    void invalidate_directories_if_moved(const std::string& path);

    SharedState& shared_;
    PathTranslator& paths_;
    std::span<RunObserver* const> observers_;
    std::unordered_map<Slot, std::string> directory_paths_;  // host path by directory inode
};

}  // namespace reprise
