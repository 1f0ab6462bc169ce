// The protocol's host I/O. It serves the loaded program and libraries, read-only, and no other file.
#pragma once

#include <map>

#include "base/unique_fd.hpp"
#include "detcore/api/debugger.hpp"

namespace reprise {

class GdbFiles {
public:
    // `request` is what follows "vFile:". Returns the reply.
    std::string handle_request(const StoppedProcess& process, std::string_view request);

private:
    std::string open_object(const StoppedProcess& process, const std::string& path);

    // They stay readable after their replay's directory has been removed.
    std::map<uint64_t, UniqueFd> files_;  // by descriptor
};

}  // namespace reprise
