// Derives a run's input profile from its events.
#pragma once

#include <string>

#include "replay/baseline/input_profile.hpp"
#include "replay/baseline/recorded_contents.hpp"

namespace reprise {

// `recorded_contents` is null unless `log_file` is a recording's, which has no digests, names or symlink
// targets. Throws an Error if the log cannot be read to its end.
InputProfile build_input_profile(const std::string& log_file, RecordedContents* recorded_contents);

}  // namespace reprise
