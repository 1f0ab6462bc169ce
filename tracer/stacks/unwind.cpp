#include "tracer/stacks/unwind.hpp"

#include <algorithm>
#include <array>

#include "tracer/stacks/script_frames.hpp"
#include "tracer/stub/layout.h"

namespace reprise {
namespace {

struct LanguageRuntime {
    std::string_view marker_symbol;  // which identifies the runtime's module
    void (*read_frames)(const StoppedThread&, const SymbolTable&, ScriptFrames&);
};

constexpr std::array language_runtimes{LanguageRuntime{"_PyRuntime", read_python_frames},
                                       LanguageRuntime{"v8dbg_off_fp_function", read_v8_frames},
                                       LanguageRuntime{"gHotSpotVMStructs", read_hotspot_frames}};

struct ScriptStack {
    ScriptFrames frames;
    std::vector<std::string> runtime_modules;
};

ScriptStack read_script_stack(const StoppedThread& thread) {
    ScriptStack stack;
    for (const SymbolTable& table : thread.symbols.read_symbol_tables()) {
        for (const auto& [marker_symbol, read_frames] : language_runtimes) {
            if (!table.find_export(marker_symbol)) continue;
            stack.runtime_modules.push_back(table.get_path());
            try {
                read_frames(thread, table, stack.frames);
            } catch (const BadAddress&) {
                continue;  // the runtime is starting, in the middle of an update, or corrupt
            }
        }
    }
    stack.frames.resize(std::min(stack.frames.size(), max_script_frames));
    // One runtime may embed another.
    if (stack.runtime_modules.size() > 1)
        std::ranges::stable_sort(stack.frames, {}, &ScriptFrame::stack_address);
    return stack;
}

// Below the innermost script frame, the runtime's native frames only repeat what the script frames say. Those
// of an extension or an embedding program remain, if they have source lines.
void merge_frames(const Symbols& symbols, std::span<const NativeFrame> native_frames,
                  const ScriptStack& script, size_t max_native_frames, Stack& stack) {
    auto next_script_frame = script.frames.begin();
    size_t native_count = stack.size();
    for (size_t i = 0; i < native_frames.size(); i++) {
        const bool is_outermost = i + 1 == native_frames.size();
        while (next_script_frame != script.frames.end() &&
               (is_outermost || next_script_frame->stack_address < native_frames[i + 1].stack_pointer))
            stack.push_back(next_script_frame++->frame);

        const GuestAddress address = native_frames[i].get_instruction_address();
        const bool is_below_script = next_script_frame != script.frames.begin();
        const bool is_runtime =
            std::ranges::contains(script.runtime_modules, symbols.find_module_path(address));
        if (native_count >= max_native_frames || (is_below_script && is_runtime)) continue;
        for (StackFrame& frame : symbols.symbolize(address)) {
            frame.is_runtime = is_runtime;
            if ((!is_below_script || !frame.file.empty()) && native_count++ < max_native_frames)
                stack.push_back(std::move(frame));
        }
    }
}

}  // namespace

Stack unwind(pid_t task, GuestMemory& memory, user_regs_struct registers, size_t max_native_frames) noexcept
    try {
    const Symbols symbols(task);
    Stack stack;

    // In the vDSO, or after a call through a bad pointer, no file describes the frame, but its layout is
    // known.
    const bool is_in_vdso = registers.rip - STUB_BASE < STUB_POOL_OFFSET;
    if (uint64_t return_address = 0;
        (is_in_vdso || !symbols.is_executable(GuestAddress{registers.rip})) &&
        memory.read_some(GuestAddress{registers.rsp},
                         std::as_writable_bytes(std::span(&return_address, 1))) == sizeof return_address) {
        registers.rip = return_address - 1;
        registers.rsp += sizeof return_address;
        stack.push_back({.module = is_in_vdso ? "[vdso]" : ""});
    }

    const std::vector<NativeFrame> native_frames = walk_native_frames(task, memory, symbols, registers);
    BoundedMemory bounded_memory(memory);
    const ScriptStack script = read_script_stack({bounded_memory, symbols, registers, native_frames});
    merge_frames(symbols, native_frames, script, max_native_frames, stack);
    return stack;
} catch (const std::exception&) {
    return {};
}

}  // namespace reprise
