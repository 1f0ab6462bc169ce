// The content of the file or tree that --target-output names.
#pragma once

#include <map>
#include <string>
#include <vector>

namespace reprise {

// By path: the type, permissions and digest of each entry. Timestamps are left out.
using OutputTree = std::map<std::string, std::string>;

// Empty if `root` does not exist.
OutputTree read_output_tree(const std::string& root);

// The paths that differ, or that only one tree has.
std::vector<std::string> list_differences(const OutputTree& left, const OutputTree& right);

}  // namespace reprise
