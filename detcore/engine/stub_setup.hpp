// What the stub and the patcher are told before a run begins.
#pragma once

#include "detcore/host/host_queries.hpp"
#include "tracer/code/patch_target.hpp"
#include "tracer/stub_segment.hpp"

namespace reprise {

PatchTarget make_patch_target(const StubSegment& segment, bool detours);
void fill_settings(Settings& settings, const RunOptions& options, HostQueries& host_queries);

}  // namespace reprise
