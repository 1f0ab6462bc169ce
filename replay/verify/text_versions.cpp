#include "replay/verify/text_versions.hpp"

#include <sys/stat.h>

#include <algorithm>

#include "base/files.hpp"
#include "replay/log/log_reader.hpp"

namespace reprise {
namespace {

constexpr off_t max_text_file_size = off_t{1} << 20;
constexpr size_t max_written_text = size_t{64} << 20;

// No file reads as an empty one.
std::optional<std::string> read_text_file(const std::string& path) {
    struct stat status{};
    if (::lstat(path.c_str(), &status) != 0) return "";
    if (!S_ISREG(status.st_mode) || status.st_size > max_text_file_size) return std::nullopt;
    std::optional<std::string> bytes = try_read_file(path);
    return bytes && !bytes->contains('\0') ? bytes : std::nullopt;
}

std::optional<std::string> get_input_text(const HostInputTracker& watch, const HostFileChange& file,
                                          bool existed) {
    if (!existed) return "";
    for (const std::string& name : {file.guest_path, file.path}) {
        if (const auto seen = watch.find_first_open(name); seen && seen->text) return *seen->text;
    }
    return std::nullopt;
}

}  // namespace

TextsByPath read_written_texts(const std::string& log_file) {
    TextsByPath texts;
    size_t total = 0;
    LogReader log(log_file);
    while (const LogRecord* record = log.next()) {
        const auto* file = std::get_if<WrittenFile>(record);
        if (file == nullptr) continue;
        std::optional<std::string> text =
            total < max_written_text ? read_text_file(file->path) : std::nullopt;
        total += text ? text->size() : 0;
        texts.emplace(file->path, std::move(text));
    }
    return texts;
}

std::vector<TextVersions> collect_text_versions(const Comparison& comparison, const HostInputTracker& first,
                                                const HostInputTracker& second,
                                                const TextsByPath& written_by_first) {
    std::vector<TextVersions> versions;
    const auto add = [&versions](const std::string& path, std::optional<std::string> left,
                                 std::optional<std::string> right) {
        if (left && right && left != right) versions.push_back({path, std::move(*left), std::move(*right)});
    };
    const auto add_input = [&](const HostFileChange& file) {
        add(file.path, get_input_text(first, file, file.change != FileChange::appeared),
            get_input_text(second, file, file.change != FileChange::vanished));
    };
    for (const Cause& cause : comparison.causes) {
        if (cause.file) add_input(*cause.file);
    }
    std::ranges::for_each(comparison.other_changes, add_input);
    for (const std::string& path : comparison.differing_outputs) {
        const auto written = written_by_first.find(path);
        add(path, written == written_by_first.end() ? "" : written->second, read_text_file(path));
    }
    return versions;
}

}  // namespace reprise
