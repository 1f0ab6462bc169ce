#include "detcore/host/host_queries.hpp"

#include <sys/resource.h>

#include "base/files.hpp"
#include "detcore/abi/recorded_file_names.hpp"
#include "detcore/abi/recorded_results.hpp"

namespace reprise {
namespace {

auto make_result_stream(SharedState& shared, HostQueries& host) {
    return RecordedResults(shared, [&host] { host.cycle_result_buffer(); });
}

HostMode get_host_mode(const RunOptions& options) {
    if (options.is_replay()) return HostMode::replaying;
    return options.is_recording() ? HostMode::recording : HostMode::live;
}

}  // namespace

HostQueries::HostQueries(SharedState& shared, const RunOptions& options)
    : shared_(shared), options_(options), mode_(get_host_mode(options)) {
    shared.settings.host_mode = mode_;
}

void HostQueries::cycle_result_buffer() {
    ResultBuffer& buffer = shared_.recorded_results;
    const size_t used = std::min<size_t>(std::exchange(buffer.next, 0), buffer.bytes.size());
    if (mode_ == HostMode::recording)
        std::get<RecordMode>(options_.mode)
            .recorder->record_results({reinterpret_cast<const char*>(buffer.bytes.data()), used});
    if (mode_ == HostMode::replaying)
        buffer.end =
            static_cast<uint32_t>(std::get<ReplayMode>(options_.mode).host->read_results(buffer.bytes));
}

void HostQueries::report_written_files() {
    if (mode_ != HostMode::replaying) return;
    auto& inodes = shared_.inodes.entries;
    for (Slot slot = 1; slot <= inodes.get_last_used_slot(); slot++) {
        const Inode& inode = inodes[slot];
        const RecordedFile& file = inode.recorded_file;
        if (!inode.guest_wrote || !file.is_written) continue;
        const bool is_partial = file.size > (inode.opened_to_read ? max_fully_recorded_size : 0);
        std::get<ReplayMode>(options_.mode)
            .host->on_written_file({inode.dev, inode.ino, file.number, is_partial});
    }
}

void HostQueries::apply_rlimits(pid_t command) {
    // The session added the stub's spare descriptors to the soft limit too.
    if (const uint64_t nofile = options_.session.limits.nofile) {
        const rlimit descriptors{nofile, nofile + shared_.settings.spare_descriptors};
        ::prlimit(command, RLIMIT_NOFILE, &descriptors, nullptr);
    }
    if (mode_ == HostMode::live) return;
    for (const auto resource : {RLIMIT_AS, RLIMIT_DATA, RLIMIT_FSIZE, RLIMIT_NOFILE, RLIMIT_STACK}) {
        rlimit limit{};
        ::prlimit(command, resource, nullptr, &limit);
        limit.rlim_cur = std::min(query([&] { return limit.rlim_cur; }), limit.rlim_max);
        if (mode_ == HostMode::replaying) ::prlimit(command, resource, &limit, nullptr);
    }
}

void HostQueries::record_or_replay(void* result, size_t size) {
    auto results = make_result_stream(shared_, *this);
    if (mode_ == HostMode::recording) {
        results.write_header(query_tracer, 0, size);
        results.write_payload(result, size);
    } else if (results.read_header(query_tracer) != nullptr) {
        results.read_payload(result, size);
    }
}

HostQueries::OptionalString HostQueries::query_string(const std::function<OptionalString()>& query_host) {
    if (mode_ == HostMode::live) return query_host();
    auto results = make_result_stream(shared_, *this);
    OptionalString text;
    int error = ENODATA;
    if (mode_ == HostMode::recording) {
        text = query_host();
        error = errno;
        results.write_header(query_tracer, text ? 0 : -std::max(error, 1), text ? text->size() : 0);
        if (text) results.write_payload(text->data(), text->size());
    } else if (const ResultHeader* head = results.read_header(query_tracer)) {
        error = -static_cast<int>(head->result % 4096);
        if (error == 0) text.emplace();
        // Read in chunks, since the recorded size is untrusted.
        std::array<char, 4096> chunk;
        while (const size_t size = text ? results.read_payload(chunk.data(), chunk.size()) : 0)
            text->append(chunk.data(), size);
    }
    errno = error;
    return text;
}

HostQueries::OptionalString HostQueries::read_file(const std::string& path) {
    return query_string([&] { return try_read_file(path); });
}

HostQueries::OptionalString HostQueries::read_link(const std::string& path) {
    return query_string([&] { return try_read_link(path); });
}

std::optional<FileStatus> HostQueries::stat_file(int dir_fd, const std::string& name, int flags) {
    const FileStatus found = query([&] {
        FileStatus host{};
        return ::statx(dir_fd, name.c_str(), flags, status_fields, &host) == 0 ? host : FileStatus{};
    });
    return found.stx_mask != 0 ? std::optional(found) : std::nullopt;
}

}  // namespace reprise
