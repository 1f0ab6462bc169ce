// Backups of data that cannot be written among the user's files. Only the user removes them.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace reprise {

// For data that must survive a cleared /tmp: $REPRISE_STATE_DIR, or else `reprise` in $XDG_STATE_HOME. A user
// with no writable home directory gets get_state_directory().
const std::string& get_persistent_directory();

// A new, empty directory in `kept` of the persistent directory. This and the next three throw an Error.
std::string create_kept_directory();

// A free name for a version of the file at an absolute `path`: that path, below `kept_directory`.
std::string make_backup_path(std::string_view path,
                             const std::string& kept_directory = create_kept_directory());

// Copies the regular file `fd` to such a path, and returns the path.
std::string back_up_file(int fd, std::string_view path);

// Moves a directory tree to a new kept directory, across file systems too, and returns that.
std::string keep_directory(const std::string& directory);

// Backs up an output file that Reprise is about to unlink for the guest. If this process ends before
// discard_output_backups(), keep_abandoned_output_backups() in a later one keeps it, and returns a message.
void back_up_output_file(const std::string& path);
void discard_output_backups();
std::vector<std::string> keep_abandoned_output_backups();

}  // namespace reprise
