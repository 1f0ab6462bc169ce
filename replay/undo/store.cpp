#include "replay/undo/store.hpp"

#include "base/error.hpp"
#include "base/files.hpp"
#include "replay/undo/owner_access.hpp"

namespace reprise {

JournalStore::JournalStore()
    : directory_(kind, Storage::persistent),
      bytes_(open_file(get_data_path(), O_RDWR | O_CREAT, S_IRUSR | S_IWUSR)),
      index_(directory_.get_path()) {}

// Saved bytes that have gone missing would read as zeros.
JournalStore::JournalStore(LockedDirectory abandoned)
    : directory_(std::move(abandoned)), bytes_(::open(get_data_path().c_str(), O_RDWR | O_CLOEXEC)) {
    if (bytes_) return;
    const int cause = errno;
    directory_.abandon();
    fail("cannot open {}: {}", get_data_path(), std::strerror(cause));
}

SavedRange JournalStore::save(FileId file, int fd, ByteRange range, std::string_view path) {
    const SavedRange saved{range.begin, range.end - range.begin, size_};
    size_ += saved.size;
    if (!copy_bytes(fd, saved.offset, bytes_.get(), saved.stored_at, saved.size))
        fail_errno(
            "cannot save {} in {} before the command changes it (set REPRISE_STATE_DIR to use another "
            "directory)",
            path, directory_.get_path());
    index_.append_entry(file, path, saved);
    return saved;
}

void JournalStore::discard_last(const SavedRange& range) {
    index_.remove_last_entry();
    if (::ftruncate(bytes_.get(), static_cast<off_t>(range.stored_at)) == 0) size_ = range.stored_at;
}

std::string JournalStore::get_link_path(FileId file) const {
    return fmt::format("{}/{}", directory_.get_path(), file);
}

bool JournalStore::link(FileId file, const std::string& path) const {
    return make_hard_link(path, get_link_path(file));
}

bool JournalStore::save_by_link(FileId file, const std::string& path) {
    if (!link(file, path)) return false;
    index_.append_entry(file, path);
    return true;
}

bool JournalStore::hold_open(FileId file, const std::string& path) {
    constexpr size_t max_held = 256;
    if (held_.size() >= max_held && !held_.contains(file)) return false;
    UniqueFd fd = open_as_owner(path, O_PATH);
    if (!fd) return false;
    // Steps may name the file by its descriptor, so that keeps its number.
    if (const auto held = held_.find(file); held != held_.end())
        return ::dup3(fd.get(), held->second.get(), O_CLOEXEC) >= 0;
    return held_.emplace(file, std::move(fd)).second;
}

void JournalStore::replace(FileId file, const std::string& copy) {
    ::unlink(get_link_path(file).c_str());
    if (!link(file, copy) || held_.contains(file)) hold_open(file, copy);
}

void JournalStore::link_held() {
    for (const auto& [file, fd] : held_) link(file, get_self_fd_path(fd.get()));
}

std::optional<std::string> JournalStore::find_path(FileId file) const {
    if (std::string path = get_link_path(file); stat_as_owner(path)) return path;
    if (const auto held = held_.find(file); held != held_.end()) return get_self_fd_path(held->second.get());
    return std::nullopt;
}

bool make_hard_link(const std::string& from, const std::string& to) {
    const int flags = is_descriptor_path(from) ? AT_SYMLINK_FOLLOW : 0;
    return ::linkat(AT_FDCWD, from.c_str(), AT_FDCWD, to.c_str(), flags) == 0;
}

}  // namespace reprise
