// TCP, UDP and netlink data goes through the receiver's receive queue, whose capacity is independent of the
// host.
//
// The real socket is only a doorbell. It holds a few bytes while the queue is readable, so select, poll and
// epoll work unchanged. While a stream's queue is full it also holds filler: enough bytes for the kernel to
// report the sender as not writable.
#pragma once

#include "detcore/abi/segment_state.hpp"

namespace reprise {

// Streams. `fd` is the real socket of the calling end.

// Call for each end of a real connection, once it is established.
void configure_doorbell(Fd fd);

size_t get_stream_free_bytes(const SocketTable& table, const Socket& sender, const Socket& receiver);
void notify_stream_receiver(SharedState& shared, Fd fd, const Socket& sender, Socket& receiver,
                            size_t added_size);
void apply_backpressure(SocketTable& table, Fd fd, Socket& receiver);

// Drops `size` bytes from the receive queue, and drains the doorbell bytes that no longer apply.
void consume_stream(SharedState& shared, Fd fd, Socket& receiver, size_t size);

// Datagrams.

constexpr uint32_t max_datagram_size = 256 << 10;

// Precedes each message in a receive queue.
struct DatagramHeader {
    SocketName sender;
    IpAddress destination;
    VirtualTime time;
    uint32_t size;
    uint8_t hop_limit, traffic_class;
};

// Returns false if the queue is full and the datagram is dropped. `fd` may be any real datagram socket.
bool enqueue_datagram(SharedState& shared, Fd fd, Socket& receiver, const DatagramHeader& header,
                      std::span<const iovec> content);

// Precedes the quoted part of each undeliverable datagram in an error queue.
struct DatagramError {
    Endpoint destination;
    int error;
    uint32_t size;
};

// Has the effect of the ICMP message that reports `failure` for a datagram of `sender`.
void report_datagram_error(SharedState& shared, Fd fd, Socket& sender, DatagramError failure,
                           std::span<const iovec> content);

// The receive queue must not be empty.
DatagramHeader peek_datagram_header(SocketTable& table, const Socket& receiver);

}  // namespace reprise
