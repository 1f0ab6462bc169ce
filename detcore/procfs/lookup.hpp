// The guest's view of /proc, /sys and the terminals in /dev. Reprise generates the files that programs are
// known to read. Other host files there can be opened, but are not listed and are reported as uncontrolled.
//
// A guest descriptor for a generated file or directory refers to a placeholder on the host.
#pragma once

#include "detcore/procfs/sources.hpp"

namespace reprise::procfs {

constexpr bool is_emulated_root(std::string_view path) {
    return path == "/proc" || path == "/sys" || path == "/dev/pts" || path == "/dev/ptmx" ||
           path == "/dev/tty";
}

// Every `path` is absolute and starts at an emulated root. `link_count` symlinks have been followed so far.
HostPath translate(const Sources& sources, Thread& thread, std::string_view path, bool follow_symlink,
                   bool for_open, int link_count);

// Nothing if its process has gone.
std::optional<std::string> read_text(const Sources& sources, Thread& thread, std::string_view path);

// Nothing if the link is the host's.
std::optional<std::string> read_link(const Sources& sources, Thread& thread, std::string_view path);

struct Entry {
    std::string name;
    uint8_t type;  // as in a dirent
};

// Nothing if the directory is the host's.
std::optional<std::vector<Entry>> list_entries(const Sources& sources, Thread& thread, std::string_view path);

}  // namespace reprise::procfs
