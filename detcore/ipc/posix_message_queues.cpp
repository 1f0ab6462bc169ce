// POSIX message queues, within Linux's default limits.
#include <mqueue.h>

#include <climits>

#include "detcore/dispatch/handler_helpers.hpp"
#include "detcore/host/credentials.hpp"
#include "detcore/ipc/handlers.hpp"
#include "detcore/ipc/objects.hpp"
#include "detcore/process/signals.hpp"

namespace reprise::ipc {

class QueueFile;

struct PosixQueue {
    struct Subscriber {
        GuestId process;
        int signal;  // or zero
        sigval value;
    };

    std::string name;
    ipc_perm permissions;
    size_t capacity;
    size_t max_message_size;
    WaitQueue waiters;
    std::multimap<unsigned, std::string, std::greater<>> messages{};  // by priority
    std::optional<Subscriber> subscriber{};
    std::vector<QueueFile*> open_files{};

    void update_readiness() const;
};

class QueueFile : public EmulatedFile {
public:
    QueueFile(std::shared_ptr<PosixQueue> opened, GuestId by, unsigned allowed)
        : queue(std::move(opened)), opener(by), access(allowed) {
        queue->open_files.push_back(this);
    }
    ~QueueFile() override { std::erase(queue->open_files, this); }

    // A line of status, once.
    SyscallResult read(Thread& thread, const FileDescription& /*file*/, GuestAddress to,
                       size_t size) override {
        size_t bytes = 0;
        for (const auto& [priority, text] : queue->messages) bytes += text.size();
        const auto subscriber = queue->subscriber.value_or(PosixQueue::Subscriber{});
        const std::string line =
            fmt::format("QSIZE:{:<10} NOTIFY:{:<5} SIGNO:{:<5} NOTIFY_PID:{:<6}\n", bytes,
                        int{queue->subscriber && subscriber.signal == 0 ? SIGEV_NONE : SIGEV_SIGNAL},
                        subscriber.signal, value(subscriber.process));
        const std::string_view part = std::string_view(line).substr(std::min(offset_, line.size()), size);
        thread.process.memory.write(to, std::as_bytes(std::span(part)));
        offset_ += part.size();
        return std::ssize(part);
    }

    std::string get_link_target() const override { return "/" + queue->name; }

    void on_last_close() override {
        if (queue->subscriber && queue->subscriber->process == opener) queue->subscriber.reset();
    }

    const std::shared_ptr<PosixQueue> queue;
    const GuestId opener;
    const unsigned access;

private:
    size_t offset_ = 0;
};

void PosixQueue::update_readiness() const {
    for (QueueFile* queue_file : open_files)
        queue_file->set_readiness({.readable = !messages.empty(), .writable = messages.size() < capacity});
}

}  // namespace reprise::ipc

namespace reprise::syscalls {
namespace {

using ipc::PosixQueue;
using ipc::QueueFile;

constexpr int receive_tag = 1;

long check_queue_name(std::string_view name) {
    if (name.empty()) return -ENOENT;
    if (name.size() > NAME_MAX) return -ENAMETOOLONG;
    return name == "." || name == ".." || name.contains('/') ? -EACCES : 0;
}

std::string read_queue_name(Thread& thread, RemotePtr<const void> from) {
    std::string name = thread.process.memory.read_string(from.address, PATH_MAX);
    add_to_digest(thread.shared, name.data(), name.size());
    return name;
}

class PosixQueueHandlers {
public:
    PosixQueueHandlers(Diagnostics& diagnostics, TaskTable& tasks, Scheduler& scheduler,
                       HostQueries& host_queries, const CredentialReader& credentials, OpenFiles& open_files,
                       Signals& signals, ipc::Objects& ipc)
        : diagnostics_(diagnostics),
          tasks_(tasks),
          scheduler_(scheduler),
          host_queries_(host_queries),
          credentials_(credentials),
          open_files_(open_files),
          signals_(signals),
          ipc_(ipc) {}

    SyscallResult sys_mq_open(Thread& thread, RemotePtr<const void> from, OpenFlags given, Mode mode,
                              RemotePtr<const void> size) {
        const auto flags = static_cast<unsigned>(given);
        const std::string name = read_queue_name(thread, from);
        if (const long error = check_queue_name(name)) return error;
        if ((flags & O_ACCMODE) == O_ACCMODE) return -EINVAL;
        const unsigned access = ((flags & O_WRONLY) == 0 ? ipc::access_read : 0U) |
                                ((flags & O_ACCMODE) != O_RDONLY ? ipc::access_write : 0U);

        auto& queues = ipc_.posix_queues;
        if (const auto known = queues.find(name); known != queues.end()) {
            if ((flags & O_CREAT) != 0 && (flags & O_EXCL) != 0) return -EEXIST;
            if (!ipc::has_access(known->second->permissions, credentials_.get(thread), access))
                return -EACCES;
        } else {
            constexpr size_t max_queues = 256;
            if ((flags & O_CREAT) == 0) return -ENOENT;
            if (queues.size() >= max_queues) return -ENOSPC;
            auto created = make_queue(thread, name, mode, size);
            if (!created) return -EINVAL;
            queues[name] = std::move(created);
        }
        const long fd = EmulatedFile::open(
            open_files_, thread, std::make_unique<QueueFile>(queues[name], thread.process.id, access),
            O_CLOEXEC | (flags & O_NONBLOCK), {.writable = true});
        queues[name]->update_readiness();
        return fd;
    }

