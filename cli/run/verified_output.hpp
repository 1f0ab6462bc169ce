// Where the output of a verification's last run goes.
#pragma once

#include <vector>

#include "base/file_tree.hpp"
#include "cli/output/guest_output.hpp"
#include "cli/report/progress.hpp"

namespace reprise {

// Keeps the guest's output apart from the progress line before it and from the verdict after it.
class VerifiedOutput : public OutputForwarder {
public:
    explicit VerifiedOutput(ProgressLine& progress);

    bool on_output(Stream stream, std::string_view bytes) override;
    void end_line() const;

private:
    ProgressLine& progress_;
    bool streams_share_file_;
    bool line_is_open_ = false;
};

// Returns Reprise's stdout and stderr if they are regular files. If either is a pipe, adds the files that
// processes in its session have open for writing, since one may be `tee`. A false positive only delays the
// output.
std::vector<InodeKey> find_output_files();

}  // namespace reprise
