// Descriptors that name a guest process, and are readable once it has exited.
#pragma once

#include "detcore/fs/open_files.hpp"

namespace reprise {

class PidFd : public EmulatedFile {
public:
    using Index = std::multimap<GuestId, PidFd*>;

    PidFd(Index& index, GuestId process) : index_(index), entry_(index.emplace(process, this)) {}
    ~PidFd() override { index_.erase(entry_); }

    GuestId get_process_id() const { return entry_->first; }
    std::string get_link_target() const override { return "anon_inode:[pidfd]"; }

private:
    Index& index_;
    Index::iterator entry_;
};

class PidFdRegistry {
public:
    // Returns the descriptor, or an error.
    long open(OpenFiles& open_files, Thread& thread, const Process& process, unsigned flags) {
        return open(open_files, thread, process.id, process.exit_status.has_value(), flags);
    }

    long open(OpenFiles& open_files, Thread& thread, GuestId process, bool has_exited, unsigned flags) {
        auto owned = std::make_unique<PidFd>(index_, process);
        PidFd& file = *owned;
        const long fd = EmulatedFile::open(open_files, thread, std::move(owned), flags | O_CLOEXEC);
        if (fd >= 0) file.set_ready(has_exited);
        return fd;
    }

    void notify_exit(const Process& process) {
        for (auto [entry, end] = index_.equal_range(process.id); entry != end; ++entry)
            entry->second->set_ready(true);
    }

private:
    PidFd::Index index_;
};

}  // namespace reprise
