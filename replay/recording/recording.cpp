#include "replay/recording/recording.hpp"

#include <fcntl.h>
#include <fmt/format.h>

#include <filesystem>
#include <map>

#include "base/decimal.hpp"
#include "base/files.hpp"
#include "hostinput/rules.hpp"
#include "replay/recording/cpu_features.hpp"
#include "replay/recording/file_unpacker.hpp"

namespace reprise {
namespace {

// For the entries `start` and `end`, whose size does not depend on the duration of the run.
constexpr uint64_t max_metadata_size = 64 << 20;

template <typename Value>
Value decode_value(ArchiveReader& archive, std::string_view name, std::string_view bytes, uint32_t version) {
    Decoder decoder(bytes, archive.get_path(), version);
    auto value = decoder.read<Value>();
    if (!decoder.empty()) archive.reject(fmt::format("trailing data after the content of {}", name));
    return value;
}

template <typename Value>
Value decode_entry(ArchiveReader& archive, const ArchiveEntry& entry, uint32_t version) {
    if (entry.size > max_metadata_size) archive.reject(fmt::format("its entry {} is too large", entry.name));
    return decode_value<Value>(archive, entry.name, archive.read_content(), version);
}

uint32_t check_version(ArchiveReader& archive) {
    constexpr uint64_t longest_line = 64;
    const std::optional<ArchiveEntry> first = archive.next();
    const bool is_ours = first && first->name == entry::format && first->size <= longest_line;
    const std::string line = is_ours ? archive.read_content() : "";
    if (!line.starts_with(recording_magic)) fail("{} is not a Reprise recording", archive.get_path());
    const std::string digits = line.substr(0, line.find('\n')).substr(recording_magic.size());
    const uint64_t version =
        parse_decimal(digits, fmt::format("{} is damaged: its version", archive.get_path()));
    if (version == 0) archive.reject("it has no format version");
    if (version > recording_version)
        fail("{} has format version {}, and this release reads up to {}: a newer Reprise is required",
             archive.get_path(), version, recording_version);
    return static_cast<uint32_t>(version);
}

RecordingStart read_start(ArchiveReader& archive, uint32_t version) {
    const std::optional<ArchiveEntry> second = archive.next();
    if (!second || second->name != entry::start) archive.reject("the run's setup record is missing");
    return decode_entry<RecordingStart>(archive, *second, version);
}

void check_cpu(const std::string& file, std::vector<std::string> needed) {
    const std::vector<std::string> present = get_isa_extensions(query_host_info());
    std::erase_if(needed, [&](const std::string& name) { return std::ranges::binary_search(present, name); });
    if (!needed.empty())
        fail(
            "this CPU lacks {}, which the guest of {} was offered and may use; replay it on a CPU like the "
            "one that recorded it",
            fmt::join(needed, ", "), file);
}

// A stream whose parts have to come in order.
struct StreamFile {
    UniqueFd fd;
    uint64_t parts = 0;
};

}  // namespace

RecordingStart read_recording_start(const std::string& file) {
    ArchiveReader archive(file, 2 * max_metadata_size);
    return read_recording_start(archive);
}

RecordingStart read_recording_start(ArchiveReader& archive) {
    return read_start(archive, check_version(archive));
}

uint64_t get_default_unpack_bound(const std::string& file) {
    constexpr uint64_t min_bound = 1 << 30;
    constexpr uint64_t max_compression_ratio = 100;
    std::error_code error;
    const uint64_t size = std::filesystem::file_size(file, error);
    return min_bound + (error ? 0 : max_compression_ratio * size);
}

Recording::Recording(const std::string& file, uint64_t max_bytes) : file_(file) {
    LockedDirectory::claim_abandoned("replays");  // removes the abandoned directories
    ArchiveReader archive(file, max_bytes);
    const uint32_t version = check_version(archive);
    start_ = read_start(archive, version);
    check_cpu(file, start_.cpu_features);

    FileUnpacker unpacker(get_directory());
    std::map<std::string, StreamFile> streams;
    for (const char* name :
         {entry::syscall_results, entry::log, entry::input, entry::replies, entry::schedule})
        streams[name].fd = open_file(get_stream_path(name), O_WRONLY | O_CREAT | O_EXCL, S_IRUSR | S_IWUSR);

    bool has_end = false;
    while (const std::optional<ArchiveEntry> next = archive.next()) {
        const auto stream = streams.find(next->name.substr(0, next->name.find('/')));
        if (const std::optional<FileEntry> content = parse_file_entry(next->name)) {
            unpacker.add(*content, *next, archive);
        } else if (next->name == entry::end && !std::exchange(has_end, true)) {
            end_ = decode_entry<RecordingEnd>(archive, *next, version);
        } else if (stream != streams.end() && !next->link_target &&
                   next->name == fmt::format("{}/{}", stream->first, stream->second.parts++)) {
            archive.read_content(
                [&](std::string_view bytes) { write_all(stream->second.fd.get(), bytes, get_directory()); });
        } else {
            archive.reject(fmt::format("unexpected entry {}", next->name));
        }
    }
    if (!has_end) fail("{} is truncated: the run's end record is missing", file);
    if (version >= 2)
        end_.outcome.schedule = decode_value<Schedule>(archive, entry::schedule,
                                                       read_file(get_stream_path(entry::schedule)), version);
    unpacker.finish();
}

std::string Recording::get_stream_path(const char* stream) const {
    return join_path(get_directory(), stream);
}

}  // namespace reprise
