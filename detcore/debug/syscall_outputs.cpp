#include "detcore/debug/syscall_outputs.hpp"

#include <sys/epoll.h>
#include <sys/poll.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include <algorithm>
#include <climits>

namespace reprise {
namespace {

// Covers every fixed-size structure that a syscall returns. The largest is utsname.
constexpr uint64_t max_structure_size = 400;

class OutputList {
public:
    explicit OutputList(GuestMemory& memory) : memory_(memory) {}

    std::vector<WrittenRange> ranges;

    void add(uint64_t address, uint64_t size) {
        if (address >= page_size && size > 0) ranges.push_back({GuestAddress{address}, size});
    }

    void add_iovecs(uint64_t address, uint64_t count, uint64_t total_size) {
        for (const iovec& buffer : read_array<iovec>(address, count)) {
            const uint64_t size = std::min(buffer.iov_len, total_size);
            add(reinterpret_cast<uint64_t>(buffer.iov_base), size);
            total_size -= size;
        }
    }

    void add_message(const msghdr& header, uint64_t size) {
        add(reinterpret_cast<uint64_t>(header.msg_name), sizeof(sockaddr_storage));
        add(reinterpret_cast<uint64_t>(header.msg_control), std::min(header.msg_controllen, page_size));
        add_iovecs(reinterpret_cast<uint64_t>(header.msg_iov), header.msg_iovlen, size);
    }

    template <typename T>
    std::vector<T> read_array(uint64_t address, uint64_t count) {
        std::vector<T> items(std::min<uint64_t>(count, IOV_MAX));
        items.resize(memory_.read_some(GuestAddress{address}, std::as_writable_bytes(std::span(items))) /
                     sizeof(T));
        return items;
    }

private:
    GuestMemory& memory_;
};

// The result of a call such as getdents is a byte count, which one of its arguments bounds.
void add_pointer_arguments(OutputList& outputs, const ArgKinds& kinds, const SyscallArgs& args,
                           uint64_t result) {
    uint64_t size = max_structure_size;
    for (size_t index = 0; index < args.size(); index++)
        if (kinds[index] != ArgKind::none && kinds[index] <= ArgKind::wide && result <= args[index] &&
            result <= INT_MAX)
            size = max_structure_size + result;
    for (size_t index = 0; index < args.size(); index++)
        if (kinds[index] == ArgKind::address || kinds[index] == ArgKind::wide)
            outputs.add(args[index], kinds[index] == ArgKind::address ? size : max_structure_size);
}

}  // namespace

std::vector<WrittenRange> list_syscall_outputs(GuestMemory& memory, uint64_t number, const SyscallArgs& args,
                                               int64_t result) {
    OutputList outputs(memory);
    const auto count = static_cast<uint64_t>(std::max<int64_t>(result, 0));
    constexpr uint64_t max_descriptor_count = 1 << 20;
    switch (number) {
        // These write nothing, or are frequent enough to list exactly.
        case SYS_write:
        case SYS_writev:
        case SYS_pwrite64:
        case SYS_sendto:
        case SYS_lseek:
        case SYS_mmap:
        case SYS_munmap:
        case SYS_mprotect:
        case SYS_mremap: return {};
        case SYS_read:
        case SYS_pread64: outputs.add(args[1], count); return outputs.ranges;
        case SYS_futex:
            outputs.add(args[0], sizeof(uint32_t));
            outputs.add(args[4], sizeof(uint32_t));
            return outputs.ranges;
        case SYS_gettimeofday:
        case SYS_clock_gettime:
            outputs.add(args[0], sizeof(timespec));
            outputs.add(args[1], sizeof(timespec));
            return outputs.ranges;

        // These write arrays, or through pointers in memory.
        case SYS_readv:
        case SYS_preadv:
        case SYS_preadv2:
        case SYS_vmsplice:
        case SYS_process_vm_readv: outputs.add_iovecs(args[1], args[2], count); return outputs.ranges;
        case SYS_recvmsg:
            for (const msghdr& header : outputs.read_array<msghdr>(args[1], 1))
                outputs.add_message(header, count);
            break;
        case SYS_recvmmsg:
            for (const mmsghdr& each : outputs.read_array<mmsghdr>(args[1], count))
                outputs.add_message(each.msg_hdr, each.msg_len);
            [[fallthrough]];
        case SYS_sendmmsg: outputs.add(args[1], count * sizeof(mmsghdr)); break;
        case SYS_poll:
        case SYS_ppoll: outputs.add(args[0], std::min(args[1], max_descriptor_count) * sizeof(pollfd)); break;
        case SYS_select:
        case SYS_pselect6:
            for (const size_t index : {1U, 2U, 3U})
                outputs.add(args[index], std::min(args[0], max_descriptor_count) / CHAR_BIT + sizeof(long));
            break;
        case SYS_epoll_wait:
        case SYS_epoll_pwait:
        case SYS_epoll_pwait2: outputs.add(args[1], count * sizeof(epoll_event)); return outputs.ranges;
        case SYS_getgroups: outputs.add(args[1], count * sizeof(gid_t)); break;
        case SYS_mincore: outputs.add(args[2], result == 0 ? page_ceil(args[1]) / page_size : 0); break;
        default: break;
    }
    if (number < syscall_limit) add_pointer_arguments(outputs, syscall_arg_kinds[number], args, count);
    return outputs.ranges;
}

}  // namespace reprise
