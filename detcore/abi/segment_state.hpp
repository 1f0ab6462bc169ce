// All the state in the shared segment. Most of the engine needs to know only its first part.
#pragma once

#include "detcore/abi/async_owners.hpp"
#include "detcore/abi/guest_filters.hpp"
#include "detcore/abi/socket_table.hpp"

namespace reprise {

struct SegmentState {
    SharedState shared;
    AsyncOwnerTable async_owners;
    SocketTable sockets;
    GuestFilterTable guest_filters;
};

inline SegmentState& get_segment_state(SharedState& shared) {
    return reinterpret_cast<SegmentState&>(shared);
}
inline SocketTable& locate_socket_table(SharedState& shared) { return get_segment_state(shared).sockets; }

inline Socket& get_socket(SharedState& shared, const FileDescription& file) {
    SocketTable& table = locate_socket_table(shared);
    return table.sockets[table.by_description[shared.descriptions.get_slot(file)]];
}

}  // namespace reprise
