// Logs how the guest's paths resolve on the host, so that a changed symlink or directory can be identified
// later. A path is walked on first access, and again only when its lookup result changes.
#pragma once

#include <string>
#include <unordered_map>
#include <unordered_set>

#include "replay/inputs/host_input_tracker.hpp"
#include "replay/log/log_writer.hpp"

namespace reprise {

class PathResolutionLog {
public:
    explicit PathResolutionLog(LogWriter& log) : log_(log) {}

    // Call it before the event is logged.
    void record(const Event& event);
    void record(const FirstAccess& first_access);
    void record(const PendingChange& change);
    void record(const DeferredChange& change);

    // Logs the hashes of the accessed files.
    void finish(const HostInputTracker& watch);

private:
    // The result of the guest's last lookup of a path.
    struct LookupResult {
        int64_t error = 0;
        size_t file = 0;  // hashes, so that 200,000 paths stay small
        size_t link = 0;
        uint64_t link_text = 0;
    };

    enum class LookupChange : uint8_t { none, first_access, different_result };

    void record_parent_directory(std::string_view path);
    LookupChange update_lookup_result(const Event& event);
    bool walk_and_check(std::string_view path, const Event& event, bool trusts_event = false);
    HostNode stat_node(const std::string& path) const;
    bool may_be_guest_modified(std::string_view path) const;
    void record_modification(const std::string& path, bool moves);

    template <typename Value>
    using ByPath = std::unordered_map<std::string, Value, PathHash, std::equal_to<>>;

    LogWriter& log_;
    ByPath<LookupResult> lookup_results_;  // by the path that the guest used
    ByPath<HostNode> component_cache_;     // directories and symlinks seen as path components
    // path hashes of the directories that hold guest-created files
    std::unordered_set<size_t> directories_;
    std::unordered_set<size_t> touched_;  // hashes of the paths that the guest tried to change
    std::unordered_set<size_t> moved_;    // hashes of renamed paths, which affect their whole subtree
};

}  // namespace reprise
