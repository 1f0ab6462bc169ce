// Resolves a path as the kernel does, over the disk or over what a log remembers of it.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "replay/log/records.hpp"

namespace reprise {

enum class LastLink : bool { keep, follow };

// Returns the node at `path`, whose parent symlinks are resolved, or null if unknown. The node must stay
// valid until the next call. `last` marks the final component.
using NodeLookUp = std::function<const HostNode*(const std::string& path, bool last)>;

// Resolves the absolute `path`. From the first missing component on, the rest is kept verbatim.
std::string walk_path(std::string_view path, LastLink last_link, const NodeLookUp& look_up);

}  // namespace reprise
