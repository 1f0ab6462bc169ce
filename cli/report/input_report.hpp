// Reports the inputs that differ between two invocations.
#pragma once

#include <optional>

#include "cli/report/report.hpp"
#include "replay/baseline/input_differences.hpp"

namespace reprise {

// Appends the ranked candidates, the `analyze` command if no input explains a failure, and the per-job
// inputs. `subject` starts the candidates' title, as in "Changed since the baseline".
void add_input_sections(Report& report, const InputComparison& inputs, const RichText& subject);

// For runs whose events cannot be aligned.
Report make_unaligned_report(const InputComparison& inputs);

// For runs whose events are identical up to the divergence of `comparison`.
Report make_aligned_report(Comparison comparison, const InputComparison& inputs);

}  // namespace reprise
