#include "base/kept_files.hpp"

#include <unistd.h>

#include <climits>
#include <cstdlib>
#include <filesystem>

#include "base/error.hpp"
#include "base/file_tree.hpp"
#include "base/files.hpp"
#include "base/locked_directory.hpp"
#include "base/paths.hpp"

namespace reprise {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view output_backups_kind = "output-backups";

// Never destroyed at exit: only discard_output_backups() may delete the backups.
LockedDirectory* output_backups = nullptr;

// The XDG specification says to ignore a relative path.
std::optional<fs::path> find_xdg_state_home() {
    if (const char* chosen = std::getenv("XDG_STATE_HOME"); chosen != nullptr && *chosen == '/')
        return chosen;
    const char* home = std::getenv("HOME");
    if (home == nullptr || *home != '/' || ::access(home, W_OK) != 0) return std::nullopt;
    return fs::path(home) / ".local/state";
}

// Sockets, FIFOs and devices hold no data.
void copy_stored_files(const fs::path& from, const fs::path& to) {
    for (const fs::directory_entry& entry : fs::directory_iterator(from)) {
        const fs::path target = to / entry.path().filename();
        if (entry.is_symlink()) {
            fs::copy_symlink(entry, target);
        } else if (entry.is_directory()) {
            fs::create_directory(target);
            copy_stored_files(entry, target);
        } else if (entry.is_regular_file()) {
            fs::copy_file(entry, target);
            fs::last_write_time(target, entry.last_write_time());
        }
    }
}

}  // namespace

const std::string& get_persistent_directory() {
    static const std::string directory = []() -> std::string {
        const std::optional<fs::path> state_home = find_xdg_state_home();
        if (std::getenv("REPRISE_STATE_DIR") != nullptr || !state_home) return get_state_directory();
        // Journals are trusted, so the directory must be this user's. Under sudo, HOME may be another's.
        const auto is_owned = [](const fs::path& path) {
            struct stat status{};
            return ::stat(path.c_str(), &status) == 0 && status.st_uid == ::geteuid();
        };
        const fs::path path = *state_home / "reprise";
        if (!is_owned(path)) {
            fs::path ancestor = path;
            while (::access(ancestor.c_str(), F_OK) != 0) ancestor = ancestor.parent_path();
            if (!is_owned(ancestor) && std::getenv("XDG_STATE_HOME") == nullptr) return get_state_directory();
            create_parent_directories(path);
            ::mkdir(path.c_str(), S_IRWXU);
        }
        return is_owned(path) && ::access(path.c_str(), W_OK) == 0 ? fs::canonical(path).string()
                                                                   : get_state_directory();
    }();
    return directory;
}

std::string create_kept_directory() {
    std::string directory = get_persistent_directory() + "/kept/XXXXXX";
    create_parent_directories(directory);
    if (::mkdtemp(directory.data()) == nullptr)
        fail_errno("cannot create a directory in {}/kept", get_persistent_directory());
    return directory;
}

std::string make_backup_path(std::string_view path, const std::string& kept_directory) {
    std::string backup_path = kept_directory;
    backup_path += backup_path.size() + path.size() < PATH_MAX ? path : path.substr(path.rfind('/'));
    create_parent_directories(backup_path);
    return backup_path;
}

std::string back_up_file(int fd, std::string_view path) {
    std::string backup_path = make_backup_path(path);
    const UniqueFd copy = open_file(backup_path, O_WRONLY | O_CREAT | O_EXCL, S_IRUSR | S_IWUSR);
    struct stat status{};
    if (::fstat(fd, &status) != 0 || ::ftruncate(copy.get(), status.st_size) != 0 ||
        !copy_bytes(fd, 0, copy.get(), 0, static_cast<uint64_t>(status.st_size)))
        fail_errno("cannot keep {} as {}", path, backup_path);
    return backup_path;
}

std::string keep_directory(const std::string& directory) {
    std::string destination = create_kept_directory();
    ::chmod(directory.c_str(), S_IRWXU);
    if (::rename(directory.c_str(), destination.c_str()) == 0) return destination;
    try {
        copy_stored_files(directory, destination);
    } catch (const fs::filesystem_error& error) {
        remove_tree(destination);
        fail("cannot copy {} to {}: {}", directory, destination, error.code().message());
    }
    remove_tree(directory);
    return destination;
}

void back_up_output_file(const std::string& path) {
    if (output_backups == nullptr)
        output_backups = new LockedDirectory(output_backups_kind, Storage::persistent);
    const std::string backup = make_backup_path(path, output_backups->get_path());
    if (::link(path.c_str(), backup.c_str()) == 0 || errno == EEXIST) return;
    std::error_code error;
    fs::copy_file(path, backup, error);
    if (error) fail("cannot back up {}, whose directory the command removes: {}", path, error.message());
}

void discard_output_backups() { delete std::exchange(output_backups, nullptr); }

std::vector<std::string> keep_abandoned_output_backups() {
    std::vector<std::string> messages;
    for (LockedDirectory& backups :
         LockedDirectory::claim_abandoned(output_backups_kind, Storage::persistent)) {
        try {
            messages.push_back(
                "an earlier command removed the directory of a recording or report, which is kept in " +
                keep_directory(backups.get_path()));
        } catch (const Error& error) {
            backups.abandon();
            messages.push_back(
                fmt::format("{} holds a removed recording or report: {}", backups.get_path(), error.what()));
        }
    }
    return messages;
}

}  // namespace reprise
