// What the three kinds of System V object have in common: keys, ids, permissions and control commands.
#pragma once

#include "detcore/dispatch/handler_helpers.hpp"
#include "detcore/ipc/permissions.hpp"
#include "detcore/ipc/wait_queue.hpp"

namespace reprise::ipc {

inline time_t get_current_seconds(const Thread& thread) {
    const SharedState& shared = thread.shared;
    return to_timestamp(shared.settings, shared.now).sec;
}

// An Object has `permissions`, `changed`, the constants `max_objects` and `stat_by_index`, and a type Status
// that begins with an ipc_perm, which describe(Status&) fills in and configure(const Status&) applies. Its
// remove() returns whether it is destroyed immediately.
template <typename Object>
class Table {
public:
    struct Found {
        Object* object;  // null if there is an error
        long error;
    };

    Table(TaskTable& tasks, Scheduler& scheduler, const CredentialReader& credentials)
        : tasks_(tasks), scheduler_(scheduler), credentials_(credentials) {}

    std::map<int, Object> objects;

    Found find(const Thread& thread, int id, unsigned access) {
        const auto entry = objects.find(id);
        if (entry == objects.end()) return {nullptr, -EINVAL};
        if (!has_access(entry->second.permissions, credentials_.get(thread), access))
            return {nullptr, -EACCES};
        return {&entry->second, 0};
    }

    // is_compatible(const Object&) checks an existing object with `key`. initialize(Object&) returns 0 or
    // -errno.
    template <typename Fits, typename SetUp>
    long get(Thread& thread, key_t key, unsigned flags, Fits is_compatible, SetUp initialize) {
        if (key != IPC_PRIVATE) {
            for (const auto& [id, object] : objects) {
                if (object.permissions.__key != key) continue;
                if ((flags & IPC_CREAT) != 0 && (flags & IPC_EXCL) != 0) return -EEXIST;
                if (!is_compatible(object)) return -EINVAL;
                return has_access(object.permissions, credentials_.get(thread),
                                  flags >> 6 | flags >> 3 | flags)
                           ? id
                           : -EACCES;
            }
            if ((flags & IPC_CREAT) == 0) return -ENOENT;
        }
        if (objects.size() >= Object::max_objects || next_id_ == INT32_MAX) return -ENOSPC;
        Object& object = objects.try_emplace(next_id_, WaitQueue(tasks_, scheduler_)).first->second;
        object.permissions = make_permissions(credentials_.get(thread), key, flags);
        object.changed = get_current_seconds(thread);
        const long error = initialize(object);
        if (error != 0) objects.erase(next_id_);
        return error != 0 ? error : next_id_++;
    }

    long control(Thread& thread, int id, int command, GuestAddress buffer) {
        constexpr int stat_any_by_index = Object::stat_by_index + 2;
        switch (command) {
            case IPC_STAT: return copy_out_status(thread, id, access_read, buffer);
            case Object::stat_by_index:
            case stat_any_by_index: {
                if (id < 0 || id >= std::ssize(objects)) return -EINVAL;
                id = std::next(objects.begin(), id)->first;
                const long error = copy_out_status(
                    thread, id, command == stat_any_by_index ? access_none : access_read, buffer);
                return error != 0 ? error : id;
            }
            case IPC_SET:
            case IPC_RMID: return set_or_remove(thread, id, command, buffer);
            default: return -EINVAL;
        }
    }

    // Writes the result of IPC_INFO and similar commands.
    template <typename Info>
    long copy_out_info(Thread& thread, GuestAddress buffer, const Info& info) const {
        thread.process.memory.store(buffer, info);
        return std::max(std::ssize(objects) - 1, 0L);
    }

private:
    using Status = typename Object::Status;

    long copy_out_status(Thread& thread, int id, unsigned access, GuestAddress buffer) {
        const auto [object, error] = find(thread, id, access);
        if (object == nullptr) return error;
        // Zero the padding too.
        Status status;
        std::memset(&status, 0, sizeof status);
        std::memcpy(&status, &object->permissions, offsetof(ipc_perm, __seq));
        object->describe(status);
        return syscalls::copy_out(thread, RemotePtr<Status>{buffer}, status);
    }

    long set_or_remove(Thread& thread, int id, int command, GuestAddress buffer) {
        const auto [object, error] = find(thread, id, access_none);
        if (object == nullptr) return error;
        ipc_perm& permissions = object->permissions;
        if (!is_owner(permissions, credentials_.get(thread))) return -EPERM;
        if (command == IPC_RMID) {
            if (object->remove()) objects.erase(id);
            return 0;
        }
        const auto requested = thread.read(RemotePtr<ipc_perm>{buffer});
        permissions.uid = requested.uid;
        permissions.gid = requested.gid;
        permissions.mode = (permissions.mode & ~mode_t{ACCESSPERMS}) | (requested.mode & ACCESSPERMS);
        object->changed = get_current_seconds(thread);
        object->configure(thread.read(RemotePtr<Status>{buffer}));
        return 0;
    }

    TaskTable& tasks_;
    Scheduler& scheduler_;
    const CredentialReader& credentials_;
    int next_id_ = 0;
};

}  // namespace reprise::ipc
