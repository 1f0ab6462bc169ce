#include "replay/recording/archive_writer.hpp"

#include <archive.h>
#include <archive_entry.h>
#include <zstd.h>

#include <ctime>

#include "base/error.hpp"
#include "base/files.hpp"

namespace reprise {
namespace {

// The fastest level that still halves an executable. A short run waits for its libraries to be compressed.
constexpr int archive_compression_level = -1;

}  // namespace

ArchiveWriter::ArchiveWriter(int fd, std::string name)
    : fd_(fd),
      name_(std::move(name)),
      compressor_(ZSTD_createCCtx(), ZSTD_freeCCtx),
      compressed_(ZSTD_CStreamOutSize(), '\0'),
      tar_(archive_write_new(), archive_write_free) {
    ZSTD_CCtx_setParameter(compressor_.get(), ZSTD_c_compressionLevel, archive_compression_level);
    ZSTD_CCtx_setParameter(compressor_.get(), ZSTD_c_checksumFlag, 1);
    const auto write = [](archive*, void* self, const void* bytes, size_t size) -> la_ssize_t {
        auto& writer = *static_cast<ArchiveWriter*>(self);
        try {
            writer.compress({static_cast<const char*>(bytes), size}, false);
            return static_cast<la_ssize_t>(size);
        } catch (...) {
            writer.failure_ = std::current_exception();
            return -1;
        }
    };
    // GNU's format takes a name of any length and any bytes as it is.
    archive_write_set_format_gnutar(tar_.get());
    archive_write_set_bytes_per_block(tar_.get(), 0);
    check(archive_write_open(tar_.get(), this, nullptr, write, nullptr) == ARCHIVE_OK);
}

ArchiveWriter::~ArchiveWriter() { archive_write_fail(tar_.get()); }

void ArchiveWriter::check(bool succeeded) const {
    if (failure_) std::rethrow_exception(failure_);
    if (succeeded) return;
    const char* cause = archive_error_string(tar_.get());
    fail("cannot write {}: {}", name_, cause != nullptr ? cause : "libarchive gave no reason");
}

void ArchiveWriter::compress(std::string_view bytes, bool is_last) {
    ZSTD_inBuffer in{bytes.data(), bytes.size(), 0};
    for (size_t left = 1; in.pos < in.size || (is_last && left != 0);) {
        ZSTD_outBuffer out{compressed_.data(), compressed_.size(), 0};
        left = ZSTD_compressStream2(compressor_.get(), &out, &in, is_last ? ZSTD_e_end : ZSTD_e_continue);
        if (ZSTD_isError(left) != 0) fail("cannot write {}: {}", name_, ZSTD_getErrorName(left));
        write_all(fd_, {compressed_.data(), out.pos}, name_);
    }
}

void ArchiveWriter::add_header(const std::string& entry, size_t size, const char* link_target) {
    const std::unique_ptr<archive_entry, void (*)(archive_entry*)> header(archive_entry_new(),
                                                                          archive_entry_free);
    archive_entry_copy_pathname(header.get(), entry.c_str());
    archive_entry_copy_hardlink(header.get(), link_target);
    archive_entry_set_mode(header.get(), AE_IFREG | S_IRUSR | S_IWUSR);
    archive_entry_set_size(header.get(), static_cast<la_int64_t>(size));
    archive_entry_set_mtime(header.get(), std::time(nullptr), 0);
    check(archive_write_header(tar_.get(), header.get()) == ARCHIVE_OK);
}

void ArchiveWriter::add(const std::string& entry, std::string_view bytes) {
    add_header(entry, bytes.size(), nullptr);
    check(archive_write_data(tar_.get(), bytes.data(), bytes.size()) == std::ssize(bytes));
}

void ArchiveWriter::add_link(const std::string& entry, const std::string& link_target) {
    add_header(entry, 0, link_target.c_str());
}

void ArchiveWriter::finish() {
    check(archive_write_close(tar_.get()) == ARCHIVE_OK);
    compress({}, true);
}

}  // namespace reprise
