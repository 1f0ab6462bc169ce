// The offsets of the fields of CPython's structures that lead from a thread to its source lines.
#pragma once

#include "tracer/stacks/bounded_memory.hpp"

namespace reprise {

struct PythonLayout {
    unsigned minor_version;

    uint64_t runtime_first_interpreter;
    uint64_t interpreter_next;
    uint64_t interpreter_first_thread;

    uint64_t thread_next;
    uint64_t thread_frame;  // before 3.13, of a _PyCFrame
    uint64_t thread_id;
    uint64_t cframe_frame = 0;

    uint64_t frame_previous;
    uint64_t frame_code;
    uint64_t frame_instruction;
    uint64_t frame_owner;

    uint64_t code_file_name;
    uint64_t code_qualified_name;
    uint64_t code_line_table;
    uint64_t code_first_line;
    uint64_t code_instructions;

    // Nonzero in free-threaded builds from 3.14, where each thread has a copy of the bytecode.
    uint64_t frame_copy_index = 0;
    uint64_t code_copies = 0;

    uint64_t object_header_size = 16;
    uint64_t ascii_header_size = 40;
    uint64_t unicode_header_size = 56;
    unsigned unicode_kind_shift = 2;
};

// `runtime` is the address of _PyRuntime, and `version` the value of Py_Version. Returns nullopt for a
// version whose layout is unknown.
std::optional<PythonLayout> read_python_layout(BoundedMemory& memory, GuestAddress runtime, uint32_t version);

}  // namespace reprise
