// The run's System V objects and POSIX message queues. No other process can see them, and they end with it.
#pragma once

#include <sys/msg.h>
#include <sys/sem.h>
#include <sys/shm.h>

#include "detcore/ipc/sysv_table.hpp"
#include "detcore/ipc/wait_queue.hpp"

namespace reprise::ipc {

struct MessageQueue {
    using Status = msqid_ds;
    static constexpr size_t max_objects = 32000;
    static constexpr int stat_by_index = MSG_STAT;
    static constexpr size_t max_message_size = 8192;
    static constexpr size_t default_capacity = 16384;

    struct Message {
        long type;
        std::string text;
    };

    explicit MessageQueue(WaitQueue queue) : waiters(std::move(queue)) {}
    void describe(Status& status) const;
    void configure(const Status& status);
    bool remove();

    ipc_perm permissions{};
    time_t changed = 0, send_time = 0, receive_time = 0;
    GuestId last_sender = GuestId::none, last_receiver = GuestId::none;
    std::deque<Message> messages;
    size_t bytes = 0;
    size_t capacity = default_capacity;
    WaitQueue waiters;
};

struct SemaphoreSet {
    using Status = semid_ds;
    static constexpr size_t max_objects = 32000;
    static constexpr int stat_by_index = SEM_STAT;

    struct Semaphore {
        int count = 0;
        GuestId last_pid = GuestId::none;
        std::map<GuestId, int> undo;  // what each process adds when it ends
    };

    explicit SemaphoreSet(WaitQueue queue) : waiters(std::move(queue)) {}
    void describe(Status& status) const;
    void configure(const Status& /*status*/) {}
    bool remove();
    void apply_undo(GuestId process);

    ipc_perm permissions{};
    time_t changed = 0, operation_time = 0;
    std::vector<Semaphore> semaphores;
    WaitQueue waiters;
};

// Backed by a host segment that gets IPC_RMID on creation, and lasts while anyone has it attached.
struct Segment {
    using Status = shmid_ds;
    static constexpr size_t max_objects = 4096;
    static constexpr int stat_by_index = SHM_STAT;

    explicit Segment(const WaitQueue& /*unused*/) {}
    void describe(Status& status) const;
    void configure(const Status& /*status*/) {}
    bool remove();
    size_t count_attachments() const;

    ipc_perm permissions{};
    time_t changed = 0, attach_time = 0, detach_time = 0;
    GuestId creator = GuestId::none, last_pid = GuestId::none;
    size_t size = 0;
    int host_id = -1;
    std::unique_ptr<const void, int (*)(const void*)> tracer_attachment{nullptr, ::shmdt};
};

struct PosixQueue;

struct Objects {
    Objects(TaskTable& tasks, Scheduler& scheduler, const CredentialReader& credentials)
        : queues(tasks, scheduler, credentials),
          semaphore_sets(tasks, scheduler, credentials),
          segments(tasks, scheduler, credentials) {}

    Table<MessageQueue> queues;
    Table<SemaphoreSet> semaphore_sets;
    Table<Segment> segments;
    std::map<std::string, std::shared_ptr<PosixQueue>> posix_queues;

    void on_process_exit(const Process& process) {
        for (auto& [id, set] : semaphore_sets.objects) set.apply_undo(process.id);
    }
};

// For the stub, which chooses addresses. Each returns the segment's size, or an error.
long prepare_attachment(Objects& objects, const CredentialReader& credentials, Thread& thread, int id,
                        unsigned flags, uint64_t& real_id);
long prepare_detachment(Objects& objects, Thread& thread, GuestAddress address);

}  // namespace reprise::ipc
