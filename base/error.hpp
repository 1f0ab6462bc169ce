// Reprise's own failures, as opposed to the guest's.
#pragma once

#include <fmt/core.h>

#include <cerrno>
#include <cstring>
#include <stdexcept>
#include <utility>

namespace reprise {

// Says what happened, to what, and what to do next. The command line prints it and exits 125.
class Error : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

template <typename... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
    throw Error(fmt::format(format, std::forward<Args>(args)...));
}

// Like fail, with the text of errno after a colon.
template <typename... Args>
[[noreturn]] void fail_errno(fmt::format_string<Args...> format, Args&&... args) {
    const int cause = errno;
    fail("{}: {}", fmt::format(format, std::forward<Args>(args)...), std::strerror(cause));
}

}  // namespace reprise
