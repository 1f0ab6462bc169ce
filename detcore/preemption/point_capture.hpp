// Stops a running thread in user code, at a point that another run can find again.
#pragma once

#include <variant>

#include "detcore/api/execution_point.hpp"
#include "detcore/task/task.hpp"
#include "tracer/code/patcher.hpp"

namespace reprise {

// The thread has had an event, or is about to. It is running.
struct CaptureAbandoned {};

// With an ExecutionPoint, the thread is stopped there and Thread::registers is current. A Stop is one of the
// thread's own, which the caller has to decode.
using CaptureResult = std::variant<ExecutionPoint, Stop, CaptureAbandoned>;

// Which detours a run has depends on the cache, so `patcher` removes any at the point. Null if there are
// none.
CaptureResult capture_execution_point(Thread& thread, const Patcher* patcher);

}  // namespace reprise
