// Copies the files that a replay's guest has written out of the replay's directory.
#pragma once

#include "detcore/api/record_interfaces.hpp"
#include "replay/recording/recording.hpp"

namespace reprise {

struct ExtractionResult {
    size_t file_count = 0;
    std::vector<std::string> incomplete_paths;  // see WrittenRecordedFile::lacks_original_content
};

// After a replay of `recording` that ended at `last_event`. Each of `files` goes below `directory`, under
// each absolute path that it had then. Throws an Error, before it writes anything, if one of those exists.
ExtractionResult extract_written_files(const Recording& recording, uint64_t last_event,
                                       std::span<const WrittenRecordedFile> files,
                                       const std::string& directory);

}  // namespace reprise
