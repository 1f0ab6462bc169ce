// The TCP ports that closed connections still occupy. The end that sends the first FIN enters TIME_WAIT.
#pragma once

#include "detcore/abi/socket_address.hpp"
#include "detcore/abi/syscall_types.hpp"

namespace reprise {

constexpr int64_t time_wait_duration = 60 * second;

// The properties of a socket that decide whether another can bind its port.
struct PortClaim {
    Endpoint endpoint;
    bool reuses_address, reuses_port;
    bool operator==(const PortClaim&) const = default;
};

// All zeroes has expired.
struct TimeWait {
    PortClaim claim;
    VirtualTime expiry;
    bool is_implicit;  // connect chose the port
};

class TimeWaitTable {
public:
    // Connections with equal claims share an entry, and only the latest implicit port has one. When full,
    // drops the oldest entry, as Linux does at tcp_max_tw_buckets.
    void add(const TimeWait& added, VirtualTime now) {
        entries_.erase_if([&](const TimeWait& entry) {
            return entry.expiry <= now || entry.claim == added.claim ||
                   (entry.is_implicit && added.is_implicit);
        });
        if (entries_.full()) entries_.erase(entries_.begin());
        entries_.push_back(added);
    }

    const TimeWait* begin() { return entries_.begin(); }
    const TimeWait* end() { return entries_.end(); }

private:
    FixedVector<TimeWait, 1024> entries_;
};

}  // namespace reprise
