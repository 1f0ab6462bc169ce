// From a V8 function and a position in its script to a name, a file and a line.
#pragma once

#include "tracer/stack_frame.hpp"
#include "tracer/stacks/v8_heap.hpp"

namespace reprise {

// V8's SourcePosition. Both fields are stored plus 1, so that 0 means none.
struct V8SourcePosition {
    uint64_t bits = 0;

    std::optional<uint32_t> get_script_offset() const { return get_field(1, 30); }
    std::optional<uint32_t> get_inlining_id() const { return get_field(31, 16); }

private:
    std::optional<uint32_t> get_field(unsigned shift, unsigned width) const {
        const auto field = static_cast<uint32_t>(bits >> shift) & ((1U << width) - 1);
        return field != 0 ? std::optional(field - 1) : std::nullopt;
    }
};

class V8SourceReader {
public:
    V8SourceReader(BoundedMemory& memory, V8Heap& heap) : memory_(memory), heap_(heap) {}

    // The position of the last entry of the source position table `table` at or before `code_offset`.
    V8SourcePosition find_position(V8Value table, uint64_t code_offset);

    // `function` is a SharedFunctionInfo. Returns nullopt for a builtin, which has no script.
    std::optional<StackFrame> describe_function(V8Value function, V8SourcePosition position);

private:
    std::string read_function_name(V8Value function);
    int find_line(V8Value script, uint32_t offset);

    BoundedMemory& memory_;
    V8Heap& heap_;
    std::map<V8Value, std::vector<uint32_t>> line_starts_;  // by script
};

}  // namespace reprise