    SyscallResult sys_mq_unlink(Thread& thread, RemotePtr<const void> from) {
        const std::string name = read_queue_name(thread, from);
        if (const long error = check_queue_name(name)) return error;
        auto& queues = ipc_.posix_queues;
        const auto known = queues.find(name);
        if (known == queues.end()) return -ENOENT;
        if (!ipc::is_owner(known->second->permissions, credentials_.get(thread))) return -EACCES;
        queues.erase(known);
        return 0;
    }

    SyscallResult sys_mq_timedsend(Thread& thread, Fd fd, RemotePtr<const void> from, size_t size,
                                   unsigned priority, RemotePtr<const timespec> timeout) {
        if (const auto result = ipc::get_completed_result(thread)) return *result;
        if (priority >= MQ_PRIO_MAX) return -EINVAL;
        PosixQueue* queue = find_queue(thread, fd, ipc::access_write);
        if (queue == nullptr) return -EBADF;
        if (size > queue->max_message_size) return -EMSGSIZE;
        std::string text = thread.process.memory.read_bytes(from.address, size);
        add_to_digest(thread.shared, text.data(), size);
        const auto send = [this, queue, priority, text = std::move(text)](Thread& sender) -> long {
            if (queue->messages.size() >= queue->capacity) return ipc::WaitQueue::must_wait;
            // A sender that blocked was waiting for space, so the queue never appeared empty.
            if (queue->messages.empty() && sender.state.wait.attempts == 0 &&
                queue->waiters.count_waiters(receive_tag) == 0)
                notify_subscriber(*queue, sender);
            queue->messages.emplace(priority, text);
            return 0;
        };
        return run_queue_operation(thread, fd, timeout, send, 0);
    }

    SyscallResult sys_mq_timedreceive(Thread& thread, Fd fd, RemotePtr<void> to, size_t size,
                                      RemotePtr<unsigned> priority, RemotePtr<const timespec> timeout) {
        if (const auto result = ipc::get_completed_result(thread)) return *result;
        PosixQueue* queue = find_queue(thread, fd, ipc::access_read);
        if (queue == nullptr) return -EBADF;
        if (size < queue->max_message_size) return -EMSGSIZE;
        const auto receive = [queue, to, priority](Thread& receiver) -> long {
            if (queue->messages.empty()) return ipc::WaitQueue::must_wait;
            const auto message = queue->messages.extract(queue->messages.begin());
            if (priority) receiver.write(priority, message.key());
            receiver.process.memory.write(to.address, std::as_bytes(std::span(message.mapped())));
            return std::ssize(message.mapped());
        };
        return run_queue_operation(thread, fd, timeout, receive, receive_tag);
    }

    SyscallResult sys_mq_notify(Thread& thread, Fd fd, RemotePtr<const sigevent> how) {
        PosixQueue* queue = find_queue(thread, fd, ipc::access_none);
        if (queue == nullptr) return -EBADF;
        auto& subscriber = queue->subscriber;
        if (!how) {
            if (subscriber && subscriber->process == thread.process.id) subscriber.reset();
            return 0;
        }
        const sigevent event = thread.read(how);
        if (event.sigev_notify == SIGEV_THREAD) {
            diagnostics_.note_uncontrolled("mq_notify with SIGEV_THREAD, which failed with ENOSYS");
            return -ENOSYS;
        }
        const int signal = event.sigev_notify == SIGEV_SIGNAL ? event.sigev_signo : 0;
        if ((event.sigev_notify != SIGEV_SIGNAL && event.sigev_notify != SIGEV_NONE) ||
            (signal != 0 && !is_signal(signal)))
            return -EINVAL;
        if (subscriber && tasks_.find_thread(subscriber->process) != nullptr) return -EBUSY;
        subscriber = {thread.process.id, signal, event.sigev_value};
        return 0;
    }

