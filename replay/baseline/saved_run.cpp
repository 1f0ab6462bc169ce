#include "replay/baseline/saved_run.hpp"

#include <fcntl.h>

#include <filesystem>

#include "base/file_tree.hpp"
#include "base/files.hpp"
#include "replay/baseline/baseline_file.hpp"
#include "replay/baseline/profile_builder.hpp"
#include "replay/log/format.hpp"

namespace reprise {

SavedRun::SavedRun(std::string file) : file_(std::move(file)) {
    if (std::error_code error; std::filesystem::is_fifo(file_, error)) {
        spooled_stream_ = open_unnamed_file();
        write_all(spooled_stream_.get(), read_file(file_), get_state_directory());
        file_ = get_self_fd_path(spooled_stream_.get());
    }
    constexpr std::string_view zstd_magic = "\x28\xb5\x2f\xfd";
    constexpr std::string_view age_magic = "age-encryption";
    std::string start(baseline_format.magic.size(), '\0');
    if (!read_padded(open_file(file_, O_RDONLY).get(), 0, start)) fail_errno("cannot read {}", file_);

    if (start.starts_with(zstd_magic)) {
        log_path_ = recorded_contents_.emplace(file_).get_log_path();
    } else if (start.starts_with(run_log_format.magic)) {
        log_path_ = file_;
    } else if (start.starts_with(age_magic)) {
        fail("{} is encrypted; decrypt it with `age --decrypt`", file_);
    } else if (start != baseline_format.magic) {
        fail("{} is not a Reprise run log, recording or baseline", file_);
    }
}

InputProfile SavedRun::read_profile() {
    if (!log_path_) return read_baseline(file_);
    return build_input_profile(*log_path_, recorded_contents_ ? &*recorded_contents_ : nullptr);
}

}  // namespace reprise
