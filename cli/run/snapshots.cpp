#include "cli/run/snapshots.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "cli/output/exit_status.hpp"
#include "cli/output/undo_messages.hpp"

namespace reprise {

// Delegates so that the destructor handles the earlier copies if a later one throws.
Snapshots::Snapshots(std::span<const std::string> paths, RunOptions& options) : Snapshots() {
    recover_killed_invocations();  // a partly undone tree must not be copied or run in
    for (const std::string& path : paths) {
        const HostInputSnapshot& snapshot = snapshots_.emplace_back(path);
        options.redirects.push_back({snapshot.origin(), snapshot.copy()});
    }
}

Snapshots::~Snapshots() {
    if (written_back_ || snapshots_.empty()) return;
    try {
        // What failed may have been an undo, in the middle of a copy.
        if (recover_killed_invocations()) {
            write_back();
            return;
        }
        for (const HostInputSnapshot& snapshot : snapshots_)
            print_message(
                escape_line(fmt::format("the command's version of {} is kept in {} until that undo completes",
                                        snapshot.origin(), snapshot.copy())));
    } catch (const std::exception& error) {
        print_message(error.what());
    }
}

void Snapshots::write_back() {
    written_back_ = true;
    for (HostInputSnapshot& snapshot : snapshots_)
        for (const std::string& note : snapshot.write_back()) print_message(escape_line(note));
}

}  // namespace reprise
