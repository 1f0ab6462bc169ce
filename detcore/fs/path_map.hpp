// The one translator between the guest's paths and the host's: the private TMPDIR, snapshots and /proc.
#pragma once

#include "detcore/api/diagnostics.hpp"
#include "detcore/api/run_options.hpp"
#include "detcore/fs/private_directory.hpp"
#include "detcore/fs/tmpdir_retention.hpp"
#include "detcore/host/host_queries.hpp"
#include "detcore/task/task.hpp"

namespace reprise {

struct HostPath {
    std::string path;
    PathTranslation translation{.descriptor = Fd::none};
    long error = 0;
    std::string
        resolved_guest_path{};  // if not empty, the guest's name for it with /proc/self and the like resolved
};

class PathTranslator {
public:
    static constexpr int max_links = 40;

    PathTranslator(const RunOptions& options, SharedState& shared, Diagnostics& diagnostics,
                   HostQueries& host_queries);

    // For paths with no symlink in them.
    std::string to_host(std::string_view path) const;
    std::string to_guest(std::string_view path) const;

    // Removes Reprise's report files from `directory` if it holds nothing else, so that the guest's rmdir
    // succeeds.
    void remove_report_files(std::string_view directory) const;

    // The guest-visible name of entry `name` of `host_directory`; empty if it is hidden.
    std::string_view get_visible_name(std::string_view host_directory, std::string_view name) const;

    // Whether any entry of `host_directory` may be hidden or renamed.
    bool filters_entries_of(std::string_view host_directory) const;

    const std::string& get_host_tmpdir() const { return redirects_.front().copy; }

    // After the run: removes TMPDIR, or keeps it if it may hold an only copy, and notes that in the result.
    void dispose_tmpdir(const RunOptions& options, RunResult& result) const;

    TmpdirRetention& get_tmpdir_retention() { return tmpdir_retention_; }

    void set_initial_cwd(Thread& thread) const;

private:
    SharedState& shared_;
    Diagnostics& diagnostics_;
    HostQueries& host_queries_;
    PrivateDirectory private_directory_;
    TmpdirRetention tmpdir_retention_;
    std::vector<Redirect> redirects_;
    std::set<std::string, std::less<>> report_files_;
};

}  // namespace reprise
