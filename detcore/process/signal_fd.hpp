// A descriptor from which pending signals are read.
#pragma once

#include "detcore/abi/signal_state.hpp"
#include "detcore/fs/open_files.hpp"
#include "detcore/process/signals.hpp"

namespace reprise {

// A signalfd's readiness depends on the polling thread, so it is updated for each thread about to run.
class SignalFd : public EmulatedFile {
public:
    SignalFd(Signals& signals, SignalSet set);
    ~SignalFd() override;

    void set_mask(SignalSet set) { mask_ = set & ~unblockable_signals; }
    void update_readiness(const Thread& thread);
    SyscallResult read(Thread& thread, const FileDescription& file, GuestAddress to, size_t size) override;
    std::string get_link_target() const override { return "anon_inode:[signalfd]"; }

private:
    Signals& signals_;
    SignalSet mask_ = 0;
};

}  // namespace reprise
