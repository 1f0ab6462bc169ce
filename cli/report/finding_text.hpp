// The cause of a finding in one sentence, and the labels of its critical events.
#pragma once

#include "cli/report/report.hpp"
#include "replay/analyze/finding.hpp"

namespace reprise {

// `subject` is such as "It fails" or "The output differs". The finding must have a factor.
RichText describe_cause(const Finding& finding, std::string_view subject);

// The file, descriptor or variable that both sides of a race use; empty if they are not known to share one.
std::string find_shared_resource(const Finding& finding);

std::string_view get_role_label(const CriticalEvent& event, Factor factor);

}  // namespace reprise
