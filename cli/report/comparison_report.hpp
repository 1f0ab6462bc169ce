// Turns a comparison of two runs into a report.
#pragma once

#include <functional>
#include <span>

#include "cli/report/report.hpp"
#include "replay/verify/output_check.hpp"
#include "replay/verify/text_versions.hpp"

namespace reprise {

// Content that is not in the logs, and so is available only to the invocation that made both runs.
struct GuestContent {
    std::span<const OutputDifference> output;
    std::span<const TextVersions> texts;
    bool may_be_saved = false;
    std::function<int(const HostFileChange&)> find_changing_run;
};

Report make_report(const Comparison& comparison, const GuestContent& bytes = {});

RichText format_process_name(const ProcessSpan& process);

// Such as "Started by `sh`, under `make`." `ancestry` starts with the process itself, and has its parent.
RichText describe_ancestors(std::span<const ProcessSpan> ancestry);

}  // namespace reprise
