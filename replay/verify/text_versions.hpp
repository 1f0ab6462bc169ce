// Both versions of the text files that a comparison names. They are kept in memory, and only on request.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "replay/explain/comparison.hpp"
#include "replay/inputs/host_input_tracker.hpp"

namespace reprise {

struct TextVersions {
    std::string path;
    std::string left;  // empty where there was no file
    std::string right;
};

using TextsByPath = std::map<std::string, std::optional<std::string>>;  // empty if not small text

// The files that the run of this log wrote, as they are on disk now.
TextsByPath read_written_texts(const std::string& log_file);

// Call it while the disk is as the second run left it.
std::vector<TextVersions> collect_text_versions(const Comparison& comparison, const HostInputTracker& first,
                                                const HostInputTracker& second,
                                                const TextsByPath& written_by_first);

}  // namespace reprise
