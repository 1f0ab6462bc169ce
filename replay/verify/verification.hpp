// Runs a command, undoes it, runs it again and compares. The disk is left as the last run left it.
#pragma once

#include <array>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "replay/explain/comparison.hpp"
#include "replay/inputs/host_input_tracker.hpp"
#include "replay/undo/journal.hpp"
#include "replay/verify/output_check.hpp"
#include "replay/verify/text_versions.hpp"

namespace reprise {

enum class AllowedStatus : uint8_t { success, failure, both };

inline bool is_status_allowed(AllowedStatus allowed, int status) {
    return allowed == AllowedStatus::both || (allowed == AllowedStatus::success) == (status == 0);
}

struct VerifyOptions {
    AllowedStatus allowed = AllowedStatus::both;
    std::array<std::string, 2> logs;  // where the guest does not see them
    HostInputTracker::Options inputs;
    bool keep_text = false;  // the hasher of `inputs` has to keep it too

    // Returns the files that may receive the output. Called after run 1, when `tee` has opened its files.
    std::function<std::vector<InodeKey>()> output_files;

    // Called as run 1 or 2 begins, for further observers of it.
    std::function<std::vector<RunObserver*>(int run)> observers;
};

struct Verification {
    // Of the last run.
    RunResult result;
    std::unique_ptr<HostInputTracker> inputs;

    FileTime second_run_start = 0;  // by the host's clock

    // Empty if the first run neither timed out nor finished with an allowed status, and so was the only one.
    std::optional<Comparison> comparison;
    std::vector<OutputDifference> output_differences;
    std::vector<TextVersions> texts;
    std::vector<UndoConflict> left_alone;

    // If there are any, the first run was not undone and was the only one.
    std::vector<UndoConflict> undo_conflicts;
};

// `reader` gets the output of the last run alone. `input` must keep what it reads.
Verification verify(RunOptions options, const VerifyOptions& verify_options, StandardInput& input,
                    RunObserver& reader);

}  // namespace reprise
