// The runtime for the stub's handlers. The stub runs in the guest, with no C library and no vector registers.
//
// A handler may dereference guest pointers: a fault ends the syscall with EFAULT. Neither that nor the other
// early exits below unwind the stack, so no object here has a destructor.
#pragma once

#include <cerrno>

#include "detcore/abi/event_commit.hpp"
#include "detcore/abi/fd_table.hpp"
#include "detcore/abi/raw_syscall.hpp"
#include "detcore/stub/runtime/uninterrupted_call.hpp"
#include "tracer/stub/interface.hpp"

namespace reprise::stub {

#define DECLARE_stub(name, parameters) long sys_##name parameters;
#define DECLARE_both DECLARE_stub
#define DECLARE_pass(...)
#define DECLARE_forward(...)
#define DECLARE_stop(...)
#define DECLARE_translate(...)
#define DECLARE_absent(...)
#define DECLARE_denied(...)
#define SYSCALL(lane, name, parameters, ...) DECLARE_##lane(name, parameters)
#include "detcore/abi/syscalls.def"

inline SharedState& get_shared_state() {
    return *reinterpret_cast<SharedState*>(STUB_BASE + STUB_STATE_OFFSET);
}
inline StubFrame& get_frame() { return *reinterpret_cast<StubFrame*>(stub_frame_address); }
inline const Settings& get_settings() { return get_shared_state().settings; }
inline bool is_corrected(Correction correction) { return get_settings().corrections.contains(correction); }
inline ThreadState& get_current_thread() { return get_shared_state().get_current_thread(); }
inline EventRecord::Details& get_current_event() { return get_event_details(get_shared_state()); }

// See detcore/stub/record/recorded_results.cpp.
long record_or_replay_syscall(long number, const SyscallArgs& args);

// Hides reprise::raw_syscall, so that stub code cannot bypass recording or replay by mistake.
inline long raw_syscall(long number, const SyscallArgs& args) {
    return get_settings().host_mode == HostMode::live ? call_uninterrupted(number, args)
                                                      : record_or_replay_syscall(number, args);
}

// For a call that has no effect on the guest, or that a replay has to make for real.
template <typename... Args>
long unrecorded_syscall(long number, Args... args) {
    return call_uninterrupted(number, {to_word(args)...});
}

// A real system call. It must not block. Returns -errno on failure.
template <typename... Args>
inline long host_syscall(long number, Args... args) {
    return raw_syscall(number, {to_word(args)...});
}

// Executes the guest's syscall unchanged.
inline long forward_syscall() { return raw_syscall(static_cast<long>(get_frame().rax), get_frame().args); }

// Ends the call from any depth.
[[noreturn]] void finish_syscall(long result);

inline long check_result(long result) {
    if (result < 0) finish_syscall(result);
    return result;
}

// Leaves the call to the tracer's handler.
[[noreturn]] void delegate_to_tracer();

// Yields the time slice; the handler restarts from its beginning when the thread is woken. Returns only if a
// signal is deliverable, and the handler must then end the syscall.
void wait_for(WaitReason reason, Channels channels, VirtualTime deadline = VirtualTime::never);

inline void notify_channels(Channels channels) {
    get_shared_state().time_slice.activity |= channels & channel::any_guest;
}

// Stops the thread for the tracer. See tracer/stub/entry.S.
extern "C" [[gnu::visibility("hidden")]] void call_tracer();

long upcall(UpcallKind kind, const SyscallArgs& args = {});

// For the upcall kinds that carry a message.
void send_diagnostic(UpcallKind kind, std::string_view text, std::string_view suffix = {});
[[noreturn]] void abort_unsupported(std::string_view text, std::string_view suffix = {});

// An event that comes before the call's own.
void emit_event(uint16_t syscall_number, const SyscallArgs& args, long result);

inline void add_to_digest(const void* bytes, size_t size) {
    reprise::add_to_digest(get_shared_state(), bytes, size);
}
inline void add_to_digest(std::string_view text) { add_to_digest(text.data(), text.size()); }

// Writes a result that has no padding to the guest.
template <typename T>
long copy_to_guest(T* to, const T& result) {
    std::memcpy(to, &result, sizeof result);
    add_to_digest(&result, sizeof result);
    return 0;
}

// For a timeout that may be absent.
inline VirtualTime compute_deadline(const timespec* timeout) {
    if (timeout == nullptr) return VirtualTime::never;
    if (!is_valid(*timeout)) finish_syscall(-EINVAL);
    return reprise::compute_deadline(get_shared_state(), to_nanoseconds(*timeout));
}

inline int64_t get_remaining_time(VirtualTime deadline) {
    return deadline > get_shared_state().now ? deadline - get_shared_state().now : 0;
}

}  // namespace reprise::stub
