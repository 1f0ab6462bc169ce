// Explains one test of a suite: by the tests that pollute it, on that test alone, or else in the whole suite.
#pragma once

#include "replay/analyze/analysis.hpp"

namespace reprise {

// Refines an `unexplained` test in place. `baseline_results` are those of the baseline run of `suite`.
void explain_test(const TrialRunner& suite, const SearchOptions& search, const TestResults& baseline_results,
                  TestFinding& test);

}  // namespace reprise
