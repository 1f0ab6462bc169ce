// The stub's host queries in a recorded or replayed run. See detcore/api/record_interfaces.hpp.
#pragma once

#include "detcore/abi/recorded_results.hpp"
#include "detcore/stub/runtime/runtime.hpp"

namespace reprise::stub {

inline bool is_replaying() { return get_settings().host_mode == HostMode::replaying; }

inline auto get_recorded_results() {
    return RecordedResults(get_shared_state(), [] { upcall(UpcallKind::cycle_result_buffer); });
}

// A recording run stores `live_value`, which came from the host; a replay returns the stored value.
template <typename T>
T record_or_replay_value(HostQuery query, T live_value) {
    if (get_settings().host_mode == HostMode::recording) {
        get_recorded_results().write_header(query, 0, sizeof live_value);
        get_recorded_results().write_payload(&live_value, sizeof live_value);
    } else if (is_replaying() && get_recorded_results().read_header(query) != nullptr) {
        get_recorded_results().read_payload(&live_value, sizeof live_value);
    }
    return live_value;
}

}  // namespace reprise::stub
