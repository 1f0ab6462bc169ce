#include "replay/recording/async_archive_writer.hpp"

#include <fcntl.h>
#include <xxhash.h>

#include <thread>

#include "base/file_tree.hpp"
#include "base/files.hpp"
#include "detcore/abi/recorded_file_names.hpp"

namespace reprise {
namespace {

constexpr size_t max_queued_bytes = 128 << 20;
constexpr uint64_t save_block_size = 64 << 10;
constexpr uint64_t max_chunk_size = 32 << 20;

// A chunk up to this size is read while the guest is stopped, so that no write can intervene.
constexpr uint64_t max_sync_read_size = 1 << 20;

FileTime get_mtime(int fd) {
    struct stat status{};
    return ::fstat(fd, &status) == 0 ? to_file_time(status.st_mtim) : 0;
}

// Schedule chaos identifies system libraries by their resolved paths.
std::string get_recorded_path(const FileUse& use) {
    const bool is_library = use.path.contains(".so");
    return (is_library ? try_read_link(get_self_fd_path(use.fd)) : std::nullopt)
        .value_or(std::string(use.path));
}

bool is_all_zeros(std::string_view bytes) { return bytes.find_first_not_of('\0') == std::string_view::npos; }

}  // namespace

AsyncArchiveWriter::AsyncArchiveWriter(int fd, std::string name)
    : archive_(fd, std::move(name)),
      tasks_(max_queued_bytes, [this](BoundedQueue<Task>& tasks) { run_worker(tasks); }) {}

AsyncArchiveWriter::~AsyncArchiveWriter() { is_abandoned_ = true; }

void AsyncArchiveWriter::run_worker(BoundedQueue<Task>& tasks) {
    while (std::optional<Task> task = tasks.pop()) {
        try {
            if (!failure_ && !is_abandoned_) (*task)();
        } catch (...) {
            failure_ = std::current_exception();
        }
        // Waking this thread for each small file would cost the guest more than reading the file does.
        if (--pending_task_count_ == 0) std::this_thread::sleep_for(std::chrono::microseconds(500));
    }
}

void AsyncArchiveWriter::push_task(Task task, size_t weight) {
    pending_task_count_++;
    tasks_.push(std::move(task), weight);
}

void AsyncArchiveWriter::add(std::string entry, std::string bytes) {
    const size_t weight = bytes.size();
    push_task([this, entry = std::move(entry), bytes = std::move(bytes)] { archive_.add(entry, bytes); },
              weight);
}

void AsyncArchiveWriter::append(const char* stream, std::string bytes) {
    const size_t weight = bytes.size();
    if (weight == 0) return;
    push_task(
        [this, stream, bytes = std::move(bytes)] {
            archive_.add(fmt::format("{}/{}", stream, part_counts_[stream]++), bytes);
        },
        weight);
}

ByteRange AsyncArchiveWriter::record_file(const FileUse& use) {
    if (use.file_id >= max_recorded_files)
        throw RunEnded{ExitReason::refused,
                       fmt::format("a recording holds at most {} versions of files", max_recorded_files - 1)};
    if (use.size == 0) save_chunk(use, {});
    ByteRange requested = align_range(use.range, save_block_size);
    if (requested.end >= use.size) requested.end = to_end_of_file;

    RangeSet& saved_ranges = saved_ranges_[use.file_id];
    for (auto [begin, end] : saved_ranges.find_gaps(requested)) {
        for (end = std::min(end, use.size); begin < end; begin += max_chunk_size) {
            if (end - begin > max_chunk_size) begin = skip_hole(use.fd, begin);
            if (begin >= end) break;
            save_chunk(use, {begin, std::min(end, begin + max_chunk_size)});
        }
    }
    return saved_ranges.add(requested);
}

void AsyncArchiveWriter::save_chunk(const FileUse& use, ByteRange chunk) {
    const uint64_t size = chunk.end - chunk.begin;
    const FileEntry file{use.file_id, size != use.size ? std::optional(chunk.begin) : std::nullopt,
                         get_recorded_path(use)};
    if (size <= max_sync_read_size || use.may_change) {
        std::string bytes(size, '\0');
        const bool is_read = read_padded(use.fd, chunk.begin, bytes);
        push_task(
            [this, file, is_read, bytes = std::move(bytes)] {
                if (!is_read) unsaved_paths_.push_back(file.path);
                write_chunk(file, bytes);
            },
            size);
        return;
    }
    // Destroying the task destroys the promise, which also ends a wait on the future.
    const auto is_read = std::make_shared<std::promise<void>>();
    last_reads_[use.file_id] = is_read->get_future();
    push_task(
        [this, file, chunk, is_read, changed = get_mtime(use.fd),
         fd = std::make_shared<UniqueFd>(::fcntl(use.fd, F_DUPFD_CLOEXEC, 0))] {
            buffer_.resize(chunk.end - chunk.begin);
            if (!read_padded(fd->get(), chunk.begin, buffer_) || get_mtime(fd->get()) != changed)
                unsaved_paths_.push_back(file.path);
            is_read->set_value();
            write_chunk(file, buffer_);
        },
        max_sync_read_size);
}

void AsyncArchiveWriter::flush_file(uint32_t file_id) {
    if (const auto read = last_reads_.extract(file_id)) read.mapped().wait();
}

void AsyncArchiveWriter::write_chunk(const FileEntry& file, std::string_view bytes) {
    if (file.offset && is_all_zeros(bytes)) return;
    const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
    const std::string name = format_entry_name(file);
    const auto [first, is_new] = entries_by_content_.try_emplace({hash.high64, hash.low64}, name);
    if (is_new) return archive_.add(name, bytes);
    archive_.add_link(name, first->second);
}

std::vector<std::string> AsyncArchiveWriter::finish() {
    tasks_.finish();
    if (failure_) std::rethrow_exception(failure_);
    archive_.finish();
    unsaved_paths_.erase(std::unique(unsaved_paths_.begin(), unsaved_paths_.end()), unsaved_paths_.end());
    return unsaved_paths_;
}

}  // namespace reprise
