// The N_TTY line discipline: see termios(3).
#pragma once

#include <termios.h>
#include <cstdint>

#include <array>
#include <deque>
#include <string>
#include <string_view>

namespace reprise {

// The kernel's struct termios, with the values of a new pseudo-terminal.
struct TerminalModes {
    tcflag_t input = ICRNL | IXON;
    tcflag_t output = OPOST | ONLCR;
    tcflag_t control = B38400 | CS8 | CREAD;
    tcflag_t local = ISIG | ICANON | ECHO | ECHOE | ECHOK | ECHOCTL | ECHOKE | IEXTEN;
    cc_t discipline = 0;
    std::array<cc_t, 19> control_chars = {003, 034, 0177, 025, 004, 0,   1,   0,
                                          021, 023, 032,  0,   022, 017, 027, 026};
};

class LineDiscipline {
public:
    const TerminalModes& get_modes() const { return modes_; }
    void set_modes(const TerminalModes& modes);
    bool is_canonical() const { return has_local_mode(ICANON); }

    // Input from the master. Returns the signal that `key` generates, or 0.
    int receive_char(char key);
    bool can_accept_input() const { return unread_ + lines_.size() < capacity; }

    // The slave's side. An empty line means EOF.
    bool has_line() const { return !lines_.empty(); }
    size_t input_size() const { return unread_; }
    std::string_view peek_input() const;
    void consume_input(size_t size);
    void discard_input();
    void output_char(char byte);
    bool can_accept_output() const { return !is_stopped_ && output_.size() < capacity; }
    void stop_output(bool stops) { is_stopped_ = stops; }

    // Output for the master to read.
    std::string_view peek_output() const { return output_; }
    void consume_output(size_t size) { output_.erase(0, size); }

private:
    // Linux holds less, by an amount that depends on timing.
    static constexpr size_t capacity = 32 << 10;
    static constexpr size_t max_line_size = 4095;

    enum class Erasure : uint8_t { character, word, line };

    bool has_local_mode(tcflag_t local) const { return (modes_.local & local) == local; }
    bool has_input_mode(tcflag_t mode) const { return (modes_.input & mode) != 0; }
    bool has_output_mode(tcflag_t mode) const { return (modes_.output & mode) != 0; }
    bool is_control_char(char key, size_t index) const;
    bool continues_character(char byte) const;

    int get_signal_for_char(char key) const;
    void receive_canonical_char(char key);
    void insert(char key);
    void end_line();
    void erase(Erasure extent, char key);
    void echo(char key);
    void echo_text(std::string_view text);
    size_t get_end_column() const;

    TerminalModes modes_;
    std::deque<std::string> lines_;  // ready to be read; without ICANON, one at most
    std::string line_;               // being edited
    size_t unread_ = 0;
    std::string output_;
    size_t column_ = 0;
    size_t line_column_ = 0;  // where the echo of line_ began
    bool literal_next_ = false;
    bool is_stopped_ = false;
};

}  // namespace reprise
