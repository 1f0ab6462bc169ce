// Shell scripts as guests.
#pragma once

#include "tests/support/command.hpp"

namespace reprise {

// What the script prints. It must verify, and exit 0.
std::string verify_script(const std::string& script, const CommandSetup& setup = {});

// Of a summary or a verdict.
Arguments read_uncontrolled(const std::string& json_file);

}  // namespace reprise
