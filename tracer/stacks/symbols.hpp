// The files that a guest has mapped at one moment, and the names and lines that they give to addresses.
#pragma once

#include <sys/types.h>

#include <memory>

#include "tracer/stack_frame.hpp"
#include "tracer/stacks/symbol_table.hpp"

struct Dwfl;

namespace reprise {

// What the call frame information says of the code at an address.
enum class FrameKind : uint8_t { undescribed, function, signal_trampoline };

class Symbols {
public:
    explicit Symbols(pid_t task);

    Dwfl* modules() const { return modules_.get(); }
    bool is_executable(GuestAddress address) const;
    FrameKind get_frame_kind(GuestAddress address) const;

    // Empty if `address` is in no module.
    std::string_view find_module_path(GuestAddress address) const;

    // Empty unless `address` is in a variable that has a symbol.
    std::string find_variable_name(GuestAddress address) const;

    // One for each module.
    std::vector<SymbolTable> read_symbol_tables() const;

    // One frame, after one for each function that is inlined at `address`.
    Stack symbolize(GuestAddress address) const;

private:
    std::unique_ptr<Dwfl, void (*)(Dwfl*)> modules_;
    std::vector<std::pair<std::string, GuestAddress>> module_starts_;
    std::vector<AddressRange> executable_;
};

}  // namespace reprise
