// The entries of a recording, which docs/formats.md describes. A new field takes add_field_since().
#pragma once

#include "replay/schedule/run_outcome.hpp"
#include "replay/schedule/run_parameters.hpp"

namespace reprise {

constexpr uint32_t recording_version = current_format_version;
constexpr std::string_view recording_magic = "reprise recording ";

namespace entry {
constexpr const char* format = "format";  // the magic, the version and a newline
constexpr const char* start = "start";
constexpr const char* end = "end";

// Streams, each in numbered parts such as answers/0.
constexpr const char* syscall_results = "answers";
constexpr const char* log = "log";
constexpr const char* input = "stdin";
constexpr const char* replies = "replies";
constexpr const char* schedule = "schedule";  // RecordingEnd::outcome.schedule, which version 1 has in `end`
}  // namespace entry

struct RecordingStart {
    std::vector<std::string> command;
    std::vector<std::string> environment;
    RunParameters parameters;
    HostInfo host;
    std::vector<std::string> cpu_features;
    int64_t unix_time = 0;
    std::string reprise_version;
    std::optional<EntropyKey> entropy_key;
};

struct RecordingEnd {
    RunOutcome outcome;
    uint64_t out_size = 0;
    uint64_t err_size = 0;
    std::vector<uint64_t> crashes;  // the events at which a process died of a fault or an abort
};

auto fields(MaybeConst<HostInfo> auto& it) {
    constexpr uint64_t version_1_segment_size = 0x1ceac000;
    return std::tuple_cat(std::tie(it.kernel_release, it.processor, it.cache_kib[0], it.cache_kib[1],
                                   it.cache_kib[2], it.cache_kib[3], it.user, it.group, it.groups),
                          add_field_since(2, it.stub_segment_size, version_1_segment_size));
}
auto fields(MaybeConst<RecordingStart> auto& it) {
    return std::tuple_cat(
        std::tie(it.command, it.environment, it.parameters, it.host, it.cpu_features, it.unix_time),
        add_field_since(2, it.reprise_version, "0.1.0"), add_field_since(2, it.entropy_key));
}
auto fields(MaybeConst<RecordingEnd> auto& it) {
    return std::tie(it.outcome, it.out_size, it.err_size, it.crashes);
}

// The content of one version of a host file: files/ID/PATH, or files/ID+OFFSET/PATH for a chunk. PATH is for
// readability and for symbolizing stack frames.
struct FileEntry {
    uint32_t file_id = 0;
    std::optional<uint64_t> offset;
    std::string path;
};

std::string format_entry_name(const FileEntry& file);
std::optional<FileEntry> parse_file_entry(std::string_view name);

}  // namespace reprise
