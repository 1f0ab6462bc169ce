// The stacks of guest threads, in the guest's own addresses and file names.
#pragma once

#include "detcore/api/run_options.hpp"
#include "detcore/fs/path_map.hpp"
#include "tracer/code/patcher.hpp"

namespace reprise {

class Unwinder {
public:
    Unwinder(const RunOptions& options, Patcher& patcher, PathTranslator& paths)
        : options_(options), patcher_(patcher), paths_(paths) {}

    Stack get_stack(Thread& thread) const;

    // For a trap that follows its instruction, as a watchpoint's does.
    Stack get_previous_instruction_stack(Thread& thread) const;

    // For a thread that is stopped inside the stub.
    Stack get_upcall_stack(Thread& thread) const;

private:
    Registers get_original_registers(const Thread& thread) const;
    Stack unwind_from(Thread& thread, const Registers& registers) const;
    std::string get_guest_name(const std::string& module) const;

    const RunOptions& options_;
    Patcher& patcher_;
    PathTranslator& paths_;
};

}  // namespace reprise
