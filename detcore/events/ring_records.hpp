// Reads events from the bytes of the event ring, which a guest may have corrupted.
#pragma once

#include "detcore/abi/event_ring.hpp"
#include "detcore/api/event.hpp"

namespace reprise {

// Removes the first record, with its paths, from `bytes`. Empty at the end.
std::string_view take_record(std::string_view& bytes);

inline const EventRecord& as_record(std::string_view bytes) {
    return *reinterpret_cast<const EventRecord*>(bytes.data());
}

// The result refers to `bytes`, and to `peer_text` for Event::peer.
Event to_event(std::string_view bytes, uint64_t index, std::string& peer_text);

}  // namespace reprise
