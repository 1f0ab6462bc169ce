// The requests of ioctl_tty(2).
#include "detcore/dispatch/handler_helpers.hpp"
#include "detcore/task/process_groups.hpp"
#include "detcore/terminal/terminals.hpp"

namespace reprise {
namespace {

// The kernel's struct termios2. Its header cannot be included beside the C library's.
struct Termios2 {
    TerminalModes modes;
    speed_t input_speed;
    speed_t output_speed;
};
constexpr unsigned tcgets2 = _IOR('T', 0x2a, Termios2);
constexpr unsigned tcsets2 = _IOW('T', 0x2b, Termios2);
constexpr unsigned tcsetsw2 = _IOW('T', 0x2c, Termios2);
constexpr unsigned tcsetsf2 = _IOW('T', 0x2d, Termios2);

speed_t get_baud_rate(const TerminalModes& modes) {
    constexpr std::array<speed_t, 32> speeds = {
        0,      50,     75,      110,     134,     150,     200,     300,     600,     1200,   1800,
        2400,   4800,   9600,    19200,   38400,   38400,   57600,   115200,  230400,  460800, 500000,
        576000, 921600, 1000000, 1152000, 1500000, 2000000, 2500000, 3000000, 3500000, 4000000};
    return speeds[(modes.control & B38400) + ((modes.control & CBAUDEX) != 0 ? 16 : 0)];
}

// The kernel's struct termio.
struct Termio {
    std::array<uint16_t, 4> flags;
    cc_t discipline;
    std::array<cc_t, 8> keys;
    cc_t padding;
};

constexpr std::array mode_flags = {&TerminalModes::input, &TerminalModes::output, &TerminalModes::control,
                                   &TerminalModes::local};

Termio to_termio(const TerminalModes& modes) {
    Termio old{.discipline = modes.discipline};
    for (size_t i = 0; i < mode_flags.size(); i++) old.flags[i] = static_cast<uint16_t>(modes.*mode_flags[i]);
    std::copy_n(modes.control_chars.begin(), old.keys.size(), old.keys.begin());
    return old;
}

TerminalModes merge_termio(TerminalModes modes, const Termio& old) {
    for (size_t i = 0; i < mode_flags.size(); i++)
        modes.*mode_flags[i] = (modes.*mode_flags[i] & ~0xffffU) | old.flags[i];
    std::ranges::copy(old.keys, modes.control_chars.begin());
    return modes;
}

// One call of ioctl.
struct TerminalRequest {
    Thread& thread;
    Terminal& terminal;
    bool on_master;
    GuestAddress argument;

    template <typename T>
    T read_argument() const {
        const T given = thread.read(RemotePtr<T>{argument});
        add_to_digest(thread.shared, &given, sizeof given);
        return given;
    }

    template <typename T>
    long write_result(const T& result) const {
        return syscalls::copy_out(thread, RemotePtr<T>{argument}, result);
    }

    int get_int_argument() const { return static_cast<int>(value(argument)); }
    bool is_controlling_terminal() const { return terminal.controls(thread.process); }

    long set_modes(TerminalModes modes, bool discards_input) const {
        modes.control = (modes.control & ~tcflag_t{CSIZE | PARENB}) | CS8 | CREAD;
        if (discards_input) terminal.discipline.discard_input();
        terminal.discipline.set_modes(modes);
        return 0;
    }

    long resize() const {
        const auto size = read_argument<winsize>();
        if (std::memcmp(&size, &terminal.size, sizeof size) != 0)
            terminal.owner->signals.send_to_group(terminal.foreground, SIGWINCH);
        terminal.size = size;
        return 0;
    }

    // Written output is delivered immediately, so only the input of this side can be flushed.
    long flush() const {
        if (get_int_argument() < TCIFLUSH || get_int_argument() > TCIOFLUSH) return -EINVAL;
        if (get_int_argument() == TCOFLUSH) return 0;
        if (on_master) {
            terminal.discipline.consume_output(std::string::npos);
        } else {
            terminal.discipline.discard_input();
        }
        return 0;
    }

    long set_flow() const {
        LineDiscipline& discipline = terminal.discipline;
        if (get_int_argument() < TCOOFF || get_int_argument() > TCION) return -EINVAL;
        if (on_master) return 0;
        if (get_int_argument() == TCOOFF || get_int_argument() == TCOON) {
            discipline.stop_output(get_int_argument() == TCOOFF);
        } else if (discipline.can_accept_output()) {
            discipline.output_char(static_cast<char>(
                discipline.get_modes().control_chars[get_int_argument() == TCIOFF ? VSTOP : VSTART]));
        }
        return 0;
    }

    long set_controlling_terminal() const {
        const Process& process = thread.process;
        if (process.session == process.id && is_controlling_terminal()) return 0;
        const bool may_steal = get_int_argument() == 1 && terminal.owner->is_root;
        if (process.session != process.id || terminal.owner->find_controlling_terminal(process) != nullptr ||
            (terminal.session != GuestId::none && !may_steal))
            return -EPERM;
        terminal.attach_to_session(process);
        return 0;
    }

