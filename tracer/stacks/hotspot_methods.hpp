// HotSpot's metadata of Java methods, and of the machine code that it compiled from them.
#pragma once

#include "tracer/stack_frame.hpp"
#include "tracer/stacks/hotspot_structs.hpp"

namespace reprise {

class HotSpotMethods {
public:
    HotSpotMethods(BoundedMemory& memory, const HotSpotStructs& structs)
        : memory_(memory), structs_(structs) {}

    GuestAddress get_bytecode(GuestAddress method) const;
    uint64_t get_bytecode_size(GuestAddress method) const;

    // The line is 0 if `bytecode_index` is out of range.
    StackFrame describe_method(GuestAddress method, uint64_t bytecode_index) const;

    // The CodeBlob that holds `address`, or null.
    GuestAddress find_blob(GuestAddress address) const;
    GuestAddress get_code_start(GuestAddress blob) const;
    bool is_compiled_method(GuestAddress blob) const;

    // The frames of a compiled method at `pc`: those inlined there, and then its own.
    Stack describe_compiled_method(GuestAddress blob, GuestAddress pc, bool is_return_address) const;

private:
    std::string read_symbol(GuestAddress symbol) const;
    int find_line(GuestAddress method, uint64_t bytecode_index) const;

    BoundedMemory& memory_;
    const HotSpotStructs& structs_;
};

}  // namespace reprise
