// System V semaphores.
#include "detcore/dispatch/handler_helpers.hpp"
#include "detcore/ipc/handlers.hpp"
#include "detcore/ipc/objects.hpp"

namespace reprise::ipc {

constexpr int max_semaphore_value = 32767;

void SemaphoreSet::describe(Status& status) const {
    status.sem_otime = operation_time;
    status.sem_ctime = changed;
    status.sem_nsems = semaphores.size();
}

bool SemaphoreSet::remove() {
    waiters.fail_all(-EIDRM);
    return true;
}

void SemaphoreSet::apply_undo(GuestId process) {
    for (Semaphore& semaphore : semaphores) {
        const auto undone = semaphore.undo.extract(process);
        if (!undone || undone.mapped() == 0) continue;
        semaphore.count = std::clamp(semaphore.count + undone.mapped(), 0, max_semaphore_value);
        semaphore.last_pid = process;
    }
    waiters.retry_waiters();
}

}  // namespace reprise::ipc

namespace reprise::syscalls {
namespace {

using ipc::max_semaphore_value;
using ipc::SemaphoreSet;

constexpr int max_set_size = 32000;
constexpr size_t max_operations = 500;

// The first operation that cannot be applied after those before it; null if all can.
const sembuf* find_blocking_operation(const SemaphoreSet& set, const std::vector<sembuf>& operations) {
    std::map<size_t, int> counts;
    for (const sembuf& operation : operations) {
        int& count =
            counts.try_emplace(operation.sem_num, set.semaphores[operation.sem_num].count).first->second;
        count += operation.sem_op;
        if (count < 0 || count > (operation.sem_op == 0 ? 0 : max_semaphore_value)) return &operation;
    }
    return nullptr;
}

long apply_operations(SemaphoreSet& set, const std::vector<sembuf>& operations, const Thread& thread) {
    if (const sembuf* blocking = find_blocking_operation(set, operations)) {
        if (blocking->sem_op > 0) return -ERANGE;
        return (blocking->sem_flg & IPC_NOWAIT) != 0 ? -EAGAIN : ipc::WaitQueue::must_wait;
    }
    for (const sembuf& operation : operations) {
        SemaphoreSet::Semaphore& semaphore = set.semaphores[operation.sem_num];
        semaphore.count += operation.sem_op;
        semaphore.last_pid = thread.process.id;
        if ((operation.sem_flg & SEM_UNDO) == 0) continue;
        int& undo = semaphore.undo[thread.process.id];
        undo = std::clamp(undo - operation.sem_op, -max_semaphore_value - 1, max_semaphore_value);
    }
    set.operation_time = ipc::get_current_seconds(thread);
    return 0;
}

// The tag by which GETZCNT and GETNCNT count waiters.
constexpr int make_wait_tag(int index, bool zero) { return 2 * index + (zero ? 1 : 0); }

long set_counts(Thread& thread, SemaphoreSet& set, size_t first, std::span<const uint16_t> counts) {
    if (std::ranges::max(counts) > max_semaphore_value) return -ERANGE;
    for (const uint16_t count : counts) set.semaphores[first++] = {count, thread.process.id};
    set.changed = ipc::get_current_seconds(thread);
    set.waiters.retry_waiters();
    return 0;
}

long get_or_set_all(Thread& thread, SemaphoreSet& set, bool is_set_command, GuestAddress array) {
    std::vector<uint16_t> counts;
    counts.reserve(set.semaphores.size());
    for (const auto& semaphore : set.semaphores) counts.push_back(static_cast<uint16_t>(semaphore.count));
    if (!is_set_command) {
        thread.process.memory.write(array, std::as_bytes(std::span(counts)));
        return 0;
    }
    thread.process.memory.read(array, std::as_writable_bytes(std::span(counts)));
    return set_counts(thread, set, 0, counts);
}

seminfo make_seminfo(const ipc::Table<SemaphoreSet>& table, bool in_use) {
    seminfo info{.semmni = SemaphoreSet::max_objects,
                 .semmns = SemaphoreSet::max_objects * max_set_size,
                 .semmsl = max_set_size,
                 .semopm = max_operations,
                 .semvmx = max_semaphore_value,
                 .semaem = in_use ? 0 : max_semaphore_value};
    if (!in_use) return info;
    for (const auto& [id, set] : table.objects) {
        info.semusz++;
        info.semaem += static_cast<int>(set.semaphores.size());
    }
    return info;
}

class SemaphoreHandlers {
public:
    explicit SemaphoreHandlers(ipc::Objects& ipc) : ipc_(ipc) {}

