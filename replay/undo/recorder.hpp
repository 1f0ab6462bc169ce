// Builds an undo plan while the guest runs. A notified syscall may fail, so what it would destroy is saved
// first, and a step is added only once the disk shows that it succeeded.
#pragma once

#include <deque>
#include <functional>
#include <unordered_map>

#include "replay/undo/journal.hpp"
#include "replay/undo/range_set.hpp"
#include "replay/undo/store.hpp"
#include "replay/undo/writer_counter.hpp"

namespace reprise {

class UndoJournal::Recorder {
public:
    explicit Recorder(WriteTracker& ledger) : write_tracker_(ledger) {}

    // Checks the effect of the last notified syscall. `opened` is the file that it opened, if known.
    void resolve_pending(std::optional<InodeKey> opened = std::nullopt);
    ByteRange before_change(const PendingChange& change);
    void after_change(const DeferredChange& change);
    void read_close_events() { writers_.read_events(); }
    const std::vector<UndoConflict>& find_conflicts();
    std::vector<UndoConflict> undo();

private:
    struct Writes {
        SavedState* saved;  // of the file's `written` step
        RangeSet covered;
        uint64_t notification_count = 0;
    };
    struct Tracked {
        bool guest_made = false;
        bool entries_saved = false;  // a host directory that has its `entries` step
        bool on_undo_path = false;   // a guest's directory that some step needs to exist
        bool linked_to_store = false;
        std::optional<size_t> made_step;
        std::unique_ptr<Writes> writes;
    };
    // The file at a path when the syscall was notified.
    struct Entry {
        std::string path;
        struct stat status{};
        FileId file = 0;
    };
    // A path that the notified syscall will remove if it succeeds.
    struct PendingRemoval {
        Entry entry;
        std::unique_ptr<SavedState> saved;
        bool newly_linked = false;
        bool departing = false;  // as in PendingChange
    };

    static constexpr uint64_t plan_bytes_per_change = 96;

    // recorder.cpp
    FileId track(InodeKey inode, bool guest_made);
    std::optional<Entry> look_up(const std::string& path);
    bool is_guest_file(const Entry& entry) const;
    UndoStep& add_step(UndoStep::Kind kind, FileId file, std::string path);
    ByteRange before_write(const PendingChange& change);
    void before_attributes(const std::string& path);
    std::optional<std::string> get_persistent_path(const Entry& entry);
    static UniqueFd open_to_save(const Entry& entry);

    // recorder_conflicts.cpp
    WriteBounds get_write_bounds(FileId file) const;

    // recorder_names.cpp
    void before_create(const std::string& path);
    void before_filled_create(const std::string& path);
    void resolve_create(std::string name, std::optional<InodeKey> opened);
    void before_move_in(const std::string& from, const std::string& to);
    void add_moved_in(std::string path, const struct stat& status);
    void before_link(const std::string& path);
    void before_remove(const std::string& path, bool departing);
    void before_rename(const std::string& from, const std::string& to, bool exchange);
    std::optional<FileId> before_entry_change(const std::string& path);
    std::shared_ptr<PendingRemoval> prepare_removal(Entry entry, bool likely);
    void resolve_removal(PendingRemoval& removal, FileId directory, bool removed);
    void add_made(FileId file, std::string path);
    void add_moved(const Entry& entry, const std::string& to);
    void drop_made_step(const Entry& entry);
    void untrack(FileId file);

    WriteTracker& write_tracker_;
    UndoPlan plan_;
    std::deque<Tracked> tracked_;  // beside plan_.files
    std::unordered_map<InodeKey, FileId, InodeKey::Hash> by_inode_;
    std::optional<std::string> creating_;   // from the last notified call, if it creates a file
    std::function<void()> pending_action_;  // otherwise, the check to run after it
    std::string last_directory_;            // of the last call, if that created too
    WriterCounter writers_;
    std::optional<std::vector<UndoConflict>> conflicts_;
    JournalStore store_;
    PlanDraft draft_{store_.get_directory().get_path()};
};

}  // namespace reprise
