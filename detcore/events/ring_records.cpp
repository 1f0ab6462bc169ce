#include "detcore/events/ring_records.hpp"

#include "detcore/abi/event_commit.hpp"

namespace reprise {
namespace {

// A guest can leave any byte in a bool.
bool is_set(const bool& flag) { return *reinterpret_cast<const uint8_t*>(&flag) != 0; }

}  // namespace

std::string_view take_record(std::string_view& bytes) {
    if (bytes.size() < sizeof(EventRecord)) return {};
    const std::string_view record = bytes.substr(0, get_record_size(as_record(bytes).details));
    bytes.remove_prefix(record.size());
    return record;
}

Event to_event(std::string_view bytes, uint64_t index, std::string& peer_text) {
    const EventRecord& record = as_record(bytes);
    const std::string_view paths = bytes.substr(sizeof record);
    const EventRecord::Details& details = record.details;
    const std::string_view path = paths.substr(0, details.path_size);
    Event event{.index = index,
                .thread = record.thread,
                .number = record.number,
                .time = record.time,
                .call = record.syscall_number,
                .args = record.args,
                .result = record.result,
                .digest = details.digest,
                .fingerprint = record.fingerprint,
                .source = std::min(details.source, Source::uncontrolled),
                .use = std::min(details.use, PathUse::rebind),
                .path = path,
                .path2 = paths.substr(path.size(), details.path2_size),
                .no_follow = is_set(details.stopped_at_name),
                .saw_host_mtime = is_set(details.saw_host_mtime),
                .rebound = is_set(details.binding_changed),
                .kernel_object = is_set(details.kernel_object)};
    if (is_set(details.has_file)) event.file = record.file;
    if (is_set(details.path_is_peer)) {
        SocketName peer{};
        std::exchange(event.path, {}).copy(reinterpret_cast<char*>(&peer), sizeof peer);
        event.peer = peer_text = format_socket_name(peer);
    }
    return event;
}

}  // namespace reprise
