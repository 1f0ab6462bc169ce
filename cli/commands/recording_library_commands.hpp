// reprise record list, rm and clean.
#pragma once

#include "cli/arguments/command_line.hpp"

namespace reprise {

void add_data_directory_option(CommandLine& command_line, std::optional<std::string>& directory);

int record_list_command(const std::vector<std::string>& arguments);
int record_rm_command(const std::vector<std::string>& arguments);
int record_clean_command(const std::vector<std::string>& arguments);

}  // namespace reprise
