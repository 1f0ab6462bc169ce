// Reads a zstd-compressed tar as a stream. It never acts on an entry's name.
#pragma once

#include <functional>
#include <memory>

#include "replay/recording/decompressor.hpp"

struct archive;

namespace reprise {

struct ArchiveEntry {
    std::string name;
    uint64_t size = 0;
    std::optional<std::string> link_target;  // an earlier entry, whose content this one shares
};

// Throws an Error if the file is cut short or damaged, or holds anything but files with plain relative names.
class ArchiveReader {
public:
    ArchiveReader(std::string file, uint64_t max_bytes);

    // Returns nullopt at the end, after the checksum has been verified.
    std::optional<ArchiveEntry> next();

    void read_content(const std::function<void(std::string_view)>& consume);
    std::string read_content();

    // Counts `bytes` of disk usage against `max_bytes`. Decompressed bytes are counted automatically.
    void charge(uint64_t bytes);

    [[noreturn]] void reject(std::string_view reason);

    const std::string& get_path() const { return file_; }

private:
    std::string_view decompress();
    void check_status(int status);

    std::string file_;
    uint64_t max_bytes_;
    uint64_t charged_ = 0;
    Decompressor decompressor_;
    std::exception_ptr failure_;  // nothing may be thrown through libarchive
    std::unique_ptr<archive, int (*)(archive*)> tar_;
};

}  // namespace reprise
