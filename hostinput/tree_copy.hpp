// Copies a file or directory with its modes, mtimes and hard links.
#pragma once

#include <sys/stat.h>

#include <functional>
#include <string>

namespace reprise {

// Is given each path of the copy once it is complete, and the status of the version that was copied.
using OnCopied = std::function<void(const std::string& copy, const struct stat& original)>;

// Leaves out the state directory, and what vanishes meanwhile. Throws an Error.
void copy_tree(const std::string& from, const std::string& to, const OnCopied& on_copied = {});

}  // namespace reprise
