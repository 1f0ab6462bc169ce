// The state before each of a thread's last single steps, which lets a debugger step back without a replay.
#pragma once

#include <map>

#include "detcore/api/debugger.hpp"
#include "tracer/code/instruction_effects.hpp"

namespace reprise {

// As a StoppedProcess it shows the process as it was before the steps that have been undone.
class UndoLog : public StoppedProcess {
public:
    // `process` must outlive the log.
    UndoLog(const StoppedProcess& process, GuestId thread) : process_(process), thread_(thread) {}

    // Before each single step. It forgets all steps at an instruction that cannot be undone.
    void save_step();

    bool can_undo() const { return !steps_.empty(); }
    void undo_step();
    bool has_undone_steps() const { return current_.has_value(); }

    std::vector<GuestId> list_threads() const override { return process_.list_threads(); }
    Registers get_registers(GuestId thread) const override;
    std::vector<std::byte> get_extended_state(GuestId thread) const override;
    std::string read_memory(GuestAddress address, size_t size) const override;
    std::string get_program_path() const override { return process_.get_program_path(); }
    std::string get_proc_path(std::string_view relative_path) const override {
        return process_.get_proc_path(relative_path);
    }

private:
    struct SavedStep {
        Registers registers;
        std::optional<std::vector<std::byte>> extended_state{};  // if the instruction may change it
        std::map<GuestAddress, char> bytes{};
    };

    const StoppedProcess& process_;
    GuestId thread_;
    std::vector<SavedStep> steps_;
    std::optional<SavedStep> current_;  // the undone steps, merged
};

// Of the instruction that `thread` is about to run.
InstructionEffects decode_next_effects(const StoppedProcess& process, GuestId thread);

}  // namespace reprise
