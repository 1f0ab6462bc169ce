#include "detcore/terminal/terminals.hpp"

#include <sys/stat.h>

#include "detcore/abi/signal_state.hpp"
#include "detcore/task/process_groups.hpp"

namespace reprise {
namespace {

constexpr size_t max_terminals = 4096;

long open_terminal_file(OpenFiles& open_files, Thread& thread, Terminal& terminal, bool is_master,
                        std::string_view path, unsigned flags) {
    auto end = std::make_unique<TerminalFile>(terminal, is_master, flags);
    TerminalFile* file = end.get();
    const long fd = EmulatedFile::open(open_files, thread, std::move(end), flags & (O_CLOEXEC | O_NONBLOCK),
                                       {.path = path, .writable = (flags & O_ACCMODE) != O_RDONLY});
    if (fd < 0) return fd;
    terminal.open_files.push_back(file);
    terminal.is_slave_closed = false;
    terminal.update_readiness();
    return fd;
}

}  // namespace

void Terminal::attach_to_session(const Process& leader) {
    session = leader.session;
    foreground = leader.group;
}

void Terminal::detach_from_session(bool send_sigcont) {
    owner->signals.send_to_group(foreground, SIGHUP);
    if (send_sigcont) owner->signals.send_to_group(foreground, SIGCONT);
    session = foreground = GuestId::none;
}

long Terminal::check_foreground(Thread& thread, int signal) {
    Process& process = thread.process;
    if (!controls(process) || process.group == foreground) return 0;
    if ((thread.state.mask & to_signal_set(signal)) != 0 ||
        get_disposition(process.state, signal) == Disposition::ignore)
        return signal == SIGTTIN ? -EIO : 0;
    if (is_orphaned(owner->tasks, process.group)) return -EIO;
    owner->signals.send_to_group(process.group, signal);
    return restartable;
}

void Terminal::update_readiness() {
    for (TerminalFile* end : open_files) end->update_readiness();
}

long Terminals::open(Thread& thread, TerminalDevice device, unsigned flags) {
    const Process& process = thread.process;
    if (device == master_device) return open_master(thread, flags);
    Terminal* controlling_terminal = find_controlling_terminal(process);
    if (device == controlling_device)
        return controlling_terminal != nullptr ? open_slave(thread, *controlling_terminal, "/dev/tty", flags)
                                               : -ENXIO;
    if (device.minor >= terminals_.size()) return -ENOENT;

    Terminal& terminal = terminals_[device.minor];
    const long fd = open_slave(thread, terminal, fmt::format("/dev/pts/{}", terminal.number), flags);
    if (fd >= 0 && (flags & O_NOCTTY) == 0 && (flags & O_ACCMODE) != O_WRONLY &&
        process.session == process.id && controlling_terminal == nullptr && terminal.session == GuestId::none)
        terminal.attach_to_session(process);
    return fd;
}

long Terminals::open_master(Thread& thread, unsigned flags) {
    auto unused = std::ranges::find_if(terminals_, [](const Terminal& each) {
        return each.open_files.empty() && each.session == GuestId::none;
    });
    if (unused == terminals_.end() && terminals_.size() == max_terminals) return -ENOSPC;
    if (unused == terminals_.end()) unused = terminals_.emplace(unused);
    Terminal& terminal = *unused = {this, static_cast<int>(unused - terminals_.begin())};
    const long fd = open_terminal_file(open_files_, thread, terminal, true, "/dev/ptmx", flags);
    terminal.has_master = fd >= 0;
    return fd;
}

long Terminals::open_slave(Thread& thread, Terminal& terminal, std::string_view path, unsigned flags) {
    if (terminal.is_locked || !terminal.has_master) return -EIO;
    if (terminal.is_exclusive && !is_root) return -EBUSY;
    return open_terminal_file(open_files_, thread, terminal, false, path, flags);
}

std::vector<int> Terminals::list_numbers() const {
    std::vector<int> numbers;
    for (const Terminal& terminal : terminals_)
        if (terminal.has_master) numbers.push_back(terminal.number);
    return numbers;
}

bool Terminals::has_terminal(int number) const {
    return number >= 0 && number < std::ssize(terminals_) &&
           terminals_[static_cast<size_t>(number)].has_master;
}

mode_t Terminals::get_slave_mode(size_t number) const {
    return number < terminals_.size() ? terminals_[number].slave_mode : default_slave_mode;
}

void Terminals::set_slave_mode(size_t number, mode_t mode) {
    if (number < terminals_.size()) terminals_[number].slave_mode = mode & ALLPERMS;
}

Terminal* Terminals::find_controlling_terminal(const Process& process) {
    const auto found =
        std::ranges::find_if(terminals_, [&](const Terminal& each) { return each.controls(process); });
    return found != terminals_.end() ? &*found : nullptr;
}

void Terminals::on_process_exit(const Process& process) {
    if (process.session != process.id) return;
    for (Terminal& terminal : terminals_)
        if (terminal.session == process.id) terminal.detach_from_session(!terminal.has_master);
}

}  // namespace reprise
