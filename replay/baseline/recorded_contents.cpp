#include "replay/baseline/recorded_contents.hpp"

#include <algorithm>

#include "base/file_tree.hpp"
#include "base/files.hpp"
#include "base/paths.hpp"
#include "detcore/abi/recorded_results.hpp"
#include "detcore/api/directory_entries.hpp"
#include "replay/recording/recording.hpp"

namespace reprise {

RecordedContents::RecordedContents(const std::string& file)
    : log_(open_unnamed_file()), results_(open_unnamed_file()) {
    ArchiveReader archive(file, get_default_unpack_bound(file));
    read_recording_start(archive);
    const auto append_to = [&](const UniqueFd& stream) {
        archive.read_content(
            [&](std::string_view bytes) { write_all(stream.get(), bytes, get_state_directory()); });
    };
    while (const std::optional<ArchiveEntry> next = archive.next()) {
        const std::string stream = next->name.substr(0, next->name.find('/'));
        if (stream == entry::log) append_to(log_);
        if (stream == entry::syscall_results) append_to(results_);
        if (const std::optional<FileEntry> content = parse_file_entry(next->name))
            add_file(*content, *next, archive);
    }
    for (auto& [file_id, partial] : partial_files_)
        digests_by_path_.try_emplace(partial.path, partial.size, partial.hash.finish());
}

std::string RecordedContents::get_log_path() const { return get_self_fd_path(log_.get()); }

void RecordedContents::add_file(const FileEntry& file, const ArchiveEntry& entry, ArchiveReader& archive) {
    const std::string path = normalize_path(file.path);
    if (file.offset) {
        PartialFile& partial = partial_files_[file.file_id];
        partial.path = path;
        if (*file.offset != partial.size || entry.link_target) return;
        archive.read_content([&](std::string_view bytes) { partial.hash.update(bytes); });
        partial.size += entry.size;
    } else if (!entry.link_target) {
        Sha256 hash;
        archive.read_content([&](std::string_view bytes) { hash.update(bytes); });
        digests_by_path_.try_emplace(path, digests_by_entry_[entry.name] = {entry.size, hash.finish()});
    } else if (const auto original = digests_by_entry_.find(*entry.link_target);
               original != digests_by_entry_.end()) {
        digests_by_path_.try_emplace(path, original->second);
    }
}

std::optional<Sha256Digest> RecordedContents::find_digest(const std::string& path, uint64_t size,
                                                          bool is_program) const {
    if (const auto file = digests_by_path_.find(path); file != digests_by_path_.end())
        return file->second.size == size ? std::optional(file->second.digest) : std::nullopt;
    if (!is_program) return std::nullopt;

    // A shared library is stored under its resolved path. It is always complete, so it is among these.
    std::optional<Sha256Digest> digest;
    for (const auto& [stored_path, file] : digests_by_path_) {
        if (file.size != size) continue;
        if (digest && digest != file.digest) return std::nullopt;
        digest = file.digest;
    }
    return digest;
}

// Returns the payloads of the results of `query` that were recorded during `event`.
std::vector<std::string> RecordedContents::read_results(const Event& event, uint16_t query) {
    const auto end = static_cast<uint64_t>(::lseek(results_.get(), 0, SEEK_END));
    std::vector<std::string> payloads;
    for (ResultHeader header{}; end - results_offset_ >= sizeof header;) {
        if (::pread(results_.get(), &header, sizeof header, static_cast<off_t>(results_offset_)) < 0)
            fail_errno("cannot read the recorded syscall results");
        const uint64_t payload_offset = results_offset_ + sizeof header;
        const auto event_distance = static_cast<int32_t>(header.event - (event.index - 1));
        if (event_distance > 0 || header.size > end - payload_offset) break;
        results_offset_ = payload_offset + header.size;
        if (event_distance != 0 || header.query != query) continue;
        if (!read_padded(results_.get(), payload_offset, payloads.emplace_back(header.size, '\0')))
            fail_errno("cannot read the recorded syscall results");
    }
    return payloads;
}

std::optional<std::vector<std::string>> RecordedContents::find_names(const Event& event) {
    // The tracer's other queries have the same header, and no entry for the directory itself.
    for (const std::string& payload : read_results(event, query_tracer)) {
        std::vector<std::string> names;
        dirent entry{};
        for (std::string_view rest = payload; !rest.empty();)
            names.emplace_back(parse_next_entry(rest, entry));
        if (std::erase(names, ".") == 0) continue;
        std::erase(names, "..");
        std::ranges::sort(names);
        return names;
    }
    return std::nullopt;
}

std::optional<std::string> RecordedContents::find_link_target(const Event& event) {
    const std::vector<std::string> payloads = read_results(event, SYS_readlinkat);
    if (payloads.empty()) return std::nullopt;
    return payloads.back().substr(0, static_cast<size_t>(event.result));
}

}  // namespace reprise
