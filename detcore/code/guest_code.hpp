// Informs the patcher of guest code mappings and of the sites that trap.
#pragma once

#include <unordered_map>

#include "detcore/api/diagnostics.hpp"
#include "detcore/api/run_options.hpp"
#include "detcore/task/task.hpp"
#include "detcore/task/task_table.hpp"
#include "tracer/code/patcher.hpp"

namespace reprise {

class GuestCode {
public:
    GuestCode(const RunOptions& options, SharedState& shared, Diagnostics& diagnostics, Patcher& patcher,
              TaskTable& tasks);

    // Serves UpcallKind::patch.
    void patch(Thread& thread, Fd fd, const PatchFreeCode::Mapping& mapping);

    // See PatchFreeCode. Must be called first at each stop.
    void register_patch_free_mappings();

    void prepare_to_fork(Thread& thread);
    void register_trap_site(Thread& thread, GuestAddress site);

private:
    const RunOptions& options_;
    SharedState& shared_;
    Diagnostics& diagnostics_;
    Patcher& patcher_;
    TaskTable& tasks_;
    std::unordered_map<Slot, KnownFile*> patch_free_files_;  // by inode
};

}  // namespace reprise
