// A file of mode 0600 that is invisible, even to a guest that lists its directory, until commit().
#pragma once

#include <string>

#include "base/unique_fd.hpp"

namespace reprise {

class AtomicFile {
public:
    explicit AtomicFile(const std::string& path);

    int fd() const { return fd_.get(); }

    // A path that opens the draft.
    std::string get_proc_path() const;

    // Replaces what is at the path. What is not a regular file, such as /dev/stdout, is written to instead.
    void commit() const;

private:
    void copy_to(int fd) const;

    std::string path_;
    bool replaces_;
    UniqueFd fd_;
};

}  // namespace reprise