    SyscallResult sys_semget(Thread& thread, key_t key, int size, unsigned flags) {
        if (size < 0 || size > max_set_size) return -EINVAL;
        return ipc_.semaphore_sets.get(
            thread, key, flags, [&](const SemaphoreSet& set) { return size <= std::ssize(set.semaphores); },
            [&](SemaphoreSet& set) -> long {
                set.semaphores.resize(static_cast<size_t>(size));
                return size > 0 ? 0 : -EINVAL;
            });
    }

    SyscallResult sys_semtimedop(Thread& thread, int id, RemotePtr<const void> from, unsigned count,
                                 RemotePtr<const timespec> timeout) {
        if (const auto result = ipc::get_completed_result(thread)) return *result;
        const timespec span = timeout ? thread.read(timeout) : timespec{INT64_MAX, 0};
        if (count > max_operations) return -E2BIG;
        if (count == 0 || !is_valid(span)) return -EINVAL;
        std::vector<sembuf> operations(count);
        thread.process.memory.read(from.address, std::as_writable_bytes(std::span(operations)));
        add_to_digest(thread.shared, operations.data(), count * sizeof(sembuf));

        const bool alters = std::ranges::any_of(operations, &sembuf::sem_op);
        const auto found =
            ipc_.semaphore_sets.find(thread, id, alters ? ipc::access_write : ipc::access_read);
        if (found.object == nullptr) return found.error;
        SemaphoreSet& set = *found.object;
        if (std::ranges::max(operations, {}, &sembuf::sem_num).sem_num >= set.semaphores.size())
            return -EFBIG;

        const sembuf* blocking = find_blocking_operation(set, operations);
        return set.waiters.perform(
            thread, [&set, operations](Thread& user) { return apply_operations(set, operations, user); },
            {.deadline = compute_deadline(thread.shared, to_nanoseconds(span))},
            blocking != nullptr ? make_wait_tag(blocking->sem_num, blocking->sem_op == 0) : 0);
    }

    SyscallResult sys_semop(Thread& thread, int id, RemotePtr<const void> from, unsigned count) {
        return sys_semtimedop(thread, id, from, count, {});
    }

    SyscallResult sys_semctl(Thread& thread, int id, int index, int command, uint64_t argument) {
        auto& table = ipc_.semaphore_sets;
        if (command == IPC_INFO || command == SEM_INFO)
            return table.copy_out_info(thread, GuestAddress{argument},
                                       make_seminfo(table, command == SEM_INFO));
        if (command >= GETPID && command <= SETALL)
            return control_counts(thread, id, index, command, argument);
        return table.control(thread, id, command, GuestAddress{argument});
    }

private:
    long control_counts(Thread& thread, int id, int index, int command, uint64_t argument) {
        const bool is_set_command = command == SETVAL || command == SETALL;
        const auto [set, error] =
            ipc_.semaphore_sets.find(thread, id, is_set_command ? ipc::access_write : ipc::access_read);
        if (set == nullptr) return error;
        if (command == GETALL || command == SETALL)
            return get_or_set_all(thread, *set, is_set_command, GuestAddress{argument});
        const auto position = static_cast<size_t>(index);
        if (position >= set->semaphores.size()) return -EINVAL;
        switch (command) {
            case GETVAL: return set->semaphores[position].count;
            case GETPID: return value(set->semaphores[position].last_pid);
            case SETVAL: {
                const auto count =
                    static_cast<uint16_t>(std::min<uint32_t>(static_cast<uint32_t>(argument), UINT16_MAX));
                return set_counts(thread, *set, position, {&count, 1});
            }
            default: return set->waiters.count_waiters(make_wait_tag(index, command == GETZCNT));
        }
    }

    ipc::Objects& ipc_;
};

}  // namespace

void add_semaphore_handlers(HandlerTable& table, ipc::Objects& ipc) { table.add<SemaphoreHandlers>(ipc); }

}  // namespace reprise::syscalls
