// What /proc tells of a tree of processes.
#pragma once

#include <sys/types.h>

#include <charconv>
#include <cstdint>
#include <string_view>
#include <vector>

#include "base/file_tree.hpp"

namespace reprise {

// Visits the names that are numbers, in an open directory such as /proc or /proc/self/fd. Async-signal-safe.
template <typename Visit>
void for_each_number_in(int directory, Visit visit) {
    for_each_name_in(directory, [&](std::string_view name) {
        int number = 0;
        if (std::from_chars(name.begin(), name.end(), number).ptr == name.end()) visit(number);
    });
}

// Parents come before their children. Throws an Error if /proc cannot be read.
std::vector<pid_t> list_descendants(pid_t root);

// The sum over the descendants, so a page that several of them share counts for each.
uint64_t get_descendant_rss(pid_t root);

}  // namespace reprise
