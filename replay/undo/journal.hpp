// Saves what a run is about to change on disk, and puts it back afterwards.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "detcore/api/run_observer.hpp"
#include "replay/undo/write_tracker.hpp"

namespace reprise {

// A path that undo did not restore.
struct UndoConflict {
    std::string path;
    std::string reason;  // such as "another process changed it"
};

// Watches one run. Destroyed without undo(), it leaves the disk as the run left it.
class UndoJournal : public RunObserver {
public:
    UndoJournal();
    ~UndoJournal() override;

    Subscriptions get_subscriptions() const override {
        return {.events = true, .changes = true, .allows_deferred = true};
    }
    void on_event(const Event& event) override;

    // Throws an Error if it cannot save what the change would destroy.
    ByteRange before_change(const PendingChange& change) override;
    void on_deferred_change(const DeferredChange& change) override;

    // The files that the guest changed and that another process uses or has written, which undo() would leave
    // alone. Call it when no guest process is left; later calls return the same.
    std::vector<UndoConflict> find_conflicts();

    // Call it once, as soon as no guest process is left. On a full or failing disk it throws an Error,
    // and leaves the rest to recover().
    std::vector<UndoConflict> undo();

private:
    class Recorder;
    Recorder& get_recorder();

    std::string working_directory_;
    WriteTracker write_tracker_;
    std::unique_ptr<Recorder> recorder_;  // from the first change on
};

}  // namespace reprise
