// Unwinding through code whose call frame information libunwind cannot locate: that of a static executable,
// which has no .eh_frame_hdr, and that of Go, which is in .debug_frame.
#pragma once

#include <array>

#include "tracer/stacks/native_frames.hpp"

namespace reprise {

// In DWARF's order, which is also libunwind's. The last is the return address column.
using DwarfRegisters = std::array<uint64_t, 17>;
constexpr unsigned dwarf_rbp = 6;
constexpr unsigned dwarf_rsp = 7;
constexpr unsigned dwarf_rip = 16;

// Empty if libdw cannot start.
std::vector<NativeFrame> walk_with_libdw(pid_t task, GuestMemory& memory, const Symbols& symbols,
                                         const DwarfRegisters& registers);

}  // namespace reprise
