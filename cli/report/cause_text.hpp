// Describes causes and changed files as text.
#pragma once

#include <string>
#include <vector>

#include "cli/report/report.hpp"

namespace reprise {

struct CauseText {
    RichText action;  // what the process did at the divergence; follows its name
    std::vector<RichText> details;
    RichText advice;
};

// `comparison` must have diverged.
CauseText describe_causes(const Comparison& comparison);

// Such as `171 bytes, then 183`. Empty if the kind of change says all. Not escaped.
std::string summarize_change(const HostFileChange& file);

}  // namespace reprise
