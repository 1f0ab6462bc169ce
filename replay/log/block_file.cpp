#include "replay/log/block_file.hpp"

#include <fcntl.h>
#include <zstd.h>

#include <cstring>

#include "base/error.hpp"
#include "base/files.hpp"

namespace reprise {
namespace {

// Limits the allocation for a corrupt length field.
constexpr size_t max_frame_size = size_t{64} << 20;

// A longer block is split into frames. Each frame but the last has `continuation_flag` set in its length.
constexpr size_t frame_content_size = size_t{4} << 20;
constexpr uint32_t continuation_flag = uint32_t{1} << 31;

// Without a spare core the guest waits for compression, so favor speed over ratio.
constexpr int compression_level = -1;

}  // namespace

ByteSink make_file_sink(std::string file, UniqueFd copy) {
    UniqueFd fd = open_file(file, O_WRONLY | O_CREAT | O_TRUNC);
    return [file = std::move(file), fd = std::move(fd), copy = std::move(copy)](std::string_view bytes) {
        write_all(fd.get(), bytes, file);
        if (copy) write_all(copy.get(), bytes, file);
    };
}

BlockWriter::BlockWriter(ByteSink sink, const FileFormat& format)
    : sink_(std::move(sink)), compressor_(ZSTD_createCCtx(), ZSTD_freeCCtx) {
    ZSTD_CCtx_setParameter(compressor_.get(), ZSTD_c_compressionLevel, compression_level);
    ZSTD_CCtx_setParameter(compressor_.get(), ZSTD_c_checksumFlag, 1);
    std::string start(format.magic);
    start.append(reinterpret_cast<const char*>(&format.version), sizeof format.version);
    sink_(start);
}

void BlockWriter::write(std::string_view block) {
    for (; block.size() > frame_content_size; block.remove_prefix(frame_content_size))
        write_frame(block.substr(0, frame_content_size), continuation_flag);
    write_frame(block, 0);
}

void BlockWriter::write_frame(std::string_view content, uint32_t flags) {
    uint32_t length = 0;
    const size_t capacity = ZSTD_compressBound(content.size());
    frame_.resize(sizeof length + capacity);
    const size_t size = ZSTD_compress2(compressor_.get(), frame_.data() + sizeof length, capacity,
                                       content.data(), content.size());
    if (ZSTD_isError(size) != 0) fail("cannot compress a block: {}", ZSTD_getErrorName(size));
    length = static_cast<uint32_t>(size) | flags;
    std::memcpy(frame_.data(), &length, sizeof length);
    sink_({frame_.data(), sizeof length + size});
}

BlockReader::BlockReader(std::string file, const FileFormat& format)
    : file_(std::move(file)),
      fd_(open_file(file_, O_RDONLY)),
      decompressor_(ZSTD_createDCtx(), ZSTD_freeDCtx) {
    if (!try_fill(format.magic.size()) || raw_ != format.magic) fail("{} is not a {}", file_, format.name);
    version_ = read_word();
    if (version_ == 0) fail("{} is damaged: it has no format version", file_);
    if (version_ > format.version)
        fail("{} has format version {}, and this release reads up to {}: a newer Reprise is required", file_,
             version_, format.version);
}

std::string_view BlockReader::read() {
    size_t size = 0;
    for (bool has_more_frames = true; has_more_frames;) {
        const uint32_t header = read_word();
        has_more_frames = version_ >= 2 && (header & continuation_flag) != 0;
        size += read_frame(has_more_frames ? header & ~continuation_flag : header, size);
    }
    return block_;
}

// Decompresses a frame of `length` bytes to `offset` in block_, and returns the size of its content.
size_t BlockReader::read_frame(uint32_t length, size_t offset) {
    if (length > max_frame_size) fail("{} is damaged: a block claims {} bytes", file_, length);
    fill(length);
    const auto size = ZSTD_getFrameContentSize(raw_.data(), raw_.size());
    if (size == 0 || size > max_frame_size) fail("{} is damaged: a block has no valid size", file_);
    block_.resize(offset + size);
    const size_t result =
        ZSTD_decompressDCtx(decompressor_.get(), block_.data() + offset, size, raw_.data(), raw_.size());
    if (ZSTD_isError(result) != 0) fail("{} is damaged: {}", file_, ZSTD_getErrorName(result));
    return size;
}

bool BlockReader::is_at_end() { return !try_fill(1); }

bool BlockReader::try_fill(size_t size) {
    raw_.resize(size);
    for (size_t filled = 0; filled < size;) {
        const ssize_t bytes_read = ::read(fd_.get(), raw_.data() + filled, size - filled);
        if (bytes_read == 0) return false;
        if (bytes_read < 0 && errno != EINTR) fail_errno("cannot read {}", file_);
        if (bytes_read > 0) filled += static_cast<size_t>(bytes_read);
    }
    return true;
}

void BlockReader::fill(size_t size) {
    if (!try_fill(size)) fail("{} is truncated: it was not completely written or copied", file_);
}

uint32_t BlockReader::read_word() {
    uint32_t word = 0;
    fill(sizeof word);
    std::memcpy(&word, raw_.data(), sizeof word);
    return word;
}

}  // namespace reprise
