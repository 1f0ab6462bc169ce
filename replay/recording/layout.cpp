#include "replay/recording/layout.hpp"

#include <charconv>
#include <filesystem>

#include "detcore/abi/recorded_file_names.hpp"

namespace reprise {
namespace {

constexpr std::string_view files_directory = "files/";

template <typename Number>
bool take_number(std::string_view& text, Number& number) {
    const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
    text = {end, text.end()};
    return error == std::errc();
}

}  // namespace

std::string format_entry_name(const FileEntry& file) {
    std::string path = file.path.starts_with('/') ? file.path : "/" + file.path;
    if (path.contains("/..")) path = std::filesystem::path(path).lexically_normal();
    return fmt::format("{}{}{}{}{}", files_directory, file.file_id,
                       file.offset ? fmt::format("+{}", *file.offset) : "", path,
                       path.ends_with('/') ? "unnamed" : "");
}

std::optional<FileEntry> parse_file_entry(std::string_view name) {
    if (!name.starts_with(files_directory)) return std::nullopt;
    name.remove_prefix(files_directory.size());
    FileEntry file;
    if (!take_number(name, file.file_id) || file.file_id >= max_recorded_files) return std::nullopt;
    if (name.starts_with('+')) {
        name.remove_prefix(1);
        if (!take_number(name, file.offset.emplace())) return std::nullopt;
    }
    file.path = name;
    return name.starts_with('/') ? std::optional(file) : std::nullopt;
}

}  // namespace reprise
