// The directory where recordings are kept under an ID, when they are given no file of their own.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace reprise {

class RecordingLibrary {
public:
    // Without a directory: $REPRISE_DATA_DIR, or reprise in $XDG_DATA_HOME or ~/.local/share.
    explicit RecordingLibrary(const std::optional<std::string>& directory);

    const std::string& directory() const { return directory_; }
    std::string get_path(std::string_view id) const;

    // Also makes the directory, closed to other users.
    std::string create_id() const;

    // Oldest first. Files with other names are not the library's.
    std::vector<std::string> list_ids() const;

    bool contains(std::string_view id) const;

    // Throws an Error if there is none of that ID.
    void remove(std::string_view id) const;

private:
    std::string directory_;
};

}  // namespace reprise
