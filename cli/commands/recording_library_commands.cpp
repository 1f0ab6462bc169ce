#include "cli/commands/recording_library_commands.hpp"

#include <filesystem>

#include "base/text.hpp"
#include "cli/output/exit_status.hpp"
#include "cli/output/guest_output.hpp"
#include "cli/report/report_json.hpp"
#include "replay/recording/library.hpp"
#include "replay/recording/recording.hpp"

namespace reprise {
namespace {

struct ListedRecording {
    std::string id;
    std::string path;
    uint64_t size = 0;
    RecordingStart start;
};

// An unreadable recording is reported and skipped.
std::vector<ListedRecording> list_readable_recordings(const RecordingLibrary& library) {
    std::vector<ListedRecording> recordings;
    for (const std::string& id : library.list_ids()) {
        const std::string path = library.get_path(id);
        try {
            recordings.push_back({id, path, std::filesystem::file_size(path), read_recording_start(path)});
        } catch (const std::runtime_error& error) {
            print_message(error.what());
        }
    }
    return recordings;
}

std::string format_recordings_json(const std::vector<ListedRecording>& recordings) {
    const auto to_object = [](const ListedRecording& recording) {
        const auto& [id, path, size, start] = recording;
        return ReportJson{{"command", start.command},
                          {"created", format_timestamp(start.unix_time, 0)},
                          {"id", id},
                          {"path", path},
                          {"size", size}};
    };
    return format_json(to_json_array(recordings, to_object)) + "\n";
}

std::string format_recordings_table(const std::vector<ListedRecording>& recordings) {
    std::string table;
    for (const auto& [id, path, size, start] : recordings)
        table += fmt::format("{}  {:>7.1f} MB  {}\n", id, static_cast<double>(size) / 1e6,
                             shell_join(start.command));
    return table;
}

void reject_operands(const std::vector<std::string>& operands, std::string_view action) {
    if (!operands.empty())
        fail("`reprise record {0}` takes no operand; to record a command of that name: reprise record -- {0}",
             action);
}

}  // namespace

void add_data_directory_option(CommandLine& command_line, std::optional<std::string>& directory) {
    command_line.add_path_option(
        "--data-dir", "DIR", directory,
        "Data directory that stores recordings by ID (default ~/.local/share/reprise)");
}

int record_list_command(const std::vector<std::string>& arguments) {
    CommandLine command_line("reprise record list", "",
                             "Lists the recordings in the data directory, oldest first.",
                             {"reprise record list --json"});
    std::optional<std::string> directory;
    add_data_directory_option(command_line, directory);
    bool as_json = false;
    command_line.add_flag("--json", as_json, "Print a JSON array");
    const auto operands = command_line.parse(arguments);
    if (!operands) return 0;
    reject_operands(*operands, "list");
    const std::vector<ListedRecording> recordings = list_readable_recordings(RecordingLibrary(directory));
    print_to(Stream::out, as_json ? format_recordings_json(recordings) : format_recordings_table(recordings));
    return 0;
}

int record_rm_command(const std::vector<std::string>& arguments) {
    CommandLine command_line("reprise record rm", "ID...", "Removes recordings from the data directory.",
                             {"reprise record rm 20300612-120000-000001"});
    std::optional<std::string> directory;
    add_data_directory_option(command_line, directory);
    const auto ids = command_line.parse(arguments);
    if (!ids) return 0;
    if (ids->empty()) fail("no recording ID given; see `reprise record list`");
    const RecordingLibrary library(directory);
    for (const std::string& id : *ids) library.remove(id);
    return 0;
}

int record_clean_command(const std::vector<std::string>& arguments) {
    CommandLine command_line("reprise record clean", "",
                             "Removes all recordings, and nothing else, from the data directory.",
                             {"reprise record clean"});
    std::optional<std::string> directory;
    add_data_directory_option(command_line, directory);
    const auto operands = command_line.parse(arguments);
    if (!operands) return 0;
    reject_operands(*operands, "clean");
    const RecordingLibrary library(directory);
    for (const std::string& id : library.list_ids()) library.remove(id);
    return 0;
}

}  // namespace reprise
