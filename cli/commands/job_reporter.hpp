// What `record` does for a CI job: keeps a baseline of a passing run, and explains a failing one against it.
#pragma once

#include <optional>
#include <string>

#include "cli/run/single_run.hpp"
#include "replay/baseline/input_profile.hpp"
#include "replay/undo/journal.hpp"

namespace reprise {

struct JobFlags {
    std::optional<std::string> baseline;
    std::optional<std::string> report;
    std::optional<std::string> rerun_report;
};

void add_job_flags(CommandLine& command_line, JobFlags& flags);

class JobReporter {
public:
    // Reads the baseline, and claims the files in `options`. Throws an Error for a bad flag.
    JobReporter(const JobFlags& flags, const SingleRunFlags& run_flags, RunOptions& options);

    bool needs_recording() const { return flags_.baseline || flags_.report; }
    std::vector<RunObserver*> get_observers();

    // `recording_path` is the finished recording, if needs_recording(), and `recording_name` its final name.
    // The job's status must not depend on this, so errors are printed and not thrown.
    void finish(const RunResult& result, const std::string& recording_path,
                const std::string& recording_name);

private:
    void report_failure(const RunResult& result, const std::string& recording_path,
                        const std::string& recording_name);
    bool can_rerun(const RunResult& result);
    void rerun();

    const JobFlags& flags_;
    const SingleRunFlags& run_flags_;
    const RunOptions& options_;
    std::optional<InputProfile> baseline_;
    std::optional<UndoJournal> journal_;
};

}  // namespace reprise
