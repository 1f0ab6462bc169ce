// A log, a recording or a baseline, opened for comparison.
#pragma once

#include <optional>
#include <string>

#include "replay/baseline/input_profile.hpp"
#include "replay/baseline/recorded_contents.hpp"

namespace reprise {

// Its methods throw an Error if the file is of another kind, truncated or damaged.
class SavedRun {
public:
    explicit SavedRun(std::string file);

    // A path of its log, valid as long as this object. A baseline has none.
    const std::optional<std::string>& get_log_path() const { return log_path_; }

    // Call it once.
    InputProfile read_profile();

private:
    std::string file_;
    UniqueFd spooled_stream_;  // a pipe's content, since the file is read more than once
    std::optional<RecordedContents> recorded_contents_;
    std::optional<std::string> log_path_;
};

}  // namespace reprise
