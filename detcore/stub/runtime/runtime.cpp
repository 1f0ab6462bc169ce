// The path of a syscall through the stub: entry from tracer/stub/entry.S, dispatch to its handler, and
// return.
#include "detcore/stub/runtime/runtime.hpp"

#include "detcore/abi/invoke_handler.hpp"
#include "detcore/abi/memory_calls.hpp"
#include "detcore/stub/process/exec.hpp"
#include "detcore/stub/runtime/handoff.hpp"
#include "detcore/stub/runtime/instructions.hpp"
#include "detcore/stub/runtime/token.hpp"

extern "C" [[noreturn, gnu::visibility("hidden")]] void leave_stub();

namespace reprise::stub {
namespace {

constexpr uint64_t site_size = 2;

template <typename T>
struct StubArgument {
    static T from_word(uint64_t word) { return static_cast<T>(word); }
};

template <typename T>
struct StubArgument<T*> {
    static T* from_word(uint64_t word) { return reinterpret_cast<T*>(word); }
};

template <typename... Args>
long invoke(long (*handler)(Args...)) {
    return invoke_handler<StubArgument, Args...>(handler, get_frame().args);
}

// The guest resumes at its own `syscall` instruction, which traps. So the tracer sees every thread as if it
// were unpatched.
[[noreturn]] void trap_at_site() {
    get_frame().rip -= site_size;
    leave_stub();
}

[[noreturn]] void trap_to_tracer(StubRequest request) {
    get_shared_state().time_slice.request = request;
    trap_at_site();
}

bool is_preemption_due() {
    return reprise::is_preemption_due(get_shared_state().time_slice, get_current_thread());
}
bool needs_tracer() {
    return is_time_slice_over(get_shared_state()) ||
           get_shared_state().event_count >= get_shared_state().time_slice.pause_at ||
           get_deliverable_signals(get_shared_state(), get_current_thread()) != 0;
}

void set_result(long result) {
    get_frame().rax = static_cast<uint64_t>(result);
    get_frame().r11 = get_frame().flags;
}

// The frame is final by now.
void return_to_user_code() {
    SharedState& shared = get_shared_state();
    const ThreadState& thread = shared.get_current_thread();
    if (shared.event_count >= shared.time_slice.checkpoint_event ||
        thread.event_count >= thread.checkpoint_event)
        upcall(UpcallKind::checkpoint);
    if (shared.token.is_active) release_token();
}

void commit_result(long result) {
    if (complete_syscall(get_shared_state(), static_cast<uint16_t>(get_frame().rax), get_frame().args,
                         result))
        upcall(UpcallKind::drain_events);
    get_shared_state().time_slice.result = result;
    if (needs_tracer()) trap_to_tracer(StubRequest::finished);
    set_result(result);
    return_to_user_code();
}

// A site such as libc's syscall() is patched for one call and then makes others. Those that the stub does not
// handle take no step, just as at a site that is not patched.
[[noreturn]] void pass_through() {
    set_result(call_uninterrupted(static_cast<long>(get_frame().rax), get_frame().args));
    leave_stub();
}

void begin_syscall() {
    const auto number = static_cast<uint16_t>(get_frame().rax);
    // A sleep must not count from a time that has passed.
    if (number == SYS_clock_nanosleep || number == SYS_nanosleep)
        force_clock_sample(get_shared_state().timing_log);
    enter_shared_state(classify_event(number, true) == EventActivity::clock_read ||
                       number == SYS_clock_nanosleep);
    if (is_preemption_due()) trap_to_tracer(StubRequest::preempted);
    if (const ThreadState& thread = get_current_thread();
        thread.seccomp_filter != 0 && thread.wait.attempts == 0) {
        GuestFilterTable& filters = get_segment_state(get_shared_state()).guest_filters;
        if (!is_allowing_verdict(
                filters.evaluate(thread.seccomp_filter, number, get_frame().rip, get_frame().args)))
            delegate_to_tracer();
    }
}

// The filter looks at the arguments of madvise and brk, and knows the previous routes.
template <uint16_t number>
void leave_to_filter_if_needed() {
    constexpr bool has_new_route = std::ranges::count(route_changes, number, &RouteChange::number) != 0;
    const bool is_allowed = (number == SYS_madvise && !is_recorded_advice(get_frame().args[2])) ||
                            (number == SYS_brk && !is_recorded_break(get_frame().args[0]));
    if (is_allowed || (has_new_route && !is_corrected(Correction::routes))) trap_at_site();
}

[[gnu::always_inline]] inline long dispatch() {
#define DISPATCH_stub(name) (begin_syscall(), invoke(sys_##name))
#define DISPATCH_both DISPATCH_stub
#define DISPATCH_forward(name) (begin_syscall(), forward_syscall())
#define DISPATCH_absent(name) (set_result(-ENOSYS), leave_stub(), 0)
#define DISPATCH_pass(name) (pass_through(), 0)
#define DISPATCH_stop(name) (trap_at_site(), 0)
#define DISPATCH_translate DISPATCH_stop
#define DISPATCH_denied DISPATCH_stop
#define SYSCALL(route, name, ...) \
    case SYS_##name: leave_to_filter_if_needed<SYS_##name>(); return DISPATCH_##route(name);
    switch (static_cast<uint32_t>(get_frame().rax)) {
#include "detcore/abi/segment_state.hpp"
#include "detcore/abi/syscalls.def"
        default: trap_at_site();
    }
}

// See tracer/stub/entry.S.
void pop_site_address() {
    get_frame().rip = *reinterpret_cast<const uint64_t*>(get_frame().rsp);
    get_frame().rsp += sizeof(uint64_t) + RED_ZONE_SIZE;
}

void read_timestamp(uint64_t length) {
    TimeSlice& time_slice = get_shared_state().time_slice;
    enter_shared_state(true);
    pop_site_address();
    if (is_preemption_due()) {
        time_slice.request = StubRequest::preempted;
        return;
    }
    emulate_timestamp(length > site_size);
    if (needs_tracer()) {
        time_slice.request = StubRequest::finished;
    } else {
        get_frame().rip += length;
        return_to_user_code();
    }
}

}  // namespace

void finish_syscall(long result) {
    if (get_shared_state().exec.in_progress) upcall(UpcallKind::exec_failed);
    commit_result(result);
    leave_stub();
}

void delegate_to_tracer() {
    get_current_event() = {};
    trap_to_tracer(StubRequest::declined);
}

void wait_for(WaitReason reason, Channels channels, VirtualTime deadline) {
    if (!prepare_to_wait(get_shared_state(), reason, channels, deadline)) return;
    try_handoff();
    trap_to_tracer(StubRequest::waiting);
}

long upcall(UpcallKind kind, const SyscallArgs& args) {
    get_shared_state().time_slice.request = StubRequest::upcall;
    get_shared_state().upcall.kind = kind;
    get_shared_state().upcall.args = args;
    call_tracer();
    return get_shared_state().upcall.result;
}

void send_diagnostic(UpcallKind kind, std::string_view text, std::string_view suffix) {
    get_shared_state().upcall.path.assign(text);
    get_shared_state().upcall.path.append(suffix);
    upcall(kind);
}

void abort_unsupported(std::string_view text, std::string_view suffix) {
    for (;;) send_diagnostic(UpcallKind::refuse, text, suffix);
}

void emit_event(uint16_t syscall_number, const SyscallArgs& args, long result) {
    if (commit_event(get_shared_state(), syscall_number, args, result)) upcall(UpcallKind::drain_events);
}

extern "C" {
void on_syscall() { commit_result(dispatch()); }
void on_unpark(const uint32_t* parked) {
    const auto& thread =
        *reinterpret_cast<const ThreadState*>(to_word(parked) - offsetof(ThreadState, parked));
    get_running_slot() = get_shared_state().threads.get_slot(thread);
    get_frame() = thread.parked_frame;
    on_syscall();
}
void on_fault() { finish_syscall(-EFAULT); }
void on_boot(const uint64_t* kernel_stack) {
    get_running_slot() = get_shared_state().time_slice.thread;
    start_image(kernel_stack);
    return_to_user_code();
}
void on_rdtsc() { read_timestamp(site_size); }
void on_rdtscp() { read_timestamp(site_size + 1); }
void on_cpuid() {
    enter_shared_state(false);
    pop_site_address();
    emulate_cpuid();
    get_frame().rip += site_size;
    return_to_user_code();
}
}

}  // namespace reprise::stub
