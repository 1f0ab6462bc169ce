// The subcommands. Each has a file of its own, a line here and a row in the table of main.cpp.
#pragma once

#include <string>
#include <vector>

namespace reprise {

// Each gets the arguments after its name and returns the exit status. An Error that it throws exits 125.
int run_command(const std::vector<std::string>& arguments);
int analyze_command(const std::vector<std::string>& arguments);
int record_command(const std::vector<std::string>& arguments);
int replay_command(const std::vector<std::string>& arguments);
int log_diff_command(const std::vector<std::string>& arguments);

}  // namespace reprise