    long release_controlling_terminal() const {
        if (!is_controlling_terminal()) return -ENOTTY;
        if (thread.process.session == thread.process.id) terminal.detach_from_session(true);
        return 0;
    }

    long set_foreground() const {
        const auto group = read_argument<GuestId>();
        if (value(group) < 0) return -EINVAL;
        if (!is_controlling_terminal()) return -ENOTTY;
        const Process* member = find_group_member(terminal.owner->tasks, group);
        if (member == nullptr) member = terminal.owner->tasks.find_process(group);
        if (member == nullptr) return -ESRCH;
        if (member->session != terminal.session) return -EPERM;
        terminal.foreground = group;
        return 0;
    }

    long handle_master_request(unsigned request) const {
        switch (request) {
            case TIOCGPTN: return write_result(terminal.number);
            case TIOCSPTLCK: terminal.is_locked = read_argument<int>() != 0; return 0;
            case TIOCGPTLCK: return write_result<int>(terminal.is_locked);
            case TIOCPKT: terminal.sends_packets = read_argument<int>() != 0; return 0;
            case TIOCGPKT: return write_result<int>(terminal.sends_packets);
            case TIOCGPTPEER:
                return terminal.owner->open(thread, make_slave_device(terminal.number),
                                            static_cast<unsigned>(get_int_argument()));
            case TIOCSIG:
                if (get_int_argument() != SIGINT && get_int_argument() != SIGQUIT &&
                    get_int_argument() != SIGTSTP)
                    return -EINVAL;
                terminal.owner->signals.send_to_group(terminal.foreground, get_int_argument());
                return 0;
            default: return -ENOTTY;
        }
    }

    long handle_request(unsigned request) const {
        const LineDiscipline& discipline = terminal.discipline;
        const TerminalModes& modes = discipline.get_modes();
        switch (request) {
            case TCGETS: return write_result(modes);
            case tcgets2: return write_result(Termios2{modes, get_baud_rate(modes), get_baud_rate(modes)});
            case TCSETS:
            case TCSETSW:
            case tcsets2:
            case tcsetsw2: return set_modes(read_argument<TerminalModes>(), false);
            case TCSETSF:
            case tcsetsf2: return set_modes(read_argument<TerminalModes>(), true);
            case TCGETA: return write_result(to_termio(modes));
            case TCSETA:
            case TCSETAW:
            case TCSETAF: return set_modes(merge_termio(modes, read_argument<Termio>()), request == TCSETAF);
            case TIOCGLCKTRMIOS: return write_result(TerminalModes{0, 0, 0, 0, 0, {}});
            case TIOCSLCKTRMIOS: return -EPERM;
            case TIOCGWINSZ: return write_result(terminal.size);
            case TIOCSWINSZ: return resize();
            case TCFLSH: return flush();
            case TCXONC: return set_flow();
            case TCSBRK:
            case TCSBRKP:
            case TIOCSBRK:
            case TIOCCBRK: return 0;
            case FIONREAD:
                return write_result(
                    static_cast<int>(on_master ? discipline.peek_output().size() : discipline.input_size()));
            case TIOCOUTQ:
            case TIOCGETD: return write_result(0);
            case TIOCSETD: return read_argument<int>() == N_TTY ? 0 : -EINVAL;
            case TIOCSTI: return -EIO;
            case TIOCEXCL:
            case TIOCNXCL: terminal.is_exclusive = request == TIOCEXCL; return 0;
            case TIOCGEXCL: return write_result<int>(terminal.is_exclusive);
            case TIOCSCTTY: return set_controlling_terminal();
            case TIOCNOTTY: return release_controlling_terminal();
            case TIOCSPGRP: return set_foreground();
            case TIOCGPGRP:
                return on_master || is_controlling_terminal() ? write_result(terminal.foreground) : -ENOTTY;
            case TIOCGSID:
                return (on_master && terminal.session != GuestId::none) || is_controlling_terminal()
                           ? write_result(terminal.session)
                           : -ENOTTY;
            default: return on_master ? handle_master_request(request) : -ENOTTY;
        }
    }
};

bool requires_foreground(unsigned request) {
    constexpr unsigned requests[] = {TCSETS,   TCSETSW, TCSETSF, tcsets2,  tcsetsw2,
                                     tcsetsf2, TCSETA,  TCSETAW, TCSETAF,  TCFLSH,
                                     TCXONC,   TCSBRK,  TCSBRKP, TIOCSETD, TIOCSPGRP};
    return std::ranges::find(requests, request) != std::end(requests);
}

}  // namespace

long TerminalFile::handle_ioctl(Thread& thread, unsigned request, GuestAddress argument) {
    long result = terminal_.has_master ? 0 : -EIO;
    if (result == 0 && !is_master_ && requires_foreground(request))
        result = terminal_.check_foreground(thread, SIGTTOU);
    if (result != 0) return result == -EIO && request == TIOCSPGRP ? -ENOTTY : result;
    result = TerminalRequest{thread, terminal_, is_master_, argument}.handle_request(request);
    terminal_.update_readiness();
    return result;
}

}  // namespace reprise
