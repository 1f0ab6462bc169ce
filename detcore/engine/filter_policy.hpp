// Derives the seccomp filter's actions from the system call table.
#pragma once

#include "detcore/abi/corrections.hpp"
#include "tracer/seccomp_filter.hpp"

namespace reprise {

SeccompFilter make_seccomp_filter(CorrectionSet corrections, const StubSegment& stub);

}  // namespace reprise
