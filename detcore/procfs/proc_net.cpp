#include "detcore/procfs/proc_net.hpp"

#include <fmt/ranges.h>

#include "detcore/abi/inode_table.hpp"
#include "detcore/abi/network_interfaces.hpp"
#include "detcore/abi/segment_state.hpp"
#include "detcore/procfs/proc_pid_files.hpp"

namespace reprise::procfs {
namespace {

struct ListedSocket {
    const Socket* socket;
    uint64_t inode;  // what ties it to a process's descriptor
};

// Oldest first.
std::map<uint64_t, ListedSocket> list_open_sockets(const Sources& sources) {
    std::map<uint64_t, ListedSocket> held;
    for (const auto& [id, process] : sources.tasks.processes) {
        if (process->threads.empty()) continue;
        const Thread& thread = *process->threads.front();
        thread.get_fd_table().for_each([&](Fd fd, DescriptorEntry& entry) {
            const FileDescription& file = sources.shared.descriptions[entry.description];
            if (file.kind != FileKind::socket || held.contains(file.serial)) return;
            Inode& inode = get_fd_inode(sources, thread, fd);
            if (inode.number == 0) inode.number = make_inode_number(hash_words(file.serial));
            held[file.serial] = {&get_socket(sources.shared, file), inode.number};
        });
    }
    return held;
}

// The kernel prints the address's words as they lie in memory.
std::string format_endpoint(int family, const SocketName& name) {
    const auto words = std::bit_cast<std::array<uint32_t, 4>>(name.host.to_v6());
    return fmt::format("{:08X}:{:04X}", fmt::join(std::span(words).last(family == AF_INET ? 1 : 4), ""),
                       name.port);
}

template <int family, int protocol>
std::string format_ip_sockets(const LookupContext& context) {
    std::string text =
        "  sl  local_address rem_address   st tx_queue rx_queue tr tm->when retrnsmt   uid  timeout inode\n";
    for (int row = 0; const auto& [serial, held] : list_open_sockets(*context.sources)) {
        const Socket& socket = *held.socket;
        const int state = locate_socket_table(context.sources->shared).get_tcp_state(socket);
        if (socket.family != family || socket.protocol != protocol || socket.local.port == 0 ||
            (socket.is_tcp() && state == TCP_CLOSE))
            continue;
        text += fmt::format(
            "{:4}: {} {} {:02X} 00000000:{:08X} 00:00000000 00000000 {:5}        0 {} 1 0000000000000000\n",
            row++, format_endpoint(family, socket.local), format_endpoint(family, socket.remote), state,
            socket.receive_queue.size, context.get_host_info().user, held.inode);
    }
    return text;
}

std::string format_unix_sockets(const LookupContext& context) {
    constexpr unsigned accepts_connections = 1U << 16;
    std::string text = "Num       RefCount Protocol Flags    Type St Inode Path\n";
    for (const auto& [serial, held] : list_open_sockets(*context.sources)) {
        const Socket& socket = *held.socket;
        if (socket.family != AF_UNIX) continue;
        std::string path(socket.local.path.view());
        std::ranges::replace(path, '\0', '@');
        text += fmt::format("0000000000000000: 00000002 00000000 {:08X} {:04X} {:02X} {}{}{}\n",
                            socket.stage == Socket::Stage::listening ? accepts_connections : 0, socket.type,
                            socket.stage == Socket::Stage::connected ? 3 : 1, held.inode,
                            path.empty() ? "" : " ", path);
    }
    return text;
}

std::string format_interface_counters(const LookupContext& /*place*/) {
    std::string text =
        "Inter-|   Receive                                                |  Transmit\n"
        " face |bytes    packets errs drop fifo frame compressed multicast|"
        "bytes    packets errs drop fifo colls carrier compressed\n";
    for (const NetworkInterface& interface : interfaces)
        text += fmt::format("{:>6}: {}\n", interface.name.data(), fmt::join(std::array<int, 16>{}, " "));
    return text;
}

std::string format_ipv6_addresses(const LookupContext& /*place*/) {
    constexpr int host_scope = 0x10;
    std::string text;
    for (const NetworkInterface& interface : interfaces)
        text += fmt::format("{:016x}{:016x} {:02x} {:02x} {:02x} 80 {:>8}\n", interface.v6.high,
                            interface.v6.low, interface.index, interface.v6_prefix,
                            interface.is_loopback() ? host_scope : 0, interface.name.data());
    return text;
}

template <size_t which>
Node make_interface_directory() {
    static constexpr const NetworkInterface& interface = interfaces[which];
    return make_directory_node(
        interface.name.data(),
        {make_text_node("address",
                        [](const LookupContext& /*place*/) {
                            return fmt::format("{:02x}\n", fmt::join(interface.mac_address, ":"));
                        }),
         make_text_node("flags",
                        [](const LookupContext& /*place*/) {
                            return fmt::format("{:#x}\n",
                                               interface.get_flags(false) & ~unsigned{IFF_RUNNING});
                        }),
         make_text_node("ifindex",
                        [](const LookupContext& /*place*/) { return fmt::format("{}\n", interface.index); }),
         make_text_node("mtu",
                        [](const LookupContext& /*place*/) { return fmt::format("{}\n", interface.mtu); }),
         make_text_node("operstate",
                        [](const LookupContext& context) -> std::string {
                            if (interface.is_loopback()) return "unknown\n";
                            return context.sources->options.has_external_access() ? "up\n" : "down\n";
                        }),
         make_text_node("type",
                        [](const LookupContext& /*place*/) { return fmt::format("{}\n", interface.type); })});
}

}  // namespace

Node make_proc_net_directory() {
    return make_directory_node(
        "net",
        {
            make_text_node("dev", format_interface_counters),
            make_text_node("if_inet6", format_ipv6_addresses),
            make_text_node("ipv6_route", ""),
            make_text_node(
                "route",
                "Iface\tDestination\tGateway \tFlags\tRefCnt\tUse\tMetric\tMask\t\tMTU\tWindow\tIRTT\n"),
            make_text_node("tcp", format_ip_sockets<AF_INET, IPPROTO_TCP>),
            make_text_node("tcp6", format_ip_sockets<AF_INET6, IPPROTO_TCP>),
            make_text_node("udp", format_ip_sockets<AF_INET, IPPROTO_UDP>),
            make_text_node("udp6", format_ip_sockets<AF_INET6, IPPROTO_UDP>),
            make_text_node("unix", format_unix_sockets),
        });
}

Node make_interface_directories() {
    return make_directory_node("net", {make_interface_directory<1>(), make_interface_directory<0>()});
}

}  // namespace reprise::procfs
