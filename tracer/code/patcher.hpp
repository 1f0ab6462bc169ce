// Rewrites guests' code: traps for the instructions that the kernel cannot trap, and detours that lead
// to the stub without a stop. See docs/patching.md.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>

#include "tracer/code/file_key.hpp"
#include "tracer/code/mapped_code.hpp"
#include "tracer/code/patch_target.hpp"
#include "tracer/code/site.hpp"
#include "tracer/guest_memory.hpp"

namespace reprise {

// One for each run.
class Patcher {
public:
    explicit Patcher(PatchTarget target);
    ~Patcher();

    // A private executable mapping of a file was just made, and none of its code has run. `host_path`
    // opens that file. False if it may hold instructions that needed a trap and did not get one.
    bool on_mapped(GuestMemory& memory, MappedCode& code, const std::string& host_path, const FileKey& key,
                   GuestAddress start, uint64_t size, uint64_t offset);

    // The `syscall`, `rdtsc` or `rdtscp` at `site` trapped. Detours it now if that is safe, and remembers
    // it for the file's next use. `resume_points` are where the address space's other threads will go on.
    void on_trap(GuestMemory& memory, MappedCode& code, GuestAddress site,
                 std::span<const GuestAddress> resume_points);

    // Detours the sites that have trapped in other processes. Before a fork, that spares each child the same
    // traps.
    void apply_known_detours(GuestMemory& memory, MappedCode& code,
                             std::span<const GuestAddress> resume_points);

    // Restores the code that an instruction at `address`, or a jump put there, would share with a detour's
    // path. Those sites trap from then on.
    void remove_detours(GuestMemory& memory, const MappedCode& code, GuestAddress address) const;

    // The instruction that a trap of ours replaced at `site`, if any.
    std::optional<ReplacedInstruction> find_replaced_instruction(GuestMemory& memory, const MappedCode& code,
                                                                 GuestAddress site) const;

    // For an address in a trampoline, the original instruction that it stands for. A thread that faulted
    // may go on from there. One that was merely interrupted must go on in the trampoline.
    std::optional<GuestAddress> find_original_address(GuestAddress address) const;

    // Writes what was learnt to the cache.
    void save();

private:
    struct State;
    std::unique_ptr<State> state_;
};

}  // namespace reprise
