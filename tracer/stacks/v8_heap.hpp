// Objects in the heap of V8 without pointer compression. Offsets come from its v8dbg_ postmortem symbols.
#pragma once

#include <map>
#include <utility>

#include "tracer/stacks/bounded_memory.hpp"
#include "tracer/stacks/symbol_table.hpp"

namespace reprise {

// A small integer (Smi), or a pointer to a heap object plus 1 (plus 3 if weak).
enum class V8Value : uint64_t {};

class V8Heap {
public:
    V8Heap(BoundedMemory& memory, const SymbolTable& symbols) : memory_(memory), symbols_(symbols) {}

    // The value of the symbol v8dbg_`name`, modulo 2^64. `name` must outlive this object.
    uint64_t get_constant(std::string_view name);

    static bool is_smi(V8Value tagged) { return (std::to_underlying(tagged) & 1) == 0; }
    static uint32_t to_integer(V8Value smi) { return static_cast<uint32_t>(std::to_underlying(smi) >> 32); }
    static GuestAddress to_address(V8Value object) {
        return GuestAddress{std::to_underlying(object) & ~uint64_t{3}};
    }

    template <typename T = V8Value>
    T read_field(V8Value object, uint64_t offset) {
        return memory_.read<T>(to_address(object) + offset);
    }
    template <typename T = V8Value>
    T read_field(V8Value object, std::string_view offset_name) {
        return read_field<T>(object, get_constant(offset_name));
    }

    // Of any kind of fixed array or byte array.
    uint32_t get_length(V8Value array);
    GuestAddress get_data(V8Value array);
    V8Value get_element(V8Value array, uint64_t index);

    // These accept any `tagged`, valid or not.
    bool has_type(V8Value tagged, std::string_view type_name) {
        return has_type(tagged, type_name, type_name);
    }
    bool has_type(V8Value tagged, std::string_view first_type_name, std::string_view last_type_name);
    bool is_string(V8Value tagged);

    // UTF-16 code units. Empty if `string` is not a string.
    std::u32string read_string(V8Value string, uint64_t max_length);

private:
    std::optional<uint16_t> find_instance_type(V8Value tagged);

    BoundedMemory& memory_;
    const SymbolTable& symbols_;
    std::map<std::string_view, uint64_t> constants_;
};

}  // namespace reprise
