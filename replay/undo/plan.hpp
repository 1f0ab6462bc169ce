// The undo plan: a run's changes as steps to revert in reverse order, and its on-disk format.
#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/unique_fd.hpp"
#include "replay/undo/attributes.hpp"
#include "replay/undo/write_tracker.hpp"

namespace reprise {

// An index into UndoPlan::files. Unlike an inode number it is never reused, and passes to a file's copy.
using FileId = uint32_t;

struct PlannedFile {
    InodeKey inode;
    WriteBounds bounds;
    uint64_t externally_modified = 0;  // another process was seen to write it during the run
};

struct SavedRange {
    uint64_t offset;
    uint64_t size;
    uint64_t stored_at;  // in the JournalStore
};

struct SavedState {
    FileAttributes before;
    FileAttributes after;  // of a change of attributes
    std::vector<SavedRange> ranges;
    std::string link_target;
    uint64_t listing = 0;
    uint8_t is_complete = 0;  // a removed file can be recreated from this state alone
};

// Paths are as of the step, which is their state again once all later steps are reverted.
struct UndoStep {
    enum class Kind : uint32_t {
        none,
        made,        // `path` is a name of a file that the guest made
        linked,      // `path` is a new name of a host file
        removed,     // `path` was unlinked or replaced
        moved,       // from `path` to `path2`
        exchanged,   // `file` was at `path`, and `other` at `path2`
        written,     // added at a file's first write; covers all its writes
        attributes,  // chmod, chown, utimes, setxattr
        entries,     // added before a directory's first entry change, to restore its mtime
    };

    Kind kind = Kind::none;
    FileId file = 0;
    FileId other = 0;
    std::string path;
    std::string path2;
    std::unique_ptr<SavedState> saved;  // for removed, written, attributes and entries
};

struct UndoPlan {
    std::deque<PlannedFile> files;
    std::deque<UndoStep> steps;
};

// Preallocates disk space for a growing plan, so that ENOSPC occurs before the guest's change.
class PlanDraft {
public:
    explicit PlanDraft(const std::string& directory);
    void reserve_more(uint64_t size);

private:
    friend class CommittedPlan;

    std::string directory_;
    UniqueFd fd_;
    uint64_t needed_ = 0;
    uint64_t reserved_ = 0;
};

// A plan on disk with its progress. Each update is one small write, which a kill cannot tear.
class CommittedPlan {
public:
    CommittedPlan(PlanDraft draft, UndoPlan plan);

    // Empty if the run in `directory` was killed before its undo began. Throws an Error if it is unreadable.
    static std::optional<CommittedPlan> open(const std::string& directory);

    const UndoPlan& get_plan() const { return plan_; }
    bool is_resumed() const { return resumed_; }
    FileTime get_commit_time() const { return header_.commit_time; }
    size_t get_steps_left() const { return header_.steps_left; }
    bool has_step_begun() const { return header_.step_begun != 0; }

    void begin_step();
    void finish_step();
    void replace_inode(FileId file, InodeKey inode);

private:
    static constexpr uint64_t format = 0x31'6f'64'6e'75'70'65'72;  // "repundo1"
    struct Header {
        uint64_t format = CommittedPlan::format;
        FileTime commit_time = 0;
        uint64_t steps_left = 0;
        uint64_t step_begun = 0;
    };

    CommittedPlan() = default;
    template <typename Archive>
    void transfer(Archive& archive);
    template <typename T>
    void update(uint64_t offset, const T& value);

    std::string path_;
    UniqueFd fd_;
    Header header_;
    UndoPlan plan_;
    bool resumed_ = false;
};

}  // namespace reprise
