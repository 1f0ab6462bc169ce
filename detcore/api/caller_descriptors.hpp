// The descriptors that Reprise's caller left open for the command, and their state across runs.
#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "detcore/abi/file_state.hpp"
#include "detcore/api/caller_socket.hpp"
#include "detcore/api/standard_input.hpp"

namespace reprise {

class CallerDescriptors {
public:
    struct Entry {
        InheritedDescriptor descriptor;
        std::optional<StandardInput> input;  // for Kind::input and Kind::socket
        CallerSocket socket{};
        bool is_also_output = false;  // the socket is stdout or stderr too
    };

    // Takes those above 2 that are not close-on-exec, and stdin if it is a regular file or a
    // connected socket. Unless `keeps_input`, only one run can read the pipes and sockets.
    explicit CallerDescriptors(bool keeps_input);

    std::vector<Entry>& get_entries() { return entries_; }

    // Those that the command cannot inherit, each as in "7 (a listening socket)".
    const std::vector<std::string>& get_withheld() const { return withheld_; }

    // Closes Reprise's copies of socket `fd`, so that its peer sees EOF unless the caller has another.
    void release_socket(Fd fd);

    // True for the first caller only: what later runs write to pipes and sockets is discarded.
    bool claim_output() { return !std::exchange(is_output_claimed_, true); }

private:
    std::vector<Entry> entries_;
    std::vector<std::string> withheld_;
    bool is_output_claimed_ = false;
};

}  // namespace reprise
