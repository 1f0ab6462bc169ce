// Whole-file reads and writes, and the directory where Reprise keeps its state.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/unique_fd.hpp"

namespace reprise {

// Opens with O_CLOEXEC, or throws an Error that names the path.
UniqueFd open_file(const std::string& path, int flags, mode_t mode = 0666);

// Safe for any file type: neither blocks on a FIFO nor acquires a controlling terminal. Sets errno.
UniqueFd try_open_to_read(const std::string& path);

std::string read_file(const std::string& path);
std::optional<std::string> try_read_file(const std::string& path);
std::optional<std::string> try_read_link(const std::string& path);

// `name` says in an error what was being written.
void write_all(int fd, std::string_view bytes, std::string_view name);

// Replaces `path` atomically. A path that is not a regular file, such as /dev/stdout, is written in place.
void replace_file(const std::string& path, std::string_view bytes, mode_t mode = 0666);

// Makes the directories above `path` that are missing, as far as it can.
void create_parent_directories(const std::string& path);

// $REPRISE_STATE_DIR or /tmp/reprise-UID, made on first use and closed to other users.
const std::string& get_state_directory();

// A path that opens the same file as `fd`.
std::string get_self_fd_path(int fd);

// An empty file in the state directory that vanishes when it is closed.
UniqueFd open_unnamed_file();

}  // namespace reprise
