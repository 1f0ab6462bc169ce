// Searches seeds for runs whose outcome differs from the baseline's, and explains them.
#pragma once

#include "replay/analyze/explanation.hpp"

namespace reprise {

struct SeedRange {
    uint64_t first = 1;
    uint64_t last = 200;
};

// A test whose result varies.
struct TestFinding : Finding {
    std::string name;
    std::vector<uint64_t> failing_seeds;
    uint64_t run_count = 0;  // seeds in which the test ran
};

struct SearchOptions {
    SeedRange seeds;
    std::vector<Factor> factors;  // in order of blame priority
    bool minimizes = true;
    uint64_t job_count = 1;

    OnStage on_stage;  // gets the name of the stage that begins
    // Gets a new failure, and the name of its test if the command is a suite.
    std::function<void(const Finding&, const std::string&)> on_failure;
};

struct Analysis {
    Finding finding;  // of the whole command; for a suite, only the failure of a baseline without results
    std::vector<TestFinding> tests;
    std::set<std::string> always_failing_tests;
    size_t test_count = 0;

    bool has_baseline = false;
    uint64_t seeds_tried = 0;
    uint64_t switches_tried = 0;
    uint64_t max_threads = 0;
    uint64_t other_failures = 0;  // failed runs that do not match the target
    std::set<std::string> uncontrolled;

    void update_statistics(const RunResult& result);
};

// Fills `analysis` as it goes, so that the caller keeps all findings if a run throws.
void analyze(TrialRunner& trials, const SearchOptions& search, Analysis& analysis);

}  // namespace reprise