    SyscallResult sys_mq_getsetattr(Thread& thread, Fd fd, RemotePtr<const long> flags, RemotePtr<void> old) {
        const PosixQueue* queue = find_queue(thread, fd, ipc::access_none);
        if (queue == nullptr) return -EBADF;
        bool& nonblocking = thread.get_fd_table().find(fd)->nonblocking;
        const mq_attr before{nonblocking ? O_NONBLOCK : 0, static_cast<long>(queue->capacity),
                             static_cast<long>(queue->max_message_size), std::ssize(queue->messages)};
        const long requested = flags ? thread.read(flags) : before.mq_flags;
        if ((requested & ~O_NONBLOCK) != 0) return -EINVAL;
        nonblocking = requested != 0;
        return copy_out_if_nonnull(thread, RemotePtr<mq_attr>{old.address}, before);
    }

private:
    // Null if the requested attributes exceed the limits.
    std::shared_ptr<PosixQueue> make_queue(Thread& thread, const std::string& name, Mode mode,
                                           RemotePtr<const void> requested) {
        constexpr mq_attr defaults{.mq_maxmsg = 10, .mq_msgsize = 8192};
        constexpr mq_attr for_root{.mq_maxmsg = 65536, .mq_msgsize = 16 << 20};
        const mq_attr size = requested ? thread.read(RemotePtr<mq_attr>{requested.address}) : defaults;
        const mq_attr& maximum = credentials_.get(thread).get_euid() == 0 ? for_root : defaults;
        if (size.mq_maxmsg <= 0 || size.mq_maxmsg > maximum.mq_maxmsg || size.mq_msgsize <= 0 ||
            size.mq_msgsize > maximum.mq_msgsize)
            return nullptr;
        constexpr long max_bytes = 819200;  // RLIMIT_MSGQUEUE
        if (size.mq_maxmsg * size.mq_msgsize > max_bytes) return nullptr;
        const auto mask = host_queries_.query([&] {
            const auto real = static_cast<mode_t>(thread.inject_syscall(SYS_umask, {0}));
            thread.inject_syscall(SYS_umask, {real});
            return real;
        });
        return std::make_shared<PosixQueue>(
            PosixQueue{name, ipc::make_permissions(credentials_.get(thread), IPC_PRIVATE, mode & ~mask),
                       static_cast<size_t>(size.mq_maxmsg), static_cast<size_t>(size.mq_msgsize),
                       ipc::WaitQueue(tasks_, scheduler_)});
    }

    // Null unless `fd` is a queue opened with `access`.
    PosixQueue* find_queue(Thread& thread, Fd fd, unsigned access) {
        const auto* queue_file = find_file_state<QueueFile>(open_files_, thread, fd);
        return queue_file != nullptr && (queue_file->access & access) == access ? queue_file->queue.get()
                                                                                : nullptr;
    }

    SyscallResult run_queue_operation(Thread& thread, Fd fd, RemotePtr<const timespec> timeout,
                                      ipc::WaitQueue::Attempt attempt, int wait_tag) {
        const timespec limit = timeout ? thread.read(timeout) : timespec{INT64_MAX, 0};
        if (!is_valid(limit)) return -EINVAL;
        ipc::WaitQueue::WaitLimits limits{to_virtual_time(thread.shared.settings.epoch, limit), -ETIMEDOUT,
                                          restartable};
        if (thread.get_fd_table().find(fd)->nonblocking) limits = {.deadline = VirtualTime::start};
        PosixQueue& queue = *find_queue(thread, fd, ipc::access_none);
        const SyscallResult outcome = queue.waiters.perform(thread, std::move(attempt), limits, wait_tag);
        if (outcome.kind == SyscallResult::Kind::result) queue.update_readiness();
        return outcome;
    }

    void notify_subscriber(PosixQueue& queue, const Thread& sender) {
        const auto subscriber = std::exchange(queue.subscriber, std::nullopt);
        Process* process = subscriber ? tasks_.find_process(subscriber->process) : nullptr;
        if (process == nullptr || subscriber->signal == 0) return;
        siginfo_t info = signals_.make_info(subscriber->signal, SI_MESGQ, sender.process);
        info.si_value = subscriber->value;
        signals_.send(*process, info);
    }

    Diagnostics& diagnostics_;
    TaskTable& tasks_;
    Scheduler& scheduler_;
    HostQueries& host_queries_;
    const CredentialReader& credentials_;
    OpenFiles& open_files_;
    Signals& signals_;
    ipc::Objects& ipc_;
};

}  // namespace

void add_posix_queue_handlers(HandlerTable& table, Diagnostics& diagnostics, TaskTable& tasks,
                              Scheduler& scheduler, HostQueries& host_queries,
                              const CredentialReader& credentials, OpenFiles& open_files, Signals& signals,
                              ipc::Objects& ipc) {
    table.add<PosixQueueHandlers>(diagnostics, tasks, scheduler, host_queries, credentials, open_files,
                                  signals, ipc);
}

}  // namespace reprise::syscalls
