// System V shared memory.
#include "base/files.hpp"
#include "detcore/dispatch/handler_helpers.hpp"
#include "detcore/host/credentials.hpp"
#include "detcore/ipc/handlers.hpp"
#include "detcore/ipc/objects.hpp"
#include "tracer/mappings.hpp"

namespace reprise::ipc {
namespace {

// A removed segment is destroyed at its last detach, which may have been an exit or exec.
Table<Segment>& get_live_segments(Objects& objects) {
    Table<Segment>& table = objects.segments;
    std::erase_if(table.objects, [](const auto& entry) {
        return (entry.second.permissions.mode & SHM_DEST) != 0 && entry.second.count_attachments() == 0;
    });
    return table;
}

long create_host_segment(Segment& segment) {
    segment.host_id = ::shmget(IPC_PRIVATE, segment.size, SHM_NORESERVE | S_IRWXU);
    if (segment.host_id < 0) return -errno;
    const void* address = ::shmat(segment.host_id, nullptr, SHM_RDONLY);
    ::shmctl(segment.host_id, IPC_RMID, nullptr);
    if (reinterpret_cast<intptr_t>(address) == -1) return -ENOMEM;
    segment.tracer_attachment.reset(address);
    return 0;
}

// The guest's permissions have been checked, and it may no longer be Reprise's user.
void grant_host_access(const Segment& segment, uid_t user, uid_t initial_user) {
    shmid_ds real{};
    real.shm_perm.uid = user;
    real.shm_perm.mode = S_IRWXU;
    if (user != initial_user) ::shmctl(segment.host_id, IPC_SET, &real);
}

}  // namespace

size_t Segment::count_attachments() const {
    shmid_ds real{};
    return ::shmctl(host_id, IPC_STAT, &real) == 0 ? real.shm_nattch - 1 : 0;
}

void Segment::describe(Status& status) const {
    status.shm_segsz = size;
    status.shm_atime = attach_time;
    status.shm_dtime = detach_time;
    status.shm_ctime = changed;
    status.shm_cpid = value(creator);
    status.shm_lpid = value(last_pid);
    status.shm_nattch = count_attachments();
}

bool Segment::remove() {
    permissions.__key = IPC_PRIVATE;
    permissions.mode |= SHM_DEST;
    return count_attachments() == 0;
}

long prepare_attachment(Objects& objects, const CredentialReader& credentials, Thread& thread, int id,
                        unsigned flags, uint64_t& real_id) {
    const unsigned access = access_read | ((flags & SHM_RDONLY) == 0 ? access_write : 0U) |
                            ((flags & SHM_EXEC) != 0 ? access_execute : 0U);
    const auto [segment, error] = get_live_segments(objects).find(thread, id, access);
    if (segment == nullptr) return error;
    grant_host_access(*segment, credentials.get(thread).get_euid(), credentials.get_initial().get_euid());
    segment->attach_time = get_current_seconds(thread);
    segment->last_pid = thread.process.id;
    real_id = static_cast<uint64_t>(segment->host_id);
    return static_cast<long>(segment->size);
}

long prepare_detachment(Objects& objects, Thread& thread, GuestAddress address) {
    const std::string maps = try_read_file(fmt::format("/proc/{}/maps", thread.tracee.id())).value_or("");
    for (const MapsLine& mapping : parse_mappings(maps)) {
        if (mapping.begin - mapping.offset != value(address) || !mapping.name.starts_with("/SYSV")) continue;
        for (auto& [id, segment] : objects.segments.objects) {
            if (mapping.inode != static_cast<uint64_t>(segment.host_id)) continue;
            segment.detach_time = get_current_seconds(thread);
            segment.last_pid = thread.process.id;
            return static_cast<long>(segment.size);
        }
    }
    return -EINVAL;
}

}  // namespace reprise::ipc

namespace reprise::syscalls {
namespace {

using ipc::Segment;

long copy_out_shm_info(Thread& thread, const ipc::Table<Segment>& table, GuestAddress buffer) {
    shm_info info;
    std::memset(&info, 0, sizeof info);
    for (const auto& [id, segment] : table.objects) {
        info.used_ids++;
        info.shm_tot += page_ceil(segment.size) / page_size;
    }
    info.shm_rss = info.shm_tot;
    return table.copy_out_info(thread, buffer, info);
}

class SharedMemoryHandlers {
public:
    SharedMemoryHandlers(const CredentialReader& credentials, ipc::Objects& ipc)
        : credentials_(credentials), ipc_(ipc) {}

    SyscallResult sys_shmget(Thread& thread, key_t key, size_t size, unsigned flags) {
        return ipc::get_live_segments(ipc_).get(
            thread, key, flags, [&](const Segment& segment) { return size <= segment.size; },
            [&](Segment& segment) -> long {
                if (size == 0 || size > INT64_MAX) return -EINVAL;
                if (size > memory_size || (flags & SHM_HUGETLB) != 0) return -ENOMEM;
                segment.size = size;
                segment.creator = thread.process.id;
                return ipc::create_host_segment(segment);
            });
    }

    SyscallResult sys_shmctl(Thread& thread, int id, int command, RemotePtr<void> buffer) {
        constexpr uint64_t unbounded = UINT64_MAX - (1 << 24);
        auto& table = ipc::get_live_segments(ipc_);
        switch (command) {
            case IPC_INFO:
                return table.copy_out_info(
                    thread, buffer.address,
                    shminfo{unbounded, 1, Segment::max_objects, Segment::max_objects, unbounded});
            case SHM_INFO: return copy_out_shm_info(thread, table, buffer.address);
            case SHM_LOCK:
            case SHM_UNLOCK: return lock_segment(thread, table, id, command == SHM_LOCK);
            default: return table.control(thread, id, command, buffer.address);
        }
    }

private:
    // Nothing is ever swapped out, as far as the guest can tell.
    long lock_segment(Thread& thread, ipc::Table<Segment>& table, int id, bool locks) {
        const auto [segment, error] = table.find(thread, id, ipc::access_none);
        if (segment == nullptr) return error;
        if (!ipc::is_owner(segment->permissions, credentials_.get(thread))) return -EPERM;
        mode_t& mode = segment->permissions.mode;
        mode = locks ? mode | SHM_LOCKED : mode & ~mode_t{SHM_LOCKED};
        return 0;
    }

    const CredentialReader& credentials_;
    ipc::Objects& ipc_;
};

}  // namespace

void add_shared_memory_handlers(HandlerTable& table, const CredentialReader& credentials, ipc::Objects& ipc) {
    table.add<SharedMemoryHandlers>(credentials, ipc);
}

}  // namespace reprise::syscalls
