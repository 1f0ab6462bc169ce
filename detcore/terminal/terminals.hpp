// The guest's pseudo-terminals, fully emulated: the kernel moves their data asynchronously on a worker
// thread, and numbers them among the host's.
#pragma once

#include <sys/ioctl.h>

#include "detcore/abi/terminal_devices.hpp"
#include "detcore/fs/open_files.hpp"
#include "detcore/process/signals.hpp"
#include "detcore/terminal/line_discipline.hpp"

namespace reprise {

class TerminalFile;
class Terminals;

struct Terminal {
    Terminals* owner = nullptr;
    int number = 0;
    LineDiscipline discipline{};
    winsize size{};
    mode_t slave_mode = default_slave_mode;
    GuestId session = GuestId::none;  // whose controlling terminal it is
    GuestId foreground = GuestId::none;
    std::vector<TerminalFile*> open_files{};

    bool has_master = true;
    bool is_slave_closed = false;  // the slave was open, and is no longer
    bool is_locked = true;
    bool is_exclusive = false;
    bool sends_packets = false;

    bool controls(const Process& process) const { return has_master && session == process.session; }
    void attach_to_session(const Process& leader);

    // Sends the foreground group SIGHUP, and SIGCONT if `send_sigcont`.
    void detach_from_session(bool send_sigcont);

    // For a call that a background job may not make. Zero if it may go on.
    long check_foreground(Thread& thread, int signal);

    // To be called after every change.
    void update_readiness();
};

class Terminals {
public:
    Terminals(TaskTable& task_table, Signals& signal_sender, OpenFiles& open_files, uid_t user)
        : tasks(task_table), signals(signal_sender), is_root(user == 0), open_files_(open_files) {}

    TaskTable& tasks;
    Signals& signals;
    const bool is_root;

    // Returns a descriptor or an error.
    long open(Thread& thread, TerminalDevice device, unsigned flags);

    // Those in /dev/pts.
    std::vector<int> list_numbers() const;
    bool has_terminal(int number) const;

    // The permission bits of /dev/pts/`number`.
    mode_t get_slave_mode(size_t number) const;
    void set_slave_mode(size_t number, mode_t mode);

    // Null if it has none.
    Terminal* find_controlling_terminal(const Process& process);

    void on_process_exit(const Process& process);

private:
    long open_master(Thread& thread, unsigned flags);
    long open_slave(Thread& thread, Terminal& terminal, std::string_view path, unsigned flags);

    OpenFiles& open_files_;
    std::deque<Terminal> terminals_;  // by number; one that nothing refers to is used again
};

// An open file description of the master or the slave.
class TerminalFile : public EmulatedFile {
public:
    TerminalFile(Terminal& terminal, bool is_master, unsigned flags)
        : terminal_(terminal), is_master_(is_master), may_read_((flags & O_ACCMODE) != O_WRONLY) {}

    SyscallResult read(Thread& thread, const FileDescription& file, GuestAddress to, size_t size) override;
    long write(Thread& thread, const FileDescription& file, std::string_view bytes) override;
    long handle_ioctl(Thread& thread, unsigned request, GuestAddress argument) override;
    void on_last_close() override;

    bool is_master() const { return is_master_; }
    void update_readiness();

private:
    SyscallResult read_master(Thread& thread, const FileDescription& file, GuestAddress to, size_t size);
    SyscallResult read_slave(Thread& thread, const FileDescription& file, GuestAddress to, size_t size);

    Terminal& terminal_;
    bool is_master_;
    bool may_read_;
};

}  // namespace reprise
