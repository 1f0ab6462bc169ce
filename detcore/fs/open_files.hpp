// Tracer-side state for open file descriptions that need more than the stub can hold.
#pragma once

#include <map>
#include <memory>

#include "detcore/task/syscall_result.hpp"

namespace reprise {

// Lives until the description's last close.
class FileState {
public:
    virtual ~FileState() = default;

    // Not called for what is still open when the run ends.
    virtual void on_last_close() {}
};

class OpenFiles {
public:
    explicit OpenFiles(SharedState& shared) : shared_(shared) {}

    template <typename T>
    T& attach(FileDescription& file, std::unique_ptr<T> state) {
        remove_closed();  // a closed description may have had this slot
        T& attached = *state;
        file.watched = true;
        states_[shared_.descriptions.get_slot(file)] = {file.serial, std::move(state)};
        return attached;
    }

    // Null if it has none of that type.
    template <typename T>
    T* find(const FileDescription& file) const {
        const auto entry = states_.find(shared_.descriptions.get_slot(file));
        if (entry == states_.end() || entry->second.serial != file.serial) return nullptr;
        return dynamic_cast<T*>(entry->second.state.get());
    }

    template <typename T>
    T& find_or_attach(FileDescription& file) {
        T* existing = find<T>(file);
        return existing != nullptr ? *existing : attach(file, std::make_unique<T>());
    }

    void remove_closed();

private:
    struct Entry {
        uint64_t serial;
        std::unique_ptr<FileState> state;
    };

    SharedState& shared_;
    std::map<Slot, Entry> states_;
};

// Registers `fd`, just created by inject_syscall. See adopt_descriptor.
FileDescription& register_fd(Thread& thread, Fd fd, FileKind kind, unsigned flags,
                             std::string_view path = {});

// A file that the tracer emulates: a timerfd, signalfd, pidfd, terminal or message queue. It is backed by a
// pipe that holds a byte while the file is readable, so select, poll and epoll work unmodified.
class EmulatedFile : public FileState {
public:
    struct OpenOptions {
        std::string_view path;
        bool writable;
    };

    // A pipe cannot be full and empty at once, so one that is not readable always looks writable.
    struct Readiness {
        bool readable = false;
        bool writable = true;
        bool hung_up = false;
    };

    virtual SyscallResult read(Thread& /*thread*/, const FileDescription& /*file*/, GuestAddress /*to*/,
                               size_t /*size*/) {
        return -EINVAL;
    }

    // Returns the bytes written (at least 1) or -errno; -EAGAIN if the buffer is full.
    virtual long write(Thread& /*thread*/, const FileDescription& /*file*/, std::string_view /*bytes*/) {
        return -EINVAL;
    }

    virtual long handle_ioctl(Thread& /*thread*/, unsigned /*request*/, GuestAddress /*argument*/) {
        return -ENOTTY;
    }

    // The target of /proc/PID/fd/N, unless OpenOptions::path is set.
    virtual std::string get_link_target() const { return {}; }

    // Installs `emulated_file` in the guest. Returns the descriptor or -errno.
    static long open(OpenFiles& open_files, Thread& thread, std::unique_ptr<EmulatedFile> emulated_file,
                     unsigned flags, OpenOptions options = {});

    void set_ready(bool ready);

    // For a writable file. Wakes its waiters.
    void set_readiness(Readiness readiness);

    Channels get_channels() const { return channels_; }

private:
    enum class FillLevel : uint8_t { empty, partial, full };

    void set_level(FillLevel level);

    SharedState* shared_ = nullptr;
    FileDescription* file_ = nullptr;
    uint64_t serial_ = 0;
    UniqueFd pipe_;
    Channels channels_ = 0;
    FillLevel level_ = FillLevel::empty;
    bool was_writable_ = true;
};

}  // namespace reprise
