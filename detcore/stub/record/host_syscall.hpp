// A host syscall in a recorded or replayed run, and the functions that record and replay its result.
#pragma once

#include <optional>

#include "detcore/stub/fs/buffers.hpp"
#include "detcore/stub/record/recorded_results.hpp"

namespace reprise::stub {

struct HostSyscall {
    long number;
    const SyscallArgs& args;

    long execute() const { return call_uninterrupted(number, args); }
    uint16_t get_query() const { return static_cast<uint16_t>(number); }
    Fd get_fd(size_t arg_index) const { return Fd{static_cast<int>(args[arg_index])}; }
    iovec get_buffer(size_t arg_index, size_t size) const {
        return {reinterpret_cast<void*>(args[arg_index]), args[arg_index] != 0 ? size : 0};
    }
};

// A syscall fills either its whole output buffer, or `result` items of `item_size` bytes.
constexpr size_t whole_buffer = 0;

inline void record_result(const HostSyscall& call, long result, Buffers outputs = {},
                          size_t item_size = whole_buffer) {
    size_t size = result >= 0 ? get_total_size(outputs) : 0;
    if (item_size != whole_buffer) size = std::min(size, static_cast<size_t>(result) * item_size);
    get_recorded_results().write_header(call.get_query(), result, size);
    for (const iovec& buffer : outputs) {
        const size_t part = std::min(size, buffer.iov_len);
        get_recorded_results().write_payload(buffer.iov_base, part);
        size -= part;
    }
}

inline std::optional<long> replay_result(const HostSyscall& call, Buffers outputs = {}) {
    const ResultHeader* header = get_recorded_results().read_header(call.get_query());
    if (header == nullptr) return std::nullopt;
    for (const iovec& buffer : outputs) get_recorded_results().read_payload(buffer.iov_base, buffer.iov_len);
    return header->result;
}

// A query that is not in the recording returns an error, so the replay's event diverges.
inline long record_or_replay(const HostSyscall& call, Buffers outputs = {}, size_t item_size = whole_buffer) {
    if (is_replaying()) return replay_result(call, outputs).value_or(-ENOTRECOVERABLE);
    const long result = call.execute();
    record_result(call, result, outputs, item_size);
    return result;
}

inline long record_or_replay(const HostSyscall& call, std::initializer_list<iovec> outputs,
                             size_t item_size = whole_buffer) {
    return record_or_replay(call, Buffers(outputs.begin(), outputs.size()), item_size);
}

// For a syscall that a replay also executes, unless it failed in the recording.
inline long execute_recording_errors(const HostSyscall& call, const HostSyscall& in_replay) {
    if (is_replaying()) {
        const std::optional<long> recorded_error = replay_result(call);
        return recorded_error ? *recorded_error : in_replay.execute();
    }
    const long result = call.execute();
    // These two come with a signal, and EAGAIN with a wait.
    if (result < 0 && result != -EPIPE && result != -EFBIG && result != -EAGAIN) record_result(call, result);
    return result;
}

}  // namespace reprise::stub
