// Lets host time pass under measured timing, while every thread is blocked.
#pragma once

#include "detcore/external/external_io.hpp"
#include "detcore/sched/tracer_token.hpp"

namespace reprise {

class IdleWaiter {
public:
    IdleWaiter(const RunOptions& options, SharedState& shared, TaskTable& tasks, TracerToken& token,
               ExternalIo& external_io)
        : options_(options), shared_(shared), tasks_(tasks), token_(token), external_io_(external_io) {}

    // With the token held. Returns at `deadline`, or when input may have come. False if neither can ever
    // happen.
    bool wait_until(VirtualTime deadline);

private:
    void repeat_logged_wait();

    const RunOptions& options_;
    SharedState& shared_;
    TaskTable& tasks_;
    TracerToken& token_;
    ExternalIo& external_io_;
};

}  // namespace reprise
