#include "tracer/spin_probe.hpp"

#include <asm/processor-flags.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <map>

#include "tracer/code/instruction_effects.hpp"

namespace reprise {
namespace {

// The registers in an order to compare by, rip first.
using CpuState = std::array<uint64_t, 1 + sizeof(Registers) / sizeof(uint64_t)>;

CpuState make_cpu_state(Registers registers) {
    registers.orig_rax = no_syscall;
    registers.eflags &= ~(X86_EFLAGS_TF | X86_EFLAGS_RF);
    CpuState state{registers.rip};
    std::memcpy(&state[1], &registers, sizeof registers);
    return state;
}

// The original value of each byte that the iteration wrote.
class WrittenBytes {
public:
    explicit WrittenBytes(GuestMemory& memory) : memory_(memory) {}

    void save_original(MemoryRange range) {
        const std::string bytes = read(range);
        for (size_t i = 0; i < bytes.size(); i++) before_.emplace(range.start + i, bytes[i]);
        if (std::ranges::find(ranges_, range) == ranges_.end()) ranges_.push_back(range);
    }

    bool is_unchanged() {
        return std::ranges::all_of(ranges_, [&](MemoryRange range) {
            const std::string bytes = read(range);
            for (size_t i = 0; i < bytes.size(); i++)
                if (before_[range.start + i] != bytes[i]) return false;
            return true;
        });
    }

private:
    std::string read(MemoryRange range) {
        std::string bytes(range.size, '\0');
        bytes.resize(memory_.read_some(range.start, std::as_writable_bytes(std::span(bytes))));
        return bytes;
    }

    GuestMemory& memory_;
    std::map<GuestAddress, char> before_;
    std::vector<MemoryRange> ranges_;
};

// Returns the stop if it is not the single-step trap.
std::optional<Stop> step_once(Tracee& tracee) {
    tracee.step();
    const Stop stop = tracee.wait_for_stop();
    if (stop.kind != Stop::Kind::signal || stop.signal != SIGTRAP) return stop;
    const int code = tracee.get_signal_info().si_code;
    return code == TRAP_TRACE || code == TRAP_BRKPT ? std::nullopt : std::optional(stop);
}

// The index of the smallest of the least frequent states in `cycle_states`.
size_t find_canonical_index(const std::vector<CpuState>& cycle_states) {
    std::map<CpuState, std::vector<size_t>> visits;
    for (size_t i = 0; i < cycle_states.size(); i++) visits[cycle_states[i]].push_back(i);
    const auto rarest = std::ranges::min_element(visits, {}, [](const auto& at) { return at.second.size(); });
    return rarest->second.front();
}

}  // namespace

ProbeResult probe_for_spin(Tracee& tracee, GuestMemory& memory, const StubSegment& stub, size_t max_steps) {
    const user_fpregs_struct first_floats = tracee.get_float_registers();
    WrittenBytes written(memory);
    std::vector<CpuState> cycle_states;
    for (;;) {
        const Registers registers = tracee.get_registers();
        const CpuState state = make_cpu_state(registers);
        if (!cycle_states.empty() && state == cycle_states.front() && written.is_unchanged()) {
            const user_fpregs_struct floats = tracee.get_float_registers();
            if (std::memcmp(&floats, &first_floats, sizeof floats) == 0) break;
        }
        if (cycle_states.size() == max_steps || stub.is_in_stub(GuestAddress{registers.rip})) return {};
        cycle_states.push_back(state);

        std::array<std::byte, 15> code{};
        const size_t size = memory.read_some(GuestAddress{registers.rip}, code);
        const InstructionEffects effects = decode_effects(std::span(code).first(size), registers);
        if (effects.has_unknown_ranges) return {};
        for (const MemoryRange range : effects.writes) written.save_original(range);
        if (const std::optional<Stop> stop = step_once(tracee)) return {.stop = stop};
    }
    for (size_t remaining_steps = find_canonical_index(cycle_states); remaining_steps > 0; remaining_steps--)
        if (const std::optional<Stop> stop = step_once(tracee)) return {.stop = stop};
    return {.cycle_length = cycle_states.size()};
}

}  // namespace reprise
