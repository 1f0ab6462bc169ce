// Reprise's standard input, read only as guests ask for it and kept for the runs that follow.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/unique_fd.hpp"

namespace reprise {

class StandardInput {
public:
    // Unless `keep`, only one run can read it.
    StandardInput(int source, bool keep) : source_(source), keep_(keep) {}

    // Returns up to `max_size` bytes at `offset`: an empty string at EOF, nullopt if none are available yet.
    std::optional<std::string> read(uint64_t offset, size_t max_size);

    // Becomes readable when more has come.
    int get_fd() const { return source_; }

    // The file that holds all input read so far, or -1 if none was saved.
    int get_spool_fd() const { return spool_.get(); }

private:
    int source_;
    bool keep_;
    bool at_eof_ = false;
    uint64_t bytes_read_ = 0;
    UniqueFd spool_;
};

}  // namespace reprise
