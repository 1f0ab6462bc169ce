#include "detcore/events/unwinder.hpp"

#include "base/files.hpp"
#include "tracer/code/known_files.hpp"
#include "tracer/stacks/unwind.hpp"

namespace reprise {

// The guest path of a module mapped from a snapshot copy or a recorded file.
std::string Unwinder::get_guest_name(const std::string& module) const {
    if (!options_.is_replay() || !is_within(module, options_.session.workdir)) return paths_.to_guest(module);
    return try_read_file(module + original_name_suffix).value_or("a file that the guest made");
}

Stack Unwinder::unwind_from(Thread& thread, const Registers& registers) const {
    Stack stack = unwind(thread.process.host_pid, thread.process.memory, registers);
    for (StackFrame& frame : stack)
        if (!frame.module.empty()) frame.module = get_guest_name(frame.module);
    return stack;
}

Stack Unwinder::get_upcall_stack(Thread& thread) const {
    // Between two images there is no stack.
    if (thread.shared.exec.in_progress) return {};
    Registers registers = thread.tracee.get_registers();  // for fs_base, which identifies the thread
    load_frame(registers, thread.read_stub_frame());
    return unwind_from(thread, registers);
}

Registers Unwinder::get_original_registers(const Thread& thread) const {
    Registers registers = thread.registers;
    if (const auto original = patcher_.find_original_address(GuestAddress{registers.rip}))
        registers.rip = value(*original);
    return registers;
}

Stack Unwinder::get_stack(Thread& thread) const {
    return unwind_from(thread, get_original_registers(thread));
}

Stack Unwinder::get_previous_instruction_stack(Thread& thread) const {
    Registers registers = get_original_registers(thread);
    registers.rip--;
    return unwind_from(thread, registers);
}

}  // namespace reprise
