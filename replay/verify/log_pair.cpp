#include "replay/verify/log_pair.hpp"

#include <fnmatch.h>
#include <unistd.h>

#include <algorithm>
#include <ctime>
#include <filesystem>
#include <map>
#include <span>
#include <vector>

#include "base/error.hpp"
#include "base/files.hpp"

namespace reprise {
namespace {

constexpr size_t pairs_kept = 10;
constexpr std::string_view log_drafts_kind = "drafts";

// Sorts by age, and ends with the writer's pid.
std::string make_pair_name() {
    timespec now{};
    ::clock_gettime(CLOCK_REALTIME, &now);
    std::tm utc{};
    std::array<char, 32> stamp{};
    std::strftime(stamp.data(), stamp.size(), "%Y%m%dT%H%M%S", ::gmtime_r(&now.tv_sec, &utc));
    return fmt::format("{}.{:03}-{}", stamp.data(), now.tv_nsec / 1'000'000, ::getpid());
}

std::filesystem::path create_log_directory(const std::string& directory) {
    std::error_code error;
    std::filesystem::create_directories(directory, error);
    std::filesystem::path real_directory = error ? "" : std::filesystem::canonical(directory, error);
    if (error) fail("cannot create the log directory {}: {}", directory, error.message());
    return real_directory;
}

// Leaves capacity for one more.
void prune_pairs(const std::filesystem::path& directory) {
    std::map<std::string, std::vector<std::filesystem::path>, std::greater<>> newest_first;
    std::error_code ignored;  // another invocation may be pruning too
    for (const auto& entry : std::filesystem::directory_iterator(directory, ignored)) {
        // The user may have chosen a state directory that holds other things.
        const std::string name = entry.path().filename();
        if (::fnmatch("run[12]-????????T??????.[0-9][0-9][0-9]-[0-9]*.log", name.c_str(), 0) == 0)
            newest_first[name.substr(name.find('-'))].push_back(entry.path());
    }
    size_t rank = 0;
    for (const auto& [name, files] : newest_first) {
        if (++rank < pairs_kept) continue;
        for (const auto& file : files) std::filesystem::remove(file, ignored);
    }
}

}  // namespace

LogPair::LogPair(const std::optional<std::string>& directory) : drafts_(log_drafts_kind) {
    if (directory) directory_ = create_log_directory(*directory);
    if (directory && ::access(directory->c_str(), W_OK | X_OK) != 0)
        fail_errno("cannot keep logs in {}", *directory);
    const std::string name = make_pair_name();
    for (size_t run = 0; run < files_.size(); ++run)
        files_[run] = fmt::format("{}/run{}-{}.log", drafts_.get_path(), run + 1, name);
}

void LogPair::keep(size_t runs) {
    const std::filesystem::path real_directory =
        create_log_directory(directory_.value_or(get_state_directory() + "/logs"));
    if (!directory_) prune_pairs(real_directory);
    for (std::string& file : std::span(files_).first(runs)) {
        std::string final_path = real_directory / std::filesystem::path(file).filename();
        std::error_code error;
        if (::rename(file.c_str(), final_path.c_str()) != 0 &&
            !std::filesystem::copy_file(file, final_path, error))
            fail("cannot keep the log {}: {}", final_path, error.message());
        file = std::move(final_path);
    }
}

void remove_abandoned_logs() { LockedDirectory::claim_abandoned(log_drafts_kind); }

}  // namespace reprise
