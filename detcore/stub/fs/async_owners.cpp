#include "detcore/stub/fs/async_owners.hpp"

#include "detcore/abi/segment_state.hpp"

namespace reprise::stub {
namespace {

AsyncOwnerTable& get_async_owners() { return get_segment_state(get_shared_state()).async_owners; }

AsyncOwner* find_async_owner(Fd fd) {
    AsyncOwner* found =
        std::ranges::find(get_async_owners().entries, get_description(fd).serial, &AsyncOwner::serial);
    return found != get_async_owners().entries.end() ? found : nullptr;
}

AsyncOwner& get_or_add_async_owner(Fd fd) {
    if (AsyncOwner* found = find_async_owner(fd)) return *found;
    get_async_owners().remove_closed(get_shared_state());
    if (get_async_owners().entries.full())
        abort_unsupported("the guest exceeded Reprise's limit on descriptors with an F_SETOWN owner (4,096)");
    get_async_owners().entries.push_back(
        {get_fd_table().find_entry(fd)->description, get_description(fd).serial});
    return *(get_async_owners().entries.end() - 1);
}

long set_owner(Fd fd, f_owner_ex owner) {
    if (owner.type != F_OWNER_TID && owner.type != F_OWNER_PID && owner.type != F_OWNER_PGRP) return -EINVAL;
    if (owner.type != F_OWNER_PGRP && upcall(UpcallKind::host_id, {to_word(owner.pid)}) == INT32_MAX)
        return -ESRCH;
    get_or_add_async_owner(fd).owner = owner;
    return 0;
}

}  // namespace

void prepare_async(Fd fd, bool is_on) {
    if (!is_on) {
        if (AsyncOwner* found = find_async_owner(fd)) found->carrier_signal = 0;
        return;
    }
    get_async_owners().remove_closed(get_shared_state());
    AsyncOwner& entry = get_or_add_async_owner(fd);
    if (entry.carrier_signal != 0) return;
    int carrier = first_carrier_signal;
    while (std::ranges::any_of(get_async_owners().entries, [&](const AsyncOwner& other) {
        return other.fd == fd && other.carrier_signal == carrier;
    }))
        carrier++;
    if (carrier > signal_count)
        abort_unsupported("the guest has set O_ASYNC on more than 30 files under one descriptor number");
    const f_owner_ex tracer{F_OWNER_TID, get_async_owners().tracer};
    check_result(host_syscall(SYS_fcntl, fd, F_SETSIG, carrier));
    check_result(host_syscall(SYS_fcntl, fd, F_SETOWN_EX, &tracer));
    entry.carrier_signal = carrier;
    entry.fd = fd;
}

long watch_directory(Fd fd) {
    const FileDescription& directory = get_description(fd);
    if (directory.kind != FileKind::directory) return -ENOTDIR;
    if (!get_inode(directory).guest_created)
        send_diagnostic(UpcallKind::uncontrolled, "F_NOTIFY signals that the host causes in ",
                        get_path(get_shared_state(), directory));
    prepare_async(fd, true);
    if (f_owner_ex& owner = get_or_add_async_owner(fd).owner; owner.pid == 0)
        owner = {F_OWNER_PID, value(get_shared_state().get_current_process().id)};
    return forward_syscall();
}

long control_owner(Fd fd, int command, uint64_t argument) {
    const AsyncOwner* found = find_async_owner(fd);
    const AsyncOwner current = found != nullptr ? *found : AsyncOwner{};
    const auto number = static_cast<int>(argument);
    if (command == F_GETOWN || command == F_GETSIG) get_current_event().unused_args = 1;
    switch (command) {
        case F_GETOWN: return current.owner.type == F_OWNER_PGRP ? -current.owner.pid : current.owner.pid;
        case F_GETOWN_EX: return copy_to_guest(reinterpret_cast<f_owner_ex*>(argument), current.owner);
        case F_GETSIG: return current.signal;
        case F_SETOWN_EX: return set_owner(fd, *reinterpret_cast<const f_owner_ex*>(argument));
        case F_SETOWN:
            if (number == INT32_MIN) return -EINVAL;
            return set_owner(
                fd, number < 0 ? f_owner_ex{F_OWNER_PGRP, -number} : f_owner_ex{F_OWNER_PID, number});
        default:
            if (number != 0 && !is_signal(number)) return -EINVAL;
            get_or_add_async_owner(fd).signal = number;
            return 0;
    }
}

}  // namespace reprise::stub
