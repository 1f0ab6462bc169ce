// Writes a zstd-compressed tar as a stream.
#pragma once

#include <exception>
#include <memory>
#include <string>

struct archive;
struct ZSTD_CCtx_s;

namespace reprise {

class ArchiveWriter {
public:
    // `fd` stays the caller's. `name` is for errors.
    ArchiveWriter(int fd, std::string name);
    ArchiveWriter(const ArchiveWriter&) = delete;
    ArchiveWriter& operator=(const ArchiveWriter&) = delete;
    ~ArchiveWriter();

    void add(const std::string& entry, std::string_view bytes);

    // An entry with the same content as an earlier one.
    void add_link(const std::string& entry, const std::string& link_target);

    // The archive reads as truncated until this is called.
    void finish();

private:
    void add_header(const std::string& entry, size_t size, const char* link_target);
    void compress(std::string_view bytes, bool is_last);
    void check(bool succeeded) const;

    int fd_;
    std::string name_;
    std::unique_ptr<ZSTD_CCtx_s, size_t (*)(ZSTD_CCtx_s*)> compressor_;
    std::string compressed_;
    std::exception_ptr failure_;  // nothing may be thrown through libarchive
    std::unique_ptr<archive, int (*)(archive*)> tar_;
};

}  // namespace reprise
