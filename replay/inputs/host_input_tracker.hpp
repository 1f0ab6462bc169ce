// Builds a run's side log and host input set from its opens and rebinds.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <unordered_map>
#include <variant>

#include "detcore/api/run_observer.hpp"
#include "hostinput/content_hasher.hpp"
#include "hostinput/input_set.hpp"
#include "hostinput/snapshot.hpp"

namespace reprise {

// A host file or directory as a run first opened it.
struct OpenedInput {
    HostInput input;
    FileMetadata facts;
    std::vector<std::string> names;           // for a directory: the sorted entries that its hash covers
    std::shared_ptr<const std::string> text;  // of a small text file, if the hasher keeps those
};

// Must precede an UndoJournal among a run's observers: saving a file may change its ctime, and a file whose
// ctime changes while it is queued for hashing gets no hash.
class HostInputTracker : public RunObserver {
public:
    struct Options {
        std::optional<std::string> log_file;
        std::span<const HostInputSnapshot> snapshots;  // must outlive the watch

        // Runs that share a hasher hash an unchanged file only once.
        std::shared_ptr<ContentHasher> hasher = std::make_shared<ContentHasher>();

        std::vector<std::string> report_files;  // as in RunOptions: no part of their directory's content
    };

    explicit HostInputTracker(Options options);

    Subscriptions get_subscriptions() const override {
        return {.events = true, .first_accesses = true, .changes = true, .allows_deferred = true};
    }
    void on_event(const Event& event) override;
    void on_first_access(const FirstAccess& first_access) override;
    void on_deferred_access(const DeferredAccess& first_access) override;
    ByteRange before_change(const PendingChange& change) override;

    // Call it when the run is over and before it is undone: waits for the hashes and ends the side log.
    void finish();

    // The rest is for after finish().
    HostInputSet get_inputs() const;
    const PathSet& get_mutated_paths() const { return mutated_; }

    // Looks up by the path that the guest used, even if it later rebound that path.
    std::optional<OpenedInput> find_first_open(std::string_view path) const;

private:
    // One version of a host file, shared by all paths to it.
    struct FileVersion {
        FileMetadata facts;
        FutureContent content;                               // of a file
        std::optional<std::vector<std::string>> names;       // of a directory
        mutable std::optional<Sha256Digest> logged_content;  // of a directory, at its first open
    };
    struct Open {
        FileMetadata facts;
        std::shared_ptr<const FileVersion> version;
    };
    struct UnwrittenOpen {
        HostInputRecord record;
        std::shared_ptr<const FileVersion> version;
    };

    void record_open(const Event& event);
    void record_mutation(std::string_view path);
    void write_log(size_t backlog);
    HostFileIdentity get_identity(const FileMetadata& facts) const;
    std::vector<std::string> get_host_entries(std::string_view path, const FileVersion& version) const;
    std::optional<Sha256Digest> get_content_hash(std::string_view path, const FileVersion* version) const;
    std::optional<Sha256Digest> get_logged_hash(std::string_view path, const FileVersion* version) const;

    Options options_;
    std::optional<HostInputLogWriter> log_;
    // queued behind a pending hash
    std::deque<std::variant<UnwrittenOpen, HostMutationRecord>> unwritten_;
    std::unordered_map<InodeKey, std::shared_ptr<const FileVersion>, InodeKey::Hash> versions_;
    std::unordered_map<std::string, Open, PathHash, std::equal_to<>> first_opens_;
    PathSet mutated_;
    std::map<InodeKey, PathSet> report_file_names_;  // by directory
};

}  // namespace reprise
