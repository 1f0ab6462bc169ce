// The inputs that differ between any two CI jobs, and so rarely explain a failure.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "replay/explain/comparison.hpp"

namespace reprise {

// The name under which a report groups the file at `path`, or nullopt if that change is not expected.
std::optional<std::string> find_per_job_file_group(std::string_view path, FileChange change,
                                                   std::string_view working_directory);

bool is_per_job_variable(std::string_view name);

}  // namespace reprise
