#include "tracer/stacks/native_frames.hpp"

#include <libunwind-ptrace.h>

#include <cstdlib>

#include "tracer/stacks/bounded_memory.hpp"
#include "tracer/stacks/libdw_walk.hpp"

namespace reprise {

// libunwind's remote archive refers to this, for unw_resume. The archive that defines it would also replace
// the _Unwind_ functions of libgcc, which C++ exceptions use.
[[noreturn]] void resume_unwound_context() asm("_Ux86_64_setcontext");
void resume_unwound_context() { std::abort(); }

namespace {

// Takes unwind tables from libunwind-ptrace, and replaces its accessors that call ptrace: the registers are
// saved ones, and the thread need not be in a ptrace stop.
class RemoteUnwinder {
public:
    RemoteUnwinder(pid_t task, GuestMemory& memory)
        : memory_(memory), tables_(_UPT_create(task), _UPT_destroy) {
        unw_accessors_t accessors = _UPT_accessors;
        accessors.find_proc_info = find_procedure;
        accessors.get_dyn_info_list_addr = [](unw_addr_space_t, unw_word_t*, void*) -> int {
            return -UNW_ENOINFO;
        };
        accessors.access_mem = read_word;
        accessors.access_reg = read_register;
        space_.reset(unw_create_addr_space(&accessors, 0));
        if (!tables_ || !space_) throw std::bad_alloc();
    }

    // Returns the registers of the caller. `registers` has an address within the current instruction.
    std::optional<DwarfRegisters> step(const DwarfRegisters& registers, bool has_frame_information) {
        active_unwinder = this;
        registers_ = registers;
        has_frame_information_ = has_frame_information;
        unw_cursor_t cursor;
        if (unw_init_remote(&cursor, space_.get(), tables_.get()) < 0 || unw_step(&cursor) <= 0)
            return std::nullopt;
        DwarfRegisters caller{};
        for (unsigned i = 0; i < caller.size(); i++)
            unw_get_reg(&cursor, static_cast<unw_regnum_t>(i), &caller[i]);
        // libunwind follows a frame pointer without deriving the stack pointer from it.
        if (!has_frame_information) caller[dwarf_rsp] = registers[dwarf_rbp] + 16;
        return caller[dwarf_rip] != 0 ? std::optional(caller) : std::nullopt;
    }

    bool has_missed_table() const { return has_missed_table_; }

private:
    // libunwind maps and parses a file without validation, so it gets only those that libdw has accepted.
    static int find_procedure(unw_addr_space_t space, unw_word_t pc, unw_proc_info_t* procedure,
                              int needs_rules, void* tables) {
        if (!active_unwinder->has_frame_information_) return -UNW_ENOINFO;
        const int status = _UPT_find_proc_info(space, pc, procedure, needs_rules, tables);
        if (status < 0) active_unwinder->has_missed_table_ = true;
        return status;
    }

    static int read_word(unw_addr_space_t, unw_word_t address, unw_word_t* word, int is_write, void*) try {
        if (is_write != 0) return -UNW_EINVAL;
        *word = active_unwinder->memory_.read<unw_word_t>(GuestAddress{address});
        return 0;
    } catch (...) {
        return -UNW_EINVAL;
    }

    static int read_register(unw_addr_space_t, unw_regnum_t number, unw_word_t* word, int is_write, void*) {
        const auto index = static_cast<unsigned>(number);
        if (is_write != 0 || index > dwarf_rip) return -UNW_EBADREG;
        *word = active_unwinder->registers_[index];
        return 0;
    }

    // The accessors' own argument is taken by libunwind-ptrace.
    static inline thread_local RemoteUnwinder* active_unwinder = nullptr;

    BoundedMemory memory_;
    std::unique_ptr<void, void (*)(void*)> tables_;
    std::unique_ptr<unw_addr_space, void (*)(unw_addr_space_t)> space_{nullptr, unw_destroy_addr_space};
    DwarfRegisters registers_{};
    bool has_frame_information_ = false;
    bool has_missed_table_ = false;
};

}  // namespace

std::vector<NativeFrame> walk_native_frames(pid_t task, GuestMemory& memory, const Symbols& symbols,
                                            const user_regs_struct& r) {
    const DwarfRegisters initial{r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp, r.rsp, r.r8,
                                 r.r9,  r.r10, r.r11, r.r12, r.r13, r.r14, r.r15, r.rip};
    RemoteUnwinder unwinder(task, memory);
    std::vector<NativeFrame> frames;
    bool is_interrupted = true;
    for (std::optional registers = initial; registers && frames.size() < max_walked_frames;) {
        DwarfRegisters& current = *registers;
        const NativeFrame& frame =
            frames.emplace_back(GuestAddress{current[dwarf_rip]}, GuestAddress{current[dwarf_rsp]},
                                GuestAddress{current[dwarf_rbp]}, is_interrupted);
        const FrameKind kind = symbols.get_frame_kind(frame.get_instruction_address());
        current[dwarf_rip] = value(frame.get_instruction_address());
        registers = unwinder.step(current, kind != FrameKind::undescribed);
        is_interrupted = kind == FrameKind::signal_trampoline;
        if (unwinder.has_missed_table()) {
            std::vector<NativeFrame> all_frames = walk_with_libdw(task, memory, symbols, initial);
            return all_frames.empty() ? frames : all_frames;
        }
    }
    return frames;
}

}  // namespace reprise
