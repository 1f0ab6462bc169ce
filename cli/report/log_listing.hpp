// A run log as text: how the run was started, a line for each event, and how it ended.
#pragma once

#include <string>

namespace reprise {

// Stops early if the reader leaves. Of a bad log it writes what can be read, and then throws an Error.
void print_log(const std::string& file);

}  // namespace reprise
