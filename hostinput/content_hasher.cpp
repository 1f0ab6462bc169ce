#include "hostinput/content_hasher.hpp"

#include <sched.h>

#include <atomic>
#include <csignal>
#include <unordered_map>

#include "base/file_tree.hpp"
#include "base/files.hpp"
#include "base/worker_queue.hpp"
#include "hostinput/rules.hpp"

namespace reprise {
namespace {

constexpr uint64_t max_synchronous_size = uint64_t{32} << 10;
constexpr size_t max_waiting_files = 64;
constexpr uint64_t max_cached_text_size = uint64_t{1} << 20;
constexpr uint64_t cached_text_budget = uint64_t{64} << 20;

// File times move in ticks, of whole seconds on some file systems. Within the tick of its last change, a
// file can change again and keep its ctime.
bool is_ctime_stable(const struct stat& status) {
    const FileTime tick = status.st_ctim.tv_nsec == 0 ? 2'000'000'000 : 20'000'000;
    return to_file_time(status.st_ctim) < get_current_file_time() - tick;
}

}  // namespace

class ContentHasher::Worker {
public:
    explicit Worker(KeepText keep_text) : keep_text_(keep_text) {
        ::sched_getaffinity(0, sizeof cores_, &cores_);
    }

    FutureContent hash(int fd) {
        struct stat status{};
        if (::fstat(fd, &status) != 0 || !S_ISREG(status.st_mode)) return make_ready_future({});
        const FileVersion version = version_of(status);
        if (version.identity.size > HOST_INPUT_CONTENT_LIMIT) return make_ready_future({});
        const auto cached = cache_.find(get_inode_key(status));
        if (cached != cache_.end() && cached->second.version == version) return cached->second.content;
        if (!is_ctime_stable(status)) return make_ready_future(read(fd, version));

        FutureContent content = hash_async(fd, version);
        if (!content.valid()) content = make_ready_future(read(fd, version));
        cache_.insert_or_assign(get_inode_key(status), CacheEntry{version, content});
        return content;
    }

    FutureContent hash(std::string_view path, const FileVersion& version) {
        if (version.identity.size > HOST_INPUT_CONTENT_LIMIT) return make_ready_future({});
        CacheEntry& cached = cache_[{version.identity.dev, version.identity.ino}];
        if (cached.content.valid() && cached.version == version) return cached.content;
        Job job([this, version, path = std::string(path)] {
            // stat first: opening whatever has replaced the file could have side effects.
            struct stat status{};
            if (::stat(path.c_str(), &status) != 0 || version_of(status) != version) return FileContent{};
            const UniqueFd file = try_open_to_read(path);
            return file ? read(file.get(), version) : FileContent{};
        });
        cached = {version, job.get_future()};
        enqueue(std::move(job));
        return last_by_path_ = cached.content;
    }

    void finish_with(const std::string& path) {
        // The change may affect any component of a queued path.
        if (last_by_path_.valid()) std::exchange(last_by_path_, {}).wait();
        struct stat status{};
        if (pending_count_ == 0 || ::stat(path.c_str(), &status) != 0) return;
        if (const auto cached = cache_.find(get_inode_key(status)); cached != cache_.end())
            cached->second.content.wait();
    }

private:
    using Job = std::packaged_task<FileContent()>;
    struct CacheEntry {
        FileVersion version;
        FutureContent content;
    };

    static FutureContent make_ready_future(FileContent content) {
        std::promise<FileContent> promise;
        promise.set_value(std::move(content));
        return promise.get_future();
    }

    FileContent read(int fd, const FileVersion& version) {
        FileContent content;
        const uint64_t size = version.identity.size;
        if (keep_text_ == KeepText::yes && size <= max_cached_text_size &&
            cached_text_bytes_ + size <= cached_text_budget) {
            std::string bytes(size, '\0');
            if (!read_padded(fd, 0, bytes)) return {};
            content.digest = sha256(bytes);
            if (!bytes.contains('\0')) {
                cached_text_bytes_ += size;
                content.text = std::make_shared<const std::string>(std::move(bytes));
            }
        } else {
            content.digest = sha256_of_file(fd);
        }
        struct stat after{};
        return ::fstat(fd, &after) == 0 && version_of(after) == version ? content : FileContent{};
    }

    // Returns an invalid future if the file should be hashed synchronously.
    FutureContent hash_async(int fd, const FileVersion& version) {
        if (version.identity.size <= max_synchronous_size || pending_count_ >= max_waiting_files) return {};
        UniqueFd copy(::fcntl(fd, F_DUPFD_CLOEXEC, 0));
        if (!copy) return {};
        Job job([this, version, copy = std::move(copy)]() mutable {
            const UniqueFd file = std::move(copy);  // the job itself lives as long as its future
            FileContent content = read(file.get(), version);
            --pending_count_;
            return content;
        });
        FutureContent content = job.get_future();
        ++pending_count_;
        enqueue(std::move(job));
        return content;
    }

    // A new thread inherits its maker's signal mask and core, and that core is the guest's.
    void start() {
        const int current_cpu = ::sched_getcpu();
        if (current_cpu >= 0 && CPU_COUNT(&cores_) > 1) CPU_CLR(static_cast<size_t>(current_cpu), &cores_);
        sigset_t all;
        sigset_t before;
        ::sigfillset(&all);
        ::pthread_sigmask(SIG_SETMASK, &all, &before);
        jobs_.emplace(SIZE_MAX, [this](BoundedQueue<Job>& jobs) {
            ::sched_setaffinity(0, sizeof cores_, &cores_);
            while (std::optional<Job> job = jobs.pop()) (*job)();
        });
        ::pthread_sigmask(SIG_SETMASK, &before, nullptr);
    }

    void enqueue(Job job) {
        if (!jobs_) start();
        jobs_->push(std::move(job));
    }

    const KeepText keep_text_;
    cpu_set_t cores_{};
    std::unordered_map<InodeKey, CacheEntry, InodeKey::Hash> cache_;
    FutureContent last_by_path_;
    std::atomic<uint64_t> cached_text_bytes_ = 0;
    std::atomic<size_t> pending_count_ = 0;
    std::optional<WorkerQueue<Job>> jobs_;  // last: its thread uses the other members
};

ContentHasher::ContentHasher(KeepText keep_text) : worker_(std::make_unique<Worker>(keep_text)) {}
ContentHasher::~ContentHasher() = default;

FutureContent ContentHasher::hash(int fd) { return worker_->hash(fd); }
FutureContent ContentHasher::hash(std::string_view path, const FileVersion& version) {
    return worker_->hash(path, version);
}
void ContentHasher::finish_with(const std::string& path) { worker_->finish_with(path); }

}  // namespace reprise
