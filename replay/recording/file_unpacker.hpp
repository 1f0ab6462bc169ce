// Unpacks a recording's file entries into the recorded files that detcore/abi/recorded_file_names.hpp
// describes.
#pragma once

#include <unordered_map>
#include <unordered_set>

#include "detcore/abi/recorded_file_names.hpp"
#include "replay/recording/archive_reader.hpp"
#include "replay/recording/layout.hpp"

namespace reprise {

// Output file names derive from the file id or are the pack's, never from the entry's name.
class FileUnpacker {
public:
    explicit FileUnpacker(std::string directory);

    void add(const FileEntry& file, const ArchiveEntry& entry, ArchiveReader& archive);
    void finish();

private:
    struct Location {
        std::string file;
        uint64_t offset;
        uint64_t size;
    };

    void add_copy(const FileEntry& file, const Location& original, ArchiveReader& archive);
    UniqueFd open_standalone_file(const FileEntry& file, ArchiveReader& archive);
    void set_pack_offset(uint32_t file_id, uint64_t offset);
    void write(int fd, uint64_t offset, std::string_view bytes) const;
    void flush_pack();

    std::string directory_;
    UniqueFd pack_;
    uint64_t pack_size_ = pack_content_start;
    std::string unflushed_;
    std::vector<uint64_t> pack_offsets_;
    std::unordered_map<std::string, Location> locations_;  // by entry
    std::unordered_set<uint32_t> named_;  // ids of the files whose original path has been written
};

}  // namespace reprise
