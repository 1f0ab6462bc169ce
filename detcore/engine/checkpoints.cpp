#include "detcore/engine/checkpoints.hpp"

#include "detcore/api/run_controller.hpp"

namespace reprise {

void Checkpoints::before_resume(Thread& thread) {
    visit(thread, thread.resume_point == Thread::ResumePoint::user_code ? &thread.registers : nullptr);
    if (thread.resume_point == Thread::ResumePoint::user_code && debug_.is_debugging(thread))
        thread.registers.rip = value(debug_.enter_user_code(thread));
}

void Checkpoints::handle_upcall(Thread& thread) {
    thread.registers = thread.tracee.get_registers();
    const StubFrame frame = thread.read_stub_frame();
    load_frame(thread.registers, frame);
    // Only a syscall overwrites these, and this may be a trapped instruction.
    thread.registers.rcx = frame.rcx;
    thread.registers.r11 = frame.r11;
    thread.registers.rax = std::exchange(thread.registers.orig_rax, no_syscall);
    visit(thread, &thread.registers);
    if (debug_.is_debugging(thread))
        thread.tracee.poke(GuestAddress{stub_frame_address + offsetof(StubFrame, rip)},
                           value(debug_.enter_user_code(thread)));
}

// Null `user_registers` says that the thread is still in a syscall.
void Checkpoints::visit(Thread& thread, const Registers* user_registers) {
    const uint64_t event_count = thread.shared.event_count;
    if (RunController* controller = options_.controller) {
        if (user_registers != nullptr && controller->get_pause_event().value_or(UINT64_MAX) <= event_count) {
            const auto start = std::chrono::steady_clock::now();
            controller->on_pause(
                {event_count, thread.id, thread.process.id, *user_registers, thread.process.memory});
            external_io_.extend_timeout(std::chrono::steady_clock::now() - start);
        }
        thread.shared.time_slice.checkpoint_event = controller->get_pause_event().value_or(UINT64_MAX);
    }
    if (!external_io_.is_following()) plan_.clear();
    plan_.arm(thread, user_registers != nullptr);
    if (debug_.is_debugging(thread)) thread.state.checkpoint_event = 0;
}

}  // namespace reprise
