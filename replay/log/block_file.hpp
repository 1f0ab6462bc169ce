// A versioned file of compressed, checksummed blocks of any size, written and read as a stream.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "base/unique_fd.hpp"

struct ZSTD_CCtx_s;
struct ZSTD_DCtx_s;

namespace reprise {

struct FileFormat {
    std::string_view magic;  // the file's first bytes
    std::string_view name;   // for errors
    uint32_t version;        // what is written, and the newest that can be read
};

using ByteSink = std::move_only_function<void(std::string_view)>;

// Truncates `file`. `copy`, if open, gets the same bytes, and is closed with the file.
ByteSink make_file_sink(std::string file, UniqueFd copy = {});

class BlockWriter {
public:
    BlockWriter(ByteSink sink, const FileFormat& format);
    void write(std::string_view block);

private:
    void write_frame(std::string_view content, uint32_t flags);

    ByteSink sink_;
    std::unique_ptr<ZSTD_CCtx_s, size_t (*)(ZSTD_CCtx_s*)> compressor_;
    std::string frame_;
};

// Throws an Error if the file is of another kind or a newer version, damaged or cut short.
class BlockReader {
public:
    BlockReader(std::string file, const FileFormat& format);

    // The result is valid until the next call. A block must remain: the content marks the end of the file.
    std::string_view read();

    bool is_at_end();
    const std::string& get_path() const { return file_; }
    uint32_t get_version() const { return version_; }

private:
    size_t read_frame(uint32_t length, size_t offset);
    bool try_fill(size_t size);
    void fill(size_t size);
    uint32_t read_word();

    std::string file_;
    UniqueFd fd_;
    std::unique_ptr<ZSTD_DCtx_s, size_t (*)(ZSTD_DCtx_s*)> decompressor_;
    std::string raw_;
    std::string block_;
    uint32_t version_ = 0;
};

}  // namespace reprise
