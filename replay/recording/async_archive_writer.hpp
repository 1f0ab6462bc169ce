// Writes a recording's archive on a worker thread, so that the guest does not wait for compression.
#pragma once

#include <functional>
#include <future>
#include <map>
#include <unordered_map>

#include "base/unique_fd.hpp"
#include "base/worker_queue.hpp"
#include "detcore/api/record_interfaces.hpp"
#include "replay/recording/archive_writer.hpp"
#include "replay/recording/layout.hpp"
#include "replay/undo/range_set.hpp"

namespace reprise {

// For one thread at a time. Its worker may use the cores of the thread that constructed it.
// A failure to write is thrown by finish() alone, so that a full disk does not end the command.
class AsyncArchiveWriter : public HostRecorder {
public:
    AsyncArchiveWriter(int fd, std::string name);
    ~AsyncArchiveWriter() override;

    // Any thread may call these two.
    void add(std::string entry, std::string bytes);
    void append(const char* stream, std::string bytes);

    void record_results(std::string_view bytes) override {
        append(entry::syscall_results, std::string(bytes));
    }
    ByteRange record_file(const FileUse& use) override;
    void flush_file(uint32_t file_id) override;

    // Returns the paths of the files that it could not keep as the guest saw them.
    std::vector<std::string> finish();

private:
    using Task = std::move_only_function<void()>;
    using ContentHash = std::pair<uint64_t, uint64_t>;

    void save_chunk(const FileUse& use, ByteRange chunk);
    void push_task(Task task, size_t weight);
    void run_worker(BoundedQueue<Task>& tasks);

    // Worker thread only.
    void write_chunk(const FileEntry& file, std::string_view bytes);
    ArchiveWriter archive_;
    std::map<ContentHash, std::string> entries_by_content_;
    std::string buffer_;
    std::vector<std::string> unsaved_paths_;
    std::map<std::string_view, uint64_t> part_counts_;
    std::exception_ptr failure_;

    std::unordered_map<uint32_t, RangeSet> saved_ranges_;
    // by file id: the last read queued for the worker
    std::unordered_map<uint32_t, std::future<void>> last_reads_;
    std::atomic<size_t> pending_task_count_ = 0;
    std::atomic<bool> is_abandoned_ = false;
    WorkerQueue<Task> tasks_;  // last: its thread uses the other members
};

}  // namespace reprise
