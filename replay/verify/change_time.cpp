#include "replay/verify/change_time.hpp"

#include <sys/stat.h>

#include <algorithm>

#include "base/file_tree.hpp"
#include "base/paths.hpp"

namespace reprise {

int find_changing_run(const HostFileChange& file, const Verification& verification) {
    const auto get_run = [&](const timespec& time) {
        return to_file_time(time) >= verification.second_run_start ? 2 : 1;
    };
    struct stat status{};
    if (file.after) {
        // A ctime cannot be set back, but is of the guest's own change if that came later.
        const FileMetadata& observed = file.after->metadata;
        const bool is_unmodified =
            ::lstat(file.path.c_str(), &status) == 0 && identity_of(status) == to_file_identity(observed);
        return get_run(is_unmodified ? status.st_ctim : timespec{observed.mtime_sec, observed.mtime_nsec});
    }
    if (!file.before) return 1;  // found by elimination, at the end of both runs

    const std::string directory(get_parent_path(file.directory.empty() ? file.path : file.directory));
    const bool has_guest_changes =
        std::ranges::any_of(verification.inputs->get_mutated_paths(),
                            [&](const std::string& path) { return get_parent_path(path) == directory; });
    return !has_guest_changes && ::lstat(directory.c_str(), &status) == 0 ? get_run(status.st_ctim) : 1;
}

}  // namespace reprise
