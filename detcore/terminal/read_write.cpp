// Reading, writing and closing a terminal.
#include "detcore/abi/event_commit.hpp"
#include "detcore/process/signals.hpp"
#include "detcore/task/process_groups.hpp"
#include "detcore/terminal/terminals.hpp"

namespace reprise {
namespace {

size_t copy_to_reader(Thread& thread, GuestAddress to, std::string_view bytes) {
    thread.process.memory.write(to, std::as_bytes(std::span(bytes)));
    add_to_digest(thread.shared, bytes.data(), bytes.size());
    return bytes.size();
}

// The deadline of a read without ICANON, from VMIN and VTIME. With both set, each new byte restarts the
// timer.
VirtualTime get_read_deadline(Thread& thread, const LineDiscipline& discipline) {
    SharedState& shared = thread.shared;
    const int64_t timeout = discipline.get_modes().control_chars[VTIME] * 100 * millisecond;
    if (discipline.get_modes().control_chars[VMIN] == 0) return compute_deadline(shared, timeout);
    const size_t typed = discipline.input_size();
    if (timeout == 0 || typed == 0) return VirtualTime::never;
    WaitState& wait = thread.state.wait;
    return std::exchange(wait.transferred_count, typed) != typed ? shared.now + timeout : wait.deadline;
}

}  // namespace

SyscallResult TerminalFile::read(Thread& thread, const FileDescription& file, GuestAddress to, size_t size) {
    if (!may_read_) return -EBADF;
    if (!terminal_.has_master || size == 0) return 0;
    return is_master_ ? read_master(thread, file, to, size) : read_slave(thread, file, to, size);
}

SyscallResult TerminalFile::read_master(Thread& thread, const FileDescription& file, GuestAddress to,
                                        size_t size) {
    const std::string_view output = terminal_.discipline.peek_output();
    if (output.empty()) return terminal_.is_slave_closed ? -EIO : wait_until_readable(thread, file);
    constexpr char data_follows = TIOCPKT_DATA;
    const size_t header = terminal_.sends_packets ? copy_to_reader(thread, to, {&data_follows, 1}) : 0;
    const size_t byte_count = copy_to_reader(thread, to + header, output.substr(0, size - header));
    terminal_.discipline.consume_output(byte_count);
    terminal_.update_readiness();
    return static_cast<long>(header + byte_count);
}

SyscallResult TerminalFile::read_slave(Thread& thread, const FileDescription& file, GuestAddress to,
                                       size_t size) {
    LineDiscipline& discipline = terminal_.discipline;
    if (const long error = terminal_.check_foreground(thread, SIGTTIN)) return error;
    if (discipline.is_canonical()) {
        if (!discipline.has_line()) return wait_until_readable(thread, file);
    } else if (discipline.input_size() <
               std::clamp<size_t>(discipline.get_modes().control_chars[VMIN], 1, size)) {
        const VirtualTime deadline = get_read_deadline(thread, discipline);
        if (thread.shared.now < deadline) {
            const SyscallResult outcome =
                file.nonblocking
                    ? -EAGAIN
                    : block_thread(thread, WaitReason::descriptor, restartable, file.channels, deadline);
            if (outcome.kind == SyscallResult::Kind::waiting || !discipline.has_line()) return outcome;
        }
    }
    const size_t byte_count = copy_to_reader(thread, to, discipline.peek_input().substr(0, size));
    discipline.consume_input(byte_count);
    terminal_.update_readiness();
    return static_cast<long>(byte_count);
}

long TerminalFile::write(Thread& thread, const FileDescription& file, std::string_view bytes) {
    LineDiscipline& discipline = terminal_.discipline;
    if (!file.writable) return -EBADF;
    if (!terminal_.has_master) return -EIO;
    if (!is_master_ && (discipline.get_modes().local & TOSTOP) != 0)
        if (const long error = terminal_.check_foreground(thread, SIGTTOU)) return error;

    long byte_count = 0;
    for (const char byte : bytes) {
        if (!(is_master_ ? discipline.can_accept_input() : discipline.can_accept_output())) break;
        byte_count++;
        if (!is_master_) {
            discipline.output_char(byte);
        } else if (const int signal = discipline.receive_char(byte)) {
            terminal_.owner->signals.send_to_group(terminal_.foreground, signal);
        }
    }
    if (byte_count == 0) return bytes.empty() ? 0 : -EAGAIN;
    terminal_.update_readiness();
    return byte_count;
}

void TerminalFile::on_last_close() {
    std::erase(terminal_.open_files, this);
    if (is_master_) {
        terminal_.has_master = false;
        // The foreground group is signalled when the session leader exits.
        if (Process* leader = terminal_.owner->tasks.find_process(terminal_.session))
            for (const int signal : {SIGHUP, SIGCONT})
                terminal_.owner->signals.send(*leader, make_siginfo(signal, SI_KERNEL));
    }
    terminal_.is_slave_closed = std::ranges::all_of(terminal_.open_files, &TerminalFile::is_master);
    terminal_.update_readiness();
}

void TerminalFile::update_readiness() {
    const LineDiscipline& discipline = terminal_.discipline;
    const auto& keys = discipline.get_modes().control_chars;
    const size_t min_bytes = discipline.is_canonical() || keys[VTIME] != 0 ? 0 : keys[VMIN];
    if (is_master_) {
        set_readiness(
            {!discipline.peek_output().empty(), discipline.can_accept_input(), terminal_.is_slave_closed});
    } else {
        set_readiness({discipline.has_line() && discipline.input_size() >= min_bytes,
                       discipline.can_accept_output() || !terminal_.has_master, !terminal_.has_master});
    }
}

}  // namespace reprise
