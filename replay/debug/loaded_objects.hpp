// The program and libraries of a stopped process, and the replay's copies of their files.
#pragma once

#include "detcore/api/debugger.hpp"

namespace reprise {

struct LoadedLibrary {
    std::string path;  // as the dynamic loader knows it
    GuestAddress link_map;
    uint64_t load_bias;
    GuestAddress dynamic_section;
};

// Without the vDSO, which is Reprise's stub.
std::vector<LoadedLibrary> list_libraries(const StoppedProcess& process);

// The host file from which the program or library at the guest's `path` is mapped.
std::optional<std::string> find_mapped_file(const StoppedProcess& process, const std::string& path);

}  // namespace reprise
