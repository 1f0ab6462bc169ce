// The inputs that differ between two runs, grouped and ranked by how near they are to the failure.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "replay/baseline/path_differences.hpp"

namespace reprise {

enum class InputRole : uint8_t {
    cause,      // the runs' events are identical up to an access to it
    candidate,  // it differs, and nothing shows that it matters
    per_job,    // it differs between any two jobs
};

// The files of one package or of one per-job kind, or a single input.
struct InputGroup {
    // Candidates are ranked in this order.
    enum class Rank : uint8_t { failing_process_file, setting, other_file, machine };

    InputRole role = InputRole::candidate;
    Rank rank = Rank::setting;
    Proximity proximity;  // of its nearest file
    std::string name;     // empty for a single file or setting
    bool is_package = false;
    std::string cause_path;             // the file that gave the group the role `cause`
    std::vector<PathDifference> files;  // nearest first
    std::vector<SetupDifference> settings;
};

struct InputComparison {
    InputProfile before;
    InputProfile after;
    std::vector<InputGroup> groups;  // by role, then nearest first

    // The run whose failure ranks the groups: the second, unless only the first failed.
    const InputProfile& get_failed_run() const {
        return after.has_passed() && !before.has_passed() ? before : after;
    }
};

// `divergence_cause` is the file at which the runs' events diverge, if they can be aligned.
InputComparison compare_inputs(InputProfile before, InputProfile after,
                               const std::optional<HostFileChange>& divergence_cause = {});

std::string_view to_string(InputRole role);

}  // namespace reprise
