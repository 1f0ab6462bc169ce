#include "replay/undo/store_index.hpp"

#include <cstring>
#include <map>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/kept_files.hpp"
#include "replay/undo/owner_access.hpp"
#include "replay/undo/range_set.hpp"
#include "replay/undo/store.hpp"

namespace reprise {
namespace {

constexpr const char* index_name = "/index";

// The path follows it.
struct IndexEntry {
    FileId file;
    uint32_t path_size;
    SavedRange range;
};

struct IndexedFile {
    std::string path;
    std::vector<SavedRange> ranges;  // oldest first
};

// A truncated last entry is ignored: its system call was never made.
std::map<FileId, IndexedFile> parse_index(std::string_view bytes) {
    std::map<FileId, IndexedFile> files;
    for (IndexEntry entry{}; bytes.size() >= sizeof entry; bytes.remove_prefix(entry.path_size)) {
        std::memcpy(&entry, bytes.data(), sizeof entry);
        bytes.remove_prefix(sizeof entry);
        if (entry.path_size > bytes.size() || !bytes.starts_with('/')) break;
        IndexedFile& file = files[entry.file];
        if (file.path.empty()) file.path = bytes.substr(0, entry.path_size);
        if (entry.range.size > 0) file.ranges.push_back(entry.range);
    }
    return files;
}

// The oldest saved version of a byte is the original. The linked file, if any, supplies the other bytes.
void rebuild_file(const IndexedFile& file, int saved_bytes, const std::string& link,
                  const std::string& destination) {
    const std::optional<struct stat> linked = stat_as_owner(link);
    if (linked && file.ranges.empty() && make_hard_link(link, destination)) return;

    const UniqueFd output = open_file(destination, O_WRONLY | O_CREAT | O_EXCL, S_IRUSR | S_IWUSR);
    RangeSet copied;
    uint64_t size = 0;
    const auto copy_gaps = [&](int source, const SavedRange& range) {
        const ByteRange whole{range.offset, range.offset + range.size};
        for (const auto [begin, end] : copied.find_gaps(whole))
            if (!copy_bytes(source, range.stored_at + begin - range.offset, output.get(), begin, end - begin))
                fail_errno("cannot keep {} as {}", file.path, destination);
        size = std::max(size, copied.add(whole).end);
    };
    for (const SavedRange& range : file.ranges) copy_gaps(saved_bytes, range);
    if (linked)
        copy_gaps(open_as_owner(link, O_RDONLY).get(), {0, static_cast<uint64_t>(linked->st_size), 0});
    if (::ftruncate(output.get(), static_cast<off_t>(size)) != 0) fail_errno("cannot write {}", destination);
}

}  // namespace

StoreIndex::StoreIndex(const std::string& journal_directory)
    : path_(journal_directory + index_name), fd_(open_file(path_, O_WRONLY | O_CREAT, S_IRUSR | S_IWUSR)) {}

void StoreIndex::append_entry(FileId file, std::string_view path, const SavedRange& range) {
    const IndexEntry entry{file, static_cast<uint32_t>(path.size()), range};
    const std::string bytes = std::string(reinterpret_cast<const char*>(&entry), sizeof entry).append(path);
    if (!write_at(fd_.get(), size_, bytes))
        fail_errno("cannot write {} (set REPRISE_STATE_DIR to use another directory)", path_);
    last_entry_offset_ = std::exchange(size_, size_ + bytes.size());
}

void StoreIndex::remove_last_entry() {
    size_ = last_entry_offset_;
    if (::ftruncate(fd_.get(), static_cast<off_t>(size_)) != 0) fail_errno("cannot truncate {}", path_);
}

void remove_store_index(const std::string& journal_directory) {
    ::unlink((journal_directory + index_name).c_str());
}

std::optional<std::string> keep_indexed_files(const std::string& journal_directory) {
    const std::string index_path = journal_directory + index_name;
    if (::access(index_path.c_str(), F_OK) != 0) return std::nullopt;
    const std::map<FileId, IndexedFile> files = parse_index(read_file(index_path));
    if (files.empty()) return std::nullopt;

    const UniqueFd saved_bytes = open_file(journal_directory + "/bytes", O_RDONLY);
    std::string kept_directory = create_kept_directory();
    try {
        for (const auto& [id, file] : files) {
            // One path may have led to several files in turn, or through a name that was a file before.
            std::string destination = make_backup_path(file.path, kept_directory);
            if (stat_as_owner(destination) || errno != ENOENT)
                destination = make_backup_path(file.path, fmt::format("{}/{}", kept_directory, id));
            rebuild_file(file, saved_bytes.get(), fmt::format("{}/{}", journal_directory, id), destination);
        }
    } catch (const Error&) {
        remove_tree(kept_directory);  // the journal stays
        throw;
    }
    return kept_directory;
}

}  // namespace reprise
