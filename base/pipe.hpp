// A new pipe, with an owner for each end.
#pragma once

#include <fcntl.h>

#include <array>

#include "base/error.hpp"
#include "base/unique_fd.hpp"

namespace reprise {

struct Pipe {
    UniqueFd reader;
    UniqueFd writer;
};

inline Pipe make_pipe() {
    std::array<int, 2> ends{};
    if (::pipe2(ends.data(), O_CLOEXEC) != 0) fail_errno("cannot create a pipe");
    return {UniqueFd(ends[0]), UniqueFd(ends[1])};
}

}  // namespace reprise
