#include "tracer/core_claim.hpp"

#include <fmt/core.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>

namespace reprise {

CoreClaim::CoreClaim() : core_(static_cast<size_t>(std::max(::sched_getcpu(), 0))) {
    ::sched_getaffinity(0, sizeof allowed_, &allowed_);
    if (!try_claim(core_)) try_claim_exclusive();
}

// An abstract socket's name is seen by all users, and is freed however its holder dies.
bool CoreClaim::try_claim(size_t core) {
    UniqueFd token(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
    sockaddr_un name{.sun_family = AF_UNIX};
    fmt::format("reprise-core-{}", core).copy(name.sun_path + 1, sizeof name.sun_path - 1);
    if (::bind(token.get(), reinterpret_cast<sockaddr*>(&name), sizeof name) != 0) return false;
    token_ = std::move(token);
    core_ = core;
    return true;
}

bool CoreClaim::try_claim_exclusive() {
    for (size_t core = 0; !token_ && core < CPU_SETSIZE; core++)
        if (CPU_ISSET(core, &allowed_) && try_claim(core)) return true;
    return false;
}

void CoreClaim::pin(pid_t task) const {
    cpu_set_t only{};
    CPU_SET(core_, &only);
    ::sched_setaffinity(task, sizeof only, &only);
}

}  // namespace reprise
