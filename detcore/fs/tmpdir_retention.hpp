// Tracks whether a file that the guest wrote in TMPDIR can be the only copy of host data. That requires the
// guest to have read a host file and destroyed it.
#pragma once

#include <string_view>

namespace reprise {

class TmpdirRetention {
public:
    // Each `path` is that of a host file that the guest has read.
    void on_input_removed(std::string_view path);
    void on_input_overwritten(std::string_view path);

    // A command that succeeds has left the version that it intended in an overwritten file.
    bool must_keep_guest_files(bool has_failed) const {
        return has_removed_input_ || (has_failed && has_overwritten_input_);
    }

private:
    bool has_removed_input_ = false;
    bool has_overwritten_input_ = false;
};

}  // namespace reprise
