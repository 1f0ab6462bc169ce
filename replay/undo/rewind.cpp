#include "replay/undo/rewind.hpp"

#include <xxhash.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <functional>
#include "base/sparse_file.hpp"

namespace reprise {
namespace {

// A kill does not tear a write that stays within one page.
constexpr uint64_t rewind_page = 4096;
constexpr uint64_t rewind_chunk = 64 * rewind_page;

using PageVisitor = std::function<bool(uint64_t offset, std::string_view old, std::string_view now)>;

// Visits each page, or saved part of one, that is not what it was. Stops at the first that returns false.
bool for_each_changed_page(int fd, int store, const SavedState& saved, const PageVisitor& visit) {
    std::string old;
    std::string now;
    for (const SavedRange& range : saved.ranges) {
        for (uint64_t done = 0; done < range.size; done += old.size()) {
            const uint64_t offset = range.offset + done;
            old.resize(std::min(range.size - done, rewind_chunk - offset % rewind_chunk));
            now.resize(old.size());
            if (range.size > rewind_chunk && skip_hole(fd, offset) >= offset + old.size() &&
                skip_hole(store, range.stored_at + done) >= range.stored_at + done + old.size())
                continue;
            if (!read_padded(store, range.stored_at + done, old) || !read_padded(fd, offset, now))
                return false;
            for (size_t at = 0; at < old.size();) {
                const size_t size = rewind_page - (offset + at) % rewind_page;
                const std::string_view old_page = std::string_view(old).substr(at, size);
                const std::string_view new_page = std::string_view(now).substr(at, size);
                if (old_page != new_page && !visit(offset + at, old_page, new_page)) return false;
                at += size;
            }
        }
    }
    return true;
}

// A description is a list of these.
std::string encode_mark(uint64_t where, uint64_t what) {
    const std::array mark{where, what};
    return {reinterpret_cast<const char*>(mark.data()), sizeof mark};
}

std::string encode_version_mark(const struct stat& status) {
    return encode_mark(static_cast<uint64_t>(status.st_size),
                       static_cast<uint64_t>(to_file_time(status.st_mtim)));
}

std::string encode_page_mark(uint64_t offset, std::string_view page) {
    return encode_mark(offset, XXH3_64bits(page.data(), page.size()));
}

}  // namespace

bool describe_before_rewind(int fd, int store, const SavedState& saved, std::string& description) {
    struct stat status{};
    if (::fstat(fd, &status) != 0) return false;
    description = encode_version_mark(status);
    return for_each_changed_page(fd, store, saved,
                                 [&](uint64_t offset, std::string_view, std::string_view now) {
                                     description += encode_page_mark(offset, now);
                                     return true;
                                 });
}

void restore_holes(int fd, const SavedState& saved) {
    for (const SavedRange& range : saved.ranges)
        if (range.size > 0)
            restore_allocation(fd, saved.before.status, range.offset, range.offset + range.size);
}

bool rewind_bytes(int fd, int store, const SavedState& saved) {
    struct stat status{};
    if (::fstat(fd, &status) != 0) return false;
    const off_t old_size = saved.before.status.st_size;
    if (status.st_size != old_size && ::ftruncate(fd, old_size) != 0) return false;
    const auto write_page = [&](uint64_t offset, std::string_view old, std::string_view) {
        return write_at(fd, offset, old);
    };
    if (!for_each_changed_page(fd, store, saved, write_page)) return false;
    restore_holes(fd, saved);
    return true;
}

bool is_partly_rewound(int fd, int store, const SavedState& saved, std::string_view description) {
    struct stat status{};
    if (::fstat(fd, &status) != 0) return false;
    if (status.st_size != saved.before.status.st_size &&
        !description.starts_with(encode_version_mark(status)))
        return false;
    return for_each_changed_page(
        fd, store, saved, [&](uint64_t offset, std::string_view, std::string_view now) {
            const std::string mark = encode_page_mark(offset, now);
            while (description.size() >= mark.size() && !description.starts_with(mark))
                description.remove_prefix(mark.size());
            return description.starts_with(mark);
        });
}

}  // namespace reprise
