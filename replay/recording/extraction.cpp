#include "replay/recording/extraction.hpp"

#include <fmt/format.h>
#include <linux/fs.h>

#include <filesystem>
#include <map>

#include "base/error.hpp"
#include "base/file_tree.hpp"
#include "base/files.hpp"
#include "base/paths.hpp"
#include "replay/log/log_reader.hpp"

namespace reprise {
namespace {

// A replay has no directory tree, so the names of regular files are rebuilt from its events.
class FileNames {
public:
    std::map<std::string, InodeKey> inodes;  // by path
    std::map<InodeKey, mode_t> modes;

    void apply(const Event& event) {
        if (event.result < 0 || event.path.empty() ||
            (event.use != PathUse::open && event.use < PathUse::change_metadata))
            return;
        const std::string path = normalize(event.path);
        switch (event.call) {
            case SYS_open:
            case SYS_openat:
            case SYS_openat2:
            case SYS_creat: return add_opened_file(event, path);
            case SYS_unlink:
            case SYS_unlinkat: return void(inodes.erase(path));
            case SYS_link:
            case SYS_linkat: return add_link(event, path);
            case SYS_rename:
            case SYS_renameat:
            case SYS_renameat2:
                return rename(path, normalize(event.path2),
                              event.call == SYS_renameat2 && (event.args[4] & RENAME_EXCHANGE) != 0);
            case SYS_chmod:
            case SYS_fchmod: return change_mode(path, event.args[1]);
            case SYS_fchmodat: return change_mode(path, event.args[2]);
            default: return;
        }
    }

private:
    // No `..` is left, so the result stays below the directory that it is appended to.
    static std::string normalize(std::string_view path) {
        return std::filesystem::path(fmt::format("/{}", path)).lexically_normal();
    }

    void add_opened_file(const Event& event, const std::string& path) {
        if (!event.file || !S_ISREG(event.file->mode)) return;
        const InodeKey inode{event.file->dev, event.file->ino};
        modes[inode] = event.file->mode;
        if (event.file->link_count == 0) {
            unnamed_files_[{event.thread, static_cast<uint64_t>(event.result)}] = inode;
        } else if (!event.kernel_object) {
            inodes[path] = inode;
        }
    }

    // A file from O_TMPFILE is named by its descriptor, or by that descriptor's link in /proc.
    void add_link(const Event& event, const std::string& path) {
        const uint64_t fd = path.starts_with("/proc/") ? std::strtoul(&path[path.rfind('/') + 1], nullptr, 10)
                                                       : event.args[0];
        if (const auto named = inodes.find(path); named != inodes.end()) {
            inodes[normalize(event.path2)] = named->second;
        } else if (const auto unnamed = unnamed_files_.find({event.thread, fd});
                   unnamed != unnamed_files_.end()) {
            inodes[normalize(event.path2)] = unnamed->second;
        }
    }

    // Returns the file at `path` or those below it, by the rest of their paths.
    std::map<std::string, InodeKey> remove_subtree(const std::string& path) {
        std::map<std::string, InodeKey> removed;
        if (auto file = inodes.extract(path)) removed[""] = file.mapped();
        const std::string prefix = path + "/";
        for (auto entry = inodes.lower_bound(prefix);
             entry != inodes.end() && entry->first.starts_with(prefix); entry = inodes.erase(entry))
            removed[entry->first.substr(path.size())] = entry->second;
        return removed;
    }

    void rename(const std::string& from, const std::string& to, bool is_exchange) {
        const auto moved = remove_subtree(from);
        const auto replaced = remove_subtree(to);
        for (const auto& [suffix, inode] : moved) inodes[to + suffix] = inode;
        if (is_exchange)
            for (const auto& [suffix, inode] : replaced) inodes[from + suffix] = inode;
    }

    void change_mode(const std::string& path, uint64_t mode) {
        if (const auto file = inodes.find(path); file != inodes.end())
            modes[file->second] = static_cast<mode_t>(mode);
    }

    std::map<std::pair<GuestId, uint64_t>, InodeKey> unnamed_files_;  // by thread and descriptor
};

void copy_recorded_file(const std::string& source, const std::string& target, mode_t mode) {
    const UniqueFd from = open_file(source, O_RDONLY);
    create_parent_directories(target);
    const UniqueFd to = open_file(target, O_WRONLY | O_CREAT | O_EXCL, (mode & ACCESSPERMS) | S_IRUSR);
    const uint64_t size = std::filesystem::file_size(source);
    if (!copy_bytes(from.get(), 0, to.get(), 0, size) || ::ftruncate(to.get(), static_cast<off_t>(size)) != 0)
        fail_errno("--extract: cannot write {}", target);
}

}  // namespace

ExtractionResult extract_written_files(const Recording& recording, uint64_t last_event,
                                       std::span<const WrittenRecordedFile> files,
                                       const std::string& directory) {
    FileNames names;
    LogReader log(recording.get_stream_path(entry::log));
    for (const Event* event = nullptr; (event = log.next_event()) != nullptr && event->index <= last_event;)
        names.apply(*event);

    std::map<InodeKey, const WrittenRecordedFile*> written_files;
    for (const WrittenRecordedFile& file : files) written_files[{file.dev, file.ino}] = &file;
    std::erase_if(names.inodes, [&](const auto& entry) { return !written_files.contains(entry.second); });
    for (const auto& [path, inode] : names.inodes)
        if (struct stat status{}; ::lstat((directory + path).c_str(), &status) == 0)
            fail("--extract: {}{} already exists; choose another directory", directory, path);

    create_parent_directories(directory + "/.");
    ExtractionResult result{.file_count = names.inodes.size()};
    for (const auto& [path, inode] : names.inodes) {
        const WrittenRecordedFile& file = *written_files.at(inode);
        copy_recorded_file(fmt::format("{}/{}", recording.get_directory(), file.file_id), directory + path,
                           names.modes.at(inode));
        if (file.lacks_original_content) result.incomplete_paths.push_back(path);
    }
    return result;
}

}  // namespace reprise
