// A directory's entries as a recording stores them: each is inode number, type, host name and guest name.
#pragma once

#include <dirent.h>

#include <climits>
#include <string>
#include <string_view>

#include "base/fields.hpp"

namespace reprise {

inline void append_entry(std::string& entries, const dirent& entry, std::string_view guest_name) {
    entries.append(reinterpret_cast<const char*>(&entry.d_ino), sizeof entry.d_ino);
    entries.append(1, static_cast<char>(entry.d_type)).append(entry.d_name).append("/");
    entries.append(guest_name).append("/");
}

// Consumes one serialized entry into `entry`, and returns its guest name.
inline std::string_view parse_next_entry(std::string_view& entries, dirent& entry) {
    entries.remove_prefix(entries.copy(reinterpret_cast<char*>(&entry.d_ino), sizeof entry.d_ino));
    entries.remove_prefix(entries.copy(reinterpret_cast<char*>(&entry.d_type), sizeof entry.d_type));
    entry.d_name[take_until(entries, '/').copy(entry.d_name, NAME_MAX)] = '\0';
    return take_until(entries, '/');
}

}  // namespace reprise
