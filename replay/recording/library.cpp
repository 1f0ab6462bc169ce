#include "replay/recording/library.hpp"

#include <fmt/chrono.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "base/error.hpp"
#include "base/file_tree.hpp"
#include "hostinput/rules.hpp"

namespace reprise {
namespace {

constexpr std::string_view recording_suffix = ".tar.zst";

// The date, time and microsecond in UTC, so that IDs sort by age.
bool is_recording_id(std::string_view text) {
    constexpr std::string_view pattern = "00000000-000000-000000";
    return std::ranges::equal(text, pattern, [](char given, char expected) {
        return expected == '0' ? given >= '0' && given <= '9' : given == expected;
    });
}

std::string get_default_data_directory() {
    for (const auto& [variable, below] : {std::pair{"REPRISE_DATA_DIR", ""},
                                          {"XDG_DATA_HOME", "/reprise"},
                                          {"HOME", "/.local/share/reprise"}})
        if (const char* value = std::getenv(variable); value != nullptr && *value != '\0')
            return std::string(value) + below;
    fail("HOME is not set, so there is no directory for recordings; specify one with --data-dir");
}

}  // namespace

RecordingLibrary::RecordingLibrary(const std::optional<std::string>& directory)
    : directory_(directory ? *directory : get_default_data_directory()) {}

std::string RecordingLibrary::get_path(std::string_view id) const {
    return join_path(directory_, fmt::format("{}{}", id, recording_suffix));
}

std::string RecordingLibrary::create_id() const {
    std::error_code error;
    if (std::filesystem::create_directories(directory_, error)) ::chmod(directory_.c_str(), S_IRWXU);
    if (error)
        fail("cannot create {}: {}; choose a location with -o or --data-dir", directory_, error.message());
    timespec now{};
    ::clock_gettime(CLOCK_REALTIME, &now);
    return fmt::format("{:%Y%m%d-%H%M%S}-{:06}", fmt::gmtime(now.tv_sec), now.tv_nsec / 1000);
}

std::vector<std::string> RecordingLibrary::list_ids() const {
    const std::optional<std::vector<std::string>> names = try_list_directory(directory_);
    if (!names && errno != ENOENT) fail_errno("cannot list {}", directory_);
    std::vector<std::string> ids;
    for (const std::string& name : names.value_or(std::vector<std::string>())) {
        const std::string id = name.substr(0, name.find('.'));
        if (is_recording_id(id) && name.substr(id.size()) == recording_suffix) ids.push_back(id);
    }
    std::ranges::sort(ids);
    return ids;
}

bool RecordingLibrary::contains(std::string_view id) const {
    return is_recording_id(id) && ::access(get_path(id).c_str(), F_OK) == 0;
}

void RecordingLibrary::remove(std::string_view id) const {
    if (!contains(id)) fail("there is no recording {} in {}; see `reprise record list`", id, directory_);
    if (::unlink(get_path(id).c_str()) != 0) fail_errno("cannot remove {}", get_path(id));
}

}  // namespace reprise
