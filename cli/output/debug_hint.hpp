// The command that opens an event of a recording in a debugger.
#pragma once

#include <fmt/format.h>

#include "base/text.hpp"

namespace reprise {

inline std::string format_debug_hint(const std::string& recording_path, uint64_t event) {
    return fmt::format("To debug it: reprise replay --gdb --goto {} {}", event, shell_quote(recording_path));
}

}  // namespace reprise
