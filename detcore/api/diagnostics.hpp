// Collects the hints and the uncontrolled inputs of a run.
#pragma once

#include "detcore/api/run_options.hpp"

namespace reprise {

class Diagnostics {
public:
    explicit Diagnostics(RunResult& result) : result_(result) {}

    // Duplicates are dropped.
    void note_uncontrolled(std::string_view what);
    void hint(std::string_view sentence);

private:
    RunResult& result_;
};

}  // namespace reprise
