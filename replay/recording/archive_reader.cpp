#include "replay/recording/archive_reader.hpp"

#include <archive.h>
#include <archive_entry.h>

#include "base/error.hpp"
#include "base/text.hpp"

namespace reprise {
namespace {

bool is_safe_entry_name(const std::string& name) {
    return !name.starts_with('/') && !("/" + name + "/").contains("/../");
}

}  // namespace

ArchiveReader::ArchiveReader(std::string file, uint64_t max_bytes)
    : file_(std::move(file)),
      max_bytes_(max_bytes),
      decompressor_(file_),
      tar_(archive_read_new(), archive_read_free) {
    const auto read = [](archive*, void* self, const void** bytes) -> la_ssize_t {
        auto& reader = *static_cast<ArchiveReader*>(self);
        try {
            const std::string_view part = reader.decompress();
            *bytes = part.data();
            return std::ssize(part);
        } catch (...) {
            reader.failure_ = std::current_exception();
            return -1;
        }
    };
    archive_read_support_format_tar(tar_.get());
    const int status = archive_read_open(tar_.get(), this, nullptr, read, nullptr);
    if (status != ARCHIVE_OK && !failure_) fail("{} is not a Reprise recording, or is damaged", file_);
    check_status(status);
}

std::string_view ArchiveReader::decompress() {
    const std::string_view bytes = decompressor_.read();
    charge(bytes.size());
    return bytes;
}

void ArchiveReader::charge(uint64_t bytes) {
    if (bytes > max_bytes_ - charged_)
        fail(
            "{} unpacks to more than the limit of {} bytes; if you trust it, raise the limit with "
            "--unpack-bytes",
            file_, max_bytes_);
    charged_ += bytes;
}

void ArchiveReader::reject(std::string_view reason) { fail("{} is damaged: {}", file_, escape_line(reason)); }

void ArchiveReader::check_status(int status) {
    if (failure_) std::rethrow_exception(failure_);
    const char* cause = archive_error_string(tar_.get());
    if (status < ARCHIVE_OK) reject(cause != nullptr ? cause : "the tar stream ends inside an entry");
}

std::optional<ArchiveEntry> ArchiveReader::next() {
    archive_entry* header = nullptr;
    int status = ARCHIVE_OK;
    // Reprise writes no directories, but tar does when someone packs a recording anew.
    do {
        check_status(status = archive_read_next_header(tar_.get(), &header));
    } while (status == ARCHIVE_OK && archive_entry_filetype(header) == AE_IFDIR);
    if (status == ARCHIVE_EOF) {
        while (!decompress().empty()) continue;
        return std::nullopt;
    }

    const char* name = archive_entry_pathname(header);
    ArchiveEntry entry{name != nullptr ? name : "", static_cast<uint64_t>(archive_entry_size(header))};
    if (const char* earlier = archive_entry_hardlink(header)) entry.link_target = earlier;
    if (!is_safe_entry_name(entry.name))
        reject(fmt::format("the entry {} has a path outside the archive", entry.name));
    if ((archive_entry_filetype(header) != AE_IFREG && !entry.link_target) ||
        archive_entry_sparse_count(header) != 0)
        reject(fmt::format("the entry {} is not a regular file", entry.name));
    // Before any of it is written.
    if (entry.size > max_bytes_) charge(entry.size);
    return entry;
}

void ArchiveReader::read_content(const std::function<void(std::string_view)>& consume) {
    for (;;) {
        const void* bytes = nullptr;
        size_t size = 0;
        la_int64_t offset = 0;
        const int status = archive_read_data_block(tar_.get(), &bytes, &size, &offset);
        check_status(status);
        if (status == ARCHIVE_EOF) return;
        consume({static_cast<const char*>(bytes), size});
    }
}

std::string ArchiveReader::read_content() {
    std::string content;
    read_content([&content](std::string_view bytes) { content += bytes; });
    return content;
}

}  // namespace reprise
