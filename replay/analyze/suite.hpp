// Finds every test of a suite whose result varies, and explains each on that test alone if it can.
#pragma once

#include "replay/analyze/analysis.hpp"

namespace reprise {

// The target of `trials` must have a JUnit pattern. Like analyze(), it fills `analysis` as it goes.
void analyze_suite(TrialRunner& trials, const SearchOptions& search, Analysis& analysis);

}  // namespace reprise
