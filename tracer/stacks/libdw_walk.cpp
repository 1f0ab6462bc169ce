#include "tracer/stacks/libdw_walk.hpp"

#include <elfutils/libdwfl.h>

#include <utility>

namespace reprise {
namespace {

// Lets libdw follow a stack from registers of our choosing, with no ptrace of its own.
class StackWalk {
public:
    StackWalk(pid_t task, GuestMemory& memory, const DwarfRegisters& registers)
        : task_(task), memory_(memory), registers_(registers) {}

    std::vector<NativeFrame> walk(Dwfl* modules) {
        static constexpr Dwfl_Thread_Callbacks callbacks = {
            .next_thread = next_thread, .memory_read = read_word, .set_initial_registers = set_registers};
        frames_.reserve(max_walked_frames);  // nothing may throw through libdw
        if (dwfl_attach_state(modules, nullptr, task_, &callbacks, this))
            dwfl_getthread_frames(modules, task_, add_frame, this);
        return frames_;
    }

private:
    static StackWalk& from_argument(void* argument) { return *static_cast<StackWalk*>(argument); }

    static pid_t next_thread(Dwfl*, void* argument, void** thread) {
        return std::exchange(*thread, argument) == nullptr ? from_argument(argument).task_ : 0;
    }

    static bool read_word(Dwfl*, Dwarf_Addr address, Dwarf_Word* word, void* argument) {
        return from_argument(argument).memory_.read_some(
                   GuestAddress{address}, std::as_writable_bytes(std::span(word, 1))) == sizeof *word;
    }

    static bool set_registers(Dwfl_Thread* thread, void* argument) {
        const DwarfRegisters& registers = from_argument(argument).registers_;
        dwfl_thread_state_register_pc(thread, registers[dwarf_rip]);
        return dwfl_thread_state_registers(thread, 0, std::tuple_size_v<DwarfRegisters>, registers.data());
    }

    static int add_frame(Dwfl_Frame* frame, void* argument) {
        StackWalk& walk = from_argument(argument);
        Dwarf_Addr address = 0;
        bool was_interrupted = false;
        if (!dwfl_frame_pc(frame, &address, &was_interrupted)) return DWARF_CB_ABORT;
        Dwarf_Word stack_pointer = 0, frame_pointer = 0;
        dwfl_frame_reg(frame, dwarf_rsp, &stack_pointer);
        dwfl_frame_reg(frame, dwarf_rbp, &frame_pointer);
        walk.frames_.emplace_back(GuestAddress{address}, GuestAddress{stack_pointer},
                                  GuestAddress{frame_pointer}, was_interrupted);
        return walk.frames_.size() < max_walked_frames ? DWARF_CB_OK : DWARF_CB_ABORT;
    }

    pid_t task_;
    GuestMemory& memory_;
    DwarfRegisters registers_;
    std::vector<NativeFrame> frames_;
};

}  // namespace

std::vector<NativeFrame> walk_with_libdw(pid_t task, GuestMemory& memory, const Symbols& symbols,
                                         const DwarfRegisters& registers) {
    return StackWalk(task, memory, registers).walk(symbols.modules());
}

}  // namespace reprise
