// Reads a recording's log and the contents of its inputs, without unpacking its files or replaying it.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/sha256.hpp"
#include "base/unique_fd.hpp"
#include "detcore/api/event.hpp"
#include "replay/recording/archive_reader.hpp"
#include "replay/recording/layout.hpp"

namespace reprise {

// The find methods return nullopt for what the recording does not hold.
class RecordedContents {
public:
    // Throws an Error if `file` is not a complete recording.
    explicit RecordedContents(const std::string& file);

    std::string get_log_path() const;

    // Of the first version of the file that the guest opened as `path`.
    std::optional<Sha256Digest> find_digest(const std::string& path, uint64_t size, bool is_program) const;

    // Call these two in event order: for a directory's first getdents, and for a successful readlink.
    std::optional<std::vector<std::string>> find_names(const Event& event);
    std::optional<std::string> find_link_target(const Event& event);

private:
    struct FileDigest {
        uint64_t size = 0;
        Sha256Digest digest{};
    };
    // The contiguous chunks at the start of a large file.
    struct PartialFile {
        std::string path;
        uint64_t size = 0;
        Sha256 hash;
    };

    void add_file(const FileEntry& file, const ArchiveEntry& entry, ArchiveReader& archive);
    std::vector<std::string> read_results(const Event& event, uint16_t query);

    UniqueFd log_;
    UniqueFd results_;
    uint64_t results_offset_ = 0;
    std::map<std::string, FileDigest> digests_by_entry_;
    std::map<std::string, FileDigest> digests_by_path_;
    std::map<uint32_t, PartialFile> partial_files_;  // by file id
};

}  // namespace reprise
