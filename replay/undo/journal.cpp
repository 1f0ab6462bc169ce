#include "replay/undo/journal.hpp"

#include <filesystem>

#include <unistd.h>

#include "replay/undo/recorder.hpp"

namespace reprise {
namespace {

// Empty if it was removed.
std::string get_working_directory() {
    std::error_code error;
    return std::filesystem::current_path(error);
}

}  // namespace

UndoJournal::UndoJournal() : working_directory_(get_working_directory()) {}
UndoJournal::~UndoJournal() = default;

void UndoJournal::on_event(const Event& event) {
    write_tracker_.record_event(event);
    constexpr uint64_t events_per_inotify_read = 1024;  // its queue holds 16,384 by default
    if (recorder_ && event.index % events_per_inotify_read == 0) recorder_->read_close_events();
    const bool may_be_notified_call = event.rebound || event.result < 0 || event.use == PathUse::rebind ||
                                      event.use == PathUse::change_metadata;
    if (!recorder_ || !may_be_notified_call) return;
    if (event.file && event.rebound)
        recorder_->resolve_pending(InodeKey{event.file->dev, event.file->ino});
    else
        recorder_->resolve_pending();
}

ByteRange UndoJournal::before_change(const PendingChange& change) {
    return get_recorder().before_change(change);
}

void UndoJournal::on_deferred_change(const DeferredChange& change) { get_recorder().after_change(change); }

UndoJournal::Recorder& UndoJournal::get_recorder() {
    if (!recorder_) recorder_ = std::make_unique<Recorder>(write_tracker_);
    return *recorder_;
}

std::vector<UndoConflict> UndoJournal::find_conflicts() {
    return recorder_ ? recorder_->find_conflicts() : std::vector<UndoConflict>();
}

std::vector<UndoConflict> UndoJournal::undo() {
    const std::unique_ptr<Recorder> recorder = std::move(recorder_);
    if (!recorder) return {};
    std::vector<UndoConflict> conflicts = recorder->undo();
    // A directory that the guest removed comes back as a new one, in which the next run has to start.
    if (get_working_directory().empty() && !working_directory_.empty() &&
        ::chdir(working_directory_.c_str()) != 0)
        conflicts.push_back({working_directory_, "it could not be entered again"});
    return conflicts;
}

}  // namespace reprise
