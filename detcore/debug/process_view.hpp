// A stopped process as a debugger sees it: without the stub's frames and the patcher's traps.
#pragma once

#include "detcore/api/debugger.hpp"
#include "detcore/task/task.hpp"

namespace reprise {

class ProcessView : public StoppedProcess {
public:
    // Thread::registers must be current for each thread.
    explicit ProcessView(Process& process) : process_(process) {}

    std::vector<GuestId> list_threads() const override;
    Registers get_registers(GuestId thread) const override;
    std::vector<std::byte> get_extended_state(GuestId id) const override;
    std::string read_memory(GuestAddress address, size_t size) const override;
    std::string get_program_path() const override { return process_.program; }
    std::string get_proc_path(std::string_view relative_path) const override {
        return process_.get_proc_path(relative_path);
    }

protected:
    Thread& get_thread(GuestId id) const;

private:
    Process& process_;
};

// Without the entry for the vDSO, which is Reprise's stub.
std::string read_auxiliary_vector(const StoppedProcess& process);

// The vDSO's functions are part of the stub and have no frame. If `registers` are in one, returns from it.
Registers return_from_vdso(GuestMemory& memory, Registers registers);

}  // namespace reprise
