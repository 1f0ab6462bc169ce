// A temporary directory that its destructor removes.
#pragma once

#include <sys/types.h>

#include <string>
#include <string_view>

namespace reprise {

// It and what write() puts in it are open to every user, since under lockdown the guest is user 65534.
class ScratchDirectory {
public:
    ScratchDirectory();
    ScratchDirectory(const ScratchDirectory&) = delete;
    ScratchDirectory& operator=(const ScratchDirectory&) = delete;
    ~ScratchDirectory();

    // Absolute, with no symlink in it.
    const std::string& path() const { return path_; }
    std::string operator/(std::string_view name) const;

    // Writes in place, making the directories above as needed, and returns the file's path.
    std::string write(std::string_view name, std::string_view bytes, mode_t mode = 0666) const;
    std::string make_directory(std::string_view name) const;
    std::string read(std::string_view name) const;

    // True of a dangling symlink too.
    bool exists(std::string_view name) const;

private:
    std::string path_;
};

}  // namespace reprise
