// Readers of the frames that an interpreter or a virtual machine keeps for a thread.
#pragma once

#include "tracer/stacks/bounded_memory.hpp"
#include "tracer/stacks/native_frames.hpp"

namespace reprise {

struct StoppedThread {
    BoundedMemory& memory;
    const Symbols& symbols;
    const user_regs_struct& registers;
    std::span<const NativeFrame> native_frames;

    // In glibc and musl, a pthread_t is the address of the thread control block.
    uint64_t get_pthread_id() const { return registers.fs_base; }
};

struct ScriptFrame {
    StackFrame frame;
    GuestAddress stack_address;  // within the native frame that executes it
};

// A reader appends the thread's frames, innermost first. `runtime` holds the symbols of the runtime's module.
// When it throws BadAddress, the frames that it has appended are valid.
using ScriptFrames = std::vector<ScriptFrame>;
constexpr size_t max_script_frames = 128;

// CPython 3.11 to 3.15.
void read_python_frames(const StoppedThread& thread, const SymbolTable& runtime, ScriptFrames& frames);

// The V8 of Node.js 26.
void read_v8_frames(const StoppedThread& thread, const SymbolTable& runtime, ScriptFrames& frames);

// HotSpot 17 and later.
void read_hotspot_frames(const StoppedThread& thread, const SymbolTable& runtime, ScriptFrames& frames);

}  // namespace reprise
