// select, poll and epoll. The kernel reports readiness; the scheduler does the waiting.
#include "detcore/stub/net/socket.hpp"

namespace reprise::stub {
namespace {

VirtualTime compute_deadline_ms(int milliseconds) {
    return milliseconds < 0 ? VirtualTime::never
                            : reprise::compute_deadline(get_shared_state(), milliseconds * millisecond);
}

void apply_signal_mask(const SignalSet* mask, size_t size) {
    if (mask == nullptr) return;
    if (size != sizeof *mask) finish_syscall(-EINVAL);
    set_temporary_mask(get_current_thread(), *mask);
}

// Returns the channels of `file`, which may be null, and requests any input that it waits for.
Channels watch_file(const FileDescription* file) {
    if (file == nullptr) return 0;
    if (file->inputs != 0) request_input(file->inputs);
    return file->channels;
}

// Completes a syscall that found `ready` descriptors on `channels`.
long complete_poll(long ready, Channels channels, VirtualTime deadline) {
    if ((channels & channel::input) != 0) get_current_event().source = Source::standard_input;
    if ((channels & channel::network) != 0) get_current_event().source = Source::network;
    if ((channels & channel::host) != 0) get_current_event().source = Source::uncontrolled;
    if (ready != 0) return ready;
    if (get_deliverable_signals(get_shared_state(), get_current_thread()) == 0 &&
        has_expired(channels, deadline))
        return 0;
    wait_for(channels != 0 ? WaitReason::descriptor : WaitReason::time, channels, deadline);
    return interrupted;
}

long poll_until(pollfd* watched, int count, VirtualTime deadline) {
    check_result(host_syscall(SYS_poll, watched, count, 0));
    const std::span entries(watched, static_cast<size_t>(count));
    Channels channels = 0;
    long ready = 0;
    for (pollfd& entry : entries) {
        if (const FileDescription* file = get_fd_table().find(Fd{entry.fd})) {
            channels |= watch_file(file);
            if (file->kind == FileKind::socket)
                entry.revents = static_cast<short>(
                    translate_poll_events(get_socket(*file), static_cast<uint16_t>(entry.revents)));
            if (file->hung_up) entry.revents |= POLLHUP;
        }
        ready += entry.revents != 0 ? 1 : 0;
    }
    add_to_digest(entries.data(), entries.size_bytes());
    return complete_poll(ready, channels, deadline);
}

// Returns the number of sockets that it removed from `readable`, a set of `count` descriptors.
long clear_below_low_water_mark(uint64_t* readable, int count) {
    long cleared_count = 0;
    for (int fd = 0; fd < count; fd++) {
        const uint64_t bit = uint64_t{1} << fd % 64;
        const FileDescription* file = (readable[fd / 64] & bit) != 0 ? get_fd_table().find(Fd{fd}) : nullptr;
        if (file == nullptr || file->kind != FileKind::socket || !is_below_low_water_mark(get_socket(*file)))
            continue;
        readable[fd / 64] &= ~bit;
        cleared_count++;
    }
    return cleared_count;
}

long select_until(int count, const std::array<uint64_t*, 3>& sets, VirtualTime deadline) {
    if (count < 0) return -EINVAL;
    // The kernel looks no further than the descriptor table reaches, and callers rely on that.
    int end = 0;
    get_fd_table().for_each([&](Fd fd, DescriptorEntry& /*entry*/) { end = value(fd) + 1; });
    count = std::min(count, std::max(end, FD_SETSIZE));
    const size_t words = (static_cast<size_t>(count) + 63) / 64;

    std::array<uint64_t, 3 * max_descriptors / 64> copies;
    std::array<uint64_t*, 3> found{};
    Channels channels = 0;
    for (size_t i = 0; i < sets.size(); i++) {
        if (sets[i] == nullptr) continue;
        found[i] = &copies[i * words];
        std::copy_n(sets[i], words, found[i]);
        for (int fd = 0; fd < count; fd++)
            if ((sets[i][fd / 64] >> fd % 64 & 1) != 0) channels |= watch_file(get_fd_table().find(Fd{fd}));
    }
    timeval zero_timeout{};
    long ready = check_result(host_syscall(SYS_select, count, found[0], found[1], found[2], &zero_timeout));
    if (ready > 0 && found[0] != nullptr && !get_socket_table().inexact_sockets.empty())
        ready -= clear_below_low_water_mark(found[0], count);
    const long result = complete_poll(ready, channels, deadline);
    for (size_t i = 0; i < sets.size() && result >= 0; i++) {
        if (sets[i] == nullptr) continue;
        std::copy_n(found[i], words, sets[i]);
        add_to_digest(found[i], words * sizeof(uint64_t));
    }
    return result;
}

long epoll_until(Fd fd, epoll_event* events, int max_events, VirtualTime deadline) {
    const FileDescription& set = get_description(fd);
    size_t ready = 0;
    // Dropped events may have displaced others, which the kernel reports next.
    for (uint32_t retry_count = 0; ready == 0 && retry_count <= get_socket_table().inexact_sockets.size();
         retry_count++) {
        const long found = check_result(host_syscall(SYS_epoll_wait, fd, events, max_events, 0));
        ready = translate_epoll_events(fd, {events, static_cast<size_t>(found)});
        if (found < max_events) break;
    }
    add_to_digest(events, ready * sizeof *events);
    return complete_poll(static_cast<long>(ready), watch_file(&set), deadline);
}

}  // namespace

long sys_poll(pollfd* watched, int count, int timeout) {
    return poll_until(watched, count, compute_deadline_ms(timeout));
}

long sys_ppoll(pollfd* watched, int count, timespec* timeout, const SignalSet* mask, size_t mask_size) {
    const VirtualTime deadline = compute_deadline(timeout);
    apply_signal_mask(mask, mask_size);
    const long result = poll_until(watched, count, deadline);
    if (timeout != nullptr && to_nanoseconds(*timeout) != 0)
        *timeout = to_timespec(get_remaining_time(deadline));
    return result;
}

long sys_select(int count, uint64_t* reads, uint64_t* writes, uint64_t* errors, timeval* timeout) {
    if (timeout == nullptr) return select_until(count, {reads, writes, errors}, VirtualTime::never);
    constexpr int64_t million = second / microsecond;
    const timespec duration =
        to_timespec(timeval{timeout->tv_sec + timeout->tv_usec / million, timeout->tv_usec % million});
    const VirtualTime deadline = compute_deadline(&duration);
    const long result = select_until(count, {reads, writes, errors}, deadline);
    if (to_nanoseconds(duration) != 0) *timeout = to_timeval(get_remaining_time(deadline));
    return result;
}

long sys_pselect6(int count, uint64_t* reads, uint64_t* writes, uint64_t* errors, timespec* timeout,
                  const void* mask) {
    struct SizedMask {
        const SignalSet* set;
        size_t size;
    };
    const VirtualTime deadline = compute_deadline(timeout);
    if (const auto* sized = static_cast<const SizedMask*>(mask)) apply_signal_mask(sized->set, sized->size);
    const long result = select_until(count, {reads, writes, errors}, deadline);
    if (timeout != nullptr && to_nanoseconds(*timeout) != 0)
        *timeout = to_timespec(get_remaining_time(deadline));
    return result;
}

long sys_epoll_create1(unsigned flags) {
    const long fd = host_syscall(SYS_epoll_create1, flags);
    register_file(fd, FileKind::epoll, flags);
    return fd;
}

long sys_epoll_create(int size) { return size > 0 ? sys_epoll_create1(0) : -EINVAL; }

// An epoll set waits on every channel that a member has ever had, except those that tie virtual time to real
// time.
long sys_epoll_ctl(Fd fd, int operation, Fd member, epoll_event* interest) {
    if (operation == EPOLL_CTL_DEL) get_current_event().unused_args = 1;
    check_result(forward_syscall());
    FileDescription& set = get_description(fd);
    const FileDescription& file = get_description(member);
    notify_channels(get_numbered_channel(set.serial));
    if (operation == EPOLL_CTL_DEL) {
        set.inputs &= ~file.inputs;
        if (set.inputs == 0) set.channels &= ~channel::input;
        if (file.kind == FileKind::socket && get_socket(file).epoll.set_serial == set.serial &&
            has_socket_features())
            get_socket(file).epoll = {};
    } else {
        get_shared_state().uses_edge_triggering |= (interest->events & EPOLLET) != 0;
        if (file.kind == FileKind::socket)
            get_socket(file).epoll = {set.serial, interest->data.u64, interest->events, member};
        set.inputs |= file.inputs;
        // An inner set may gain members later.
        set.channels |= file.channels | (file.kind == FileKind::epoll ? channel::any_guest : 0);
    }
    return 0;
}

long sys_epoll_wait(Fd fd, epoll_event* events, int max_events, int timeout) {
    return epoll_until(fd, events, max_events, compute_deadline_ms(timeout));
}

long sys_epoll_pwait(Fd fd, epoll_event* events, int max_events, int timeout, const SignalSet* mask,
                     size_t mask_size) {
    if (mask == nullptr) get_current_event().unused_args = 1;
    apply_signal_mask(mask, mask_size);
    return sys_epoll_wait(fd, events, max_events, timeout);
}

long sys_epoll_pwait2(Fd fd, epoll_event* events, int max_events, const timespec* timeout,
                      const SignalSet* mask, size_t mask_size) {
    apply_signal_mask(mask, mask_size);
    return epoll_until(fd, events, max_events, compute_deadline(timeout));
}

}  // namespace reprise::stub
