#include "replay/recording/decompressor.hpp"

#include <fcntl.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "base/error.hpp"
#include "base/files.hpp"

namespace reprise {

Decompressor::Decompressor(std::string file) : file_(std::move(file)), fd_(open_file(file_, O_RDONLY)) {
    for (size_t i = 1; i < buffer_count; i++) free_buffers_.push({});
}

Decompressor::~Decompressor() { free_buffers_.close(); }

std::string_view Decompressor::read() {
    free_buffers_.push(std::exchange(current_, {}));
    return current_ = filled_buffers_.pop().value_or("");
}

void Decompressor::decompress(BoundedQueue<std::string>& full) {
    constexpr size_t buffer_size = 512 << 10;
    const std::unique_ptr<ZSTD_DCtx, size_t (*)(ZSTD_DCtx*)> context(ZSTD_createDCtx(), ZSTD_freeDCtx);
    std::string compressed(buffer_size, '\0');
    ZSTD_inBuffer in{compressed.data(), 0, 0};
    bool is_at_start = true;
    bool is_at_end = false;
    bool is_within_frame = true;

    while (std::optional<std::string> buffer = is_at_end ? std::nullopt : free_buffers_.pop()) {
        buffer->resize(buffer_size);
        ZSTD_outBuffer out{buffer->data(), buffer->size(), 0};
        while (out.pos < out.size && !is_at_end) {
            if (in.pos == in.size) {
                const ssize_t size = ::read(fd_.get(), compressed.data(), compressed.size());
                if (size < 0) fail_errno("cannot read {}", file_);
                in = {compressed.data(), static_cast<size_t>(size), 0};
            }
            const size_t before = out.pos;
            const size_t size_hint = ZSTD_decompressStream(context.get(), &out, &in);
            if (is_at_start && ZSTD_getErrorCode(size_hint) == ZSTD_error_prefix_unknown)
                fail("{} is not a Reprise recording", file_);
            if (ZSTD_isError(size_hint) != 0) fail("{} is damaged: {}", file_, ZSTD_getErrorName(size_hint));
            is_at_start = false;
            is_at_end = in.size == 0 && out.pos == before;
            if (!is_at_end) is_within_frame = size_hint != 0;
        }
        buffer->resize(out.pos);
        if (!buffer->empty() && !full.push(std::move(*buffer))) return;
    }
    if (is_at_end && is_within_frame) fail("{} is truncated: it was not completely written or copied", file_);
}

}  // namespace reprise
