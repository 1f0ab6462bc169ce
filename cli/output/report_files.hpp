// The files that Reprise is asked to write: logs, summaries and reports.
#pragma once

#include <sys/stat.h>

#include <optional>
#include <string>
#include <vector>

#include "base/unique_fd.hpp"
#include "detcore/api/run_options.hpp"

namespace reprise {

// Throws an Error if `path`, the value of `option`, cannot be written. Returns its real path, unless it is a
// stream or a device.
std::optional<std::string> check_output_file(std::string_view option, const std::string& path);

// Throws an Error unless `path` is a writable directory, or can be created in an existing one.
void check_output_directory(std::string_view option, const std::string& path);

// Adds `file`, the value of `option` if given, to the run's report files without modifying it. Throws an
// Error if it is not writable or already claimed.
void claim_report_file(RunOptions& options, std::string_view option, const std::optional<std::string>& file);

// Throws an Error if `file`, the value of `option` if that was given, is `input` under any name.
void refuse_to_overwrite(const std::string& input, std::string_view option,
                         const std::optional<std::string>& file);

// Whether `path` needs a placeholder until the result is known. A stream has no stale result, and would get
// both.
bool needs_placeholder(const std::optional<std::string>& path);

// Keeps a run's report files open: they are hidden from the guest, and are lost if it removes their seemingly
// empty directory.
class ReportFileGuard {
public:
    ReportFileGuard() = default;
    ReportFileGuard(const ReportFileGuard&) = delete;
    ReportFileGuard& operator=(const ReportFileGuard&) = delete;
    ~ReportFileGuard();  // restores the files still held, such as an older recording

    // Call before each run. Undo does not track report files, so this reverts their removal by the previous
    // run.
    void hold_open(const RunOptions& options);

    // Call after the last write. Also creates the directories of files not yet written.
    void restore();

private:
    struct OpenFile {
        std::string path;
        UniqueFd fd;  // if it exists already
        timespec directory_mtime;

        void restore() const;
        void undo_removal() const;
    };

    std::vector<OpenFile> files_;
};

}  // namespace reprise
