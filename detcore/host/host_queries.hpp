// The tracer's own host queries. Any value that can reach the guest must be obtained here, so that it is
// recorded and a replay does not query the host.
#pragma once

#include <cerrno>
#include <functional>
#include <optional>
#include <string>

#include "detcore/abi/inode_table.hpp"
#include "detcore/api/run_options.hpp"

namespace reprise {

class HostQueries {
public:
    HostQueries(SharedState& shared, const RunOptions& options);

    // On failure `query_host` returns nullopt and sets errno; so does query_string.
    using OptionalString = std::optional<std::string>;
    OptionalString query_string(const std::function<OptionalString()>& query_host);

    // For trivially copyable results.
    template <typename Live>
    auto query(Live query_host) {
        decltype(query_host()) result{};
        if (mode_ != HostMode::replaying) result = query_host();
        if (mode_ != HostMode::live) record_or_replay(&result, sizeof result);
        return result;
    }

    OptionalString read_file(const std::string& path);
    OptionalString read_link(const std::string& path);
    std::optional<FileStatus> stat_file(int dir_fd, const std::string& name, int flags);

    // The command's initial rlimits affect syscall results. A replay applies the recorded ones, capped by its
    // own hard limits.
    void apply_rlimits(pid_t command);

    // Flushes the result buffer when recording, refills it when replaying. Called by upcall and at the end of
    // a run.
    void cycle_result_buffer();

    // At the end of a replay, for RecordedHost::on_written_file.
    void report_written_files();

private:
    void record_or_replay(void* result, size_t size);

    SharedState& shared_;
    const RunOptions& options_;
    HostMode mode_;
};

}  // namespace reprise
