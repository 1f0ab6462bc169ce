#include "detcore/terminal/line_discipline.hpp"

#include <csignal>
#include <utility>

namespace reprise {
namespace {

constexpr size_t tab_width = 8;

bool is_control_byte(char byte) { return (byte >= 0 && byte < ' ') || byte == '\x7f'; }
bool is_lower_case(char byte) { return byte >= 'a' && byte <= 'z'; }
bool is_upper_case(char byte) { return byte >= 'A' && byte <= 'Z'; }
char toggle_case(char letter) { return static_cast<char>(letter ^ ('a' - 'A')); }

// Linux takes every byte for Latin-1.
bool is_word_byte(char byte) {
    const bool is_accented = byte >= '\xc0' && byte < 0 && byte != '\xd7' && byte != '\xf7';
    return is_accented || byte == '_' || is_lower_case(byte) || is_upper_case(byte) ||
           (byte >= '0' && byte <= '9');
}

}  // namespace

bool LineDiscipline::is_control_char(char key, size_t index) const {
    return modes_.control_chars[index] != 0 && modes_.control_chars[index] == static_cast<cc_t>(key);
}

bool LineDiscipline::continues_character(char byte) const {
    return has_input_mode(IUTF8) && (byte & 0xc0) == 0x80;
}

void LineDiscipline::set_modes(const TerminalModes& modes) {
    if (has_input_mode(IXON) && (modes.input & IXON) == 0) is_stopped_ = false;
    const bool was_canonical = is_canonical();
    modes_ = modes;
    if (was_canonical == is_canonical()) return;

    // In either direction, all pending input becomes readable at once.
    std::string typed;
    for (const std::string& line : lines_) typed += line;
    typed += line_;
    discard_input();
    line_ = std::move(typed);
    if (!line_.empty()) end_line();
}

int LineDiscipline::get_signal_for_char(char key) const {
    if (!has_local_mode(ISIG)) return 0;
    return is_control_char(key, VINTR)   ? SIGINT
           : is_control_char(key, VQUIT) ? SIGQUIT
           : is_control_char(key, VSUSP) ? SIGTSTP
                                         : 0;
}

int LineDiscipline::receive_char(char key) {
    if (has_input_mode(ISTRIP)) key = static_cast<char>(key & 0x7f);
    if (has_input_mode(IUCLC) && has_local_mode(IEXTEN) && is_upper_case(key)) key = toggle_case(key);
    if (std::exchange(literal_next_, false)) return insert(key), 0;

    const int signal = get_signal_for_char(key);
    if (has_input_mode(IXON)) {
        if (is_control_char(key, VSTART) || is_control_char(key, VSTOP))
            return stop_output(!is_control_char(key, VSTART)), 0;
        if (signal != 0 || has_input_mode(IXANY)) is_stopped_ = false;
    }
    if (signal != 0) {
        if (!has_local_mode(NOFLSH)) discard_input();
        echo(key);
        return signal;
    }

    const bool is_return = key == '\r';
    if (is_return && has_input_mode(IGNCR)) return 0;
    if (is_return ? has_input_mode(ICRNL) : key == '\n' && has_input_mode(INLCR))
        key = is_return ? '\n' : '\r';
    if (is_canonical()) return receive_canonical_char(key), 0;

    if (!is_return || key != '\n') {
        echo(key);
    } else if (has_local_mode(ECHO)) {
        echo_text("\n");
    }
    if (lines_.empty()) lines_.emplace_back();
    lines_.back() += key;
    unread_++;
    return 0;
}

void LineDiscipline::receive_canonical_char(char key) {
    if (is_control_char(key, VERASE)) return erase(Erasure::character, key);
    if (is_control_char(key, VKILL)) return erase(Erasure::line, key);
    if (is_control_char(key, VWERASE) && has_local_mode(IEXTEN)) return erase(Erasure::word, key);
    if (is_control_char(key, VLNEXT) && has_local_mode(IEXTEN)) {
        literal_next_ = true;
        if (has_local_mode(ECHO | ECHOCTL)) echo_text("^\b");
    } else if (is_control_char(key, VREPRINT) && has_local_mode(ECHO | IEXTEN)) {
        echo(key);
        echo_text("\n");
        for (const char typed : line_) echo(typed);
    } else if (key == '\n') {
        if (has_local_mode(ECHO) || has_local_mode(ECHONL)) echo_text("\n");
        line_ += key;
        end_line();
    } else if (is_control_char(key, VEOF)) {
        end_line();
    } else {
        insert(key);
        if (is_control_char(key, VEOL) || (is_control_char(key, VEOL2) && has_local_mode(IEXTEN))) end_line();
    }
}

void LineDiscipline::insert(char key) {
    if (line_.empty()) line_column_ = column_;
    echo(key);
    if (line_.size() < max_line_size) line_ += key;
}

void LineDiscipline::end_line() {
    unread_ += line_.size();
    lines_.push_back(std::exchange(line_, {}));
}

size_t LineDiscipline::get_end_column() const {
    size_t column = line_column_;
    for (const char byte : line_) {
        if (byte == '\t') {
            column += tab_width - column % tab_width;
        } else if (is_control_byte(byte)) {
            column += has_local_mode(ECHOCTL) ? 2U : 0U;
        } else if (!continues_character(byte)) {
            column++;
        }
    }
    return column;
}

void LineDiscipline::erase(Erasure extent, char key) {
    if (line_.empty()) return;
    if (extent == Erasure::line && !has_local_mode(ECHO | ECHOE | ECHOK | ECHOKE)) {
        line_.clear();
        echo(key);
        if (has_local_mode(ECHO | ECHOK)) echo_text("\n");
        return;
    }
    for (bool is_in_word = false; !line_.empty();) {
        size_t start = line_.size() - 1;
        while (start > 0 && continues_character(line_[start])) start--;
        const char first = line_[start];
        if (continues_character(first)) return;
        if (extent == Erasure::word && std::exchange(is_in_word, is_word_byte(first)) && !is_in_word) return;

        const size_t end_column = get_end_column();
        line_.resize(start);
        if (extent == Erasure::character && !has_local_mode(ECHOE)) return echo(key);
        for (size_t column = get_end_column(); column < end_column && has_local_mode(ECHO); column++)
            echo_text(first == '\t' ? "\b" : "\b \b");
        if (extent == Erasure::character) return;
    }
}

void LineDiscipline::echo(char key) {
    if (!has_local_mode(ECHO)) return;
    const bool uses_caret = has_local_mode(ECHOCTL) && is_control_byte(key) && key != '\t';
    echo_text(uses_caret ? std::string{'^', static_cast<char>(key ^ 0x40)} : std::string(1, key));
}

// Echoing never blocks, so it is dropped once the output buffer is full.
void LineDiscipline::echo_text(std::string_view text) {
    if (output_.size() >= 4 * capacity) return;
    for (const char byte : text) output_char(byte);
}

void LineDiscipline::output_char(char byte) {
    if (!has_output_mode(OPOST)) return output_.push_back(byte);
    switch (byte) {
        case '\n':
            if (has_output_mode(ONLCR)) output_ += '\r';
            if (has_output_mode(ONLCR | ONLRET)) column_ = 0;
            line_column_ = column_;
            break;
        case '\r':
            if (has_output_mode(ONOCR) && column_ == 0) return;
            if (has_output_mode(OCRNL)) byte = '\n';
            if (byte == '\r' || has_output_mode(ONLRET)) line_column_ = column_ = 0;
            break;
        case '\t': {
            const size_t width = tab_width - column_ % tab_width;
            column_ += width;
            if ((modes_.output & TABDLY) != XTABS) break;
            output_.append(width, ' ');
            return;
        }
        case '\b': column_ -= column_ > 0 ? 1 : 0; break;
        default:
            if (has_output_mode(OLCUC) && is_lower_case(byte)) byte = toggle_case(byte);
            if (!is_control_byte(byte) && !continues_character(byte)) column_++;
    }
    output_ += byte;
}

std::string_view LineDiscipline::peek_input() const {
    return has_line() ? lines_.front() : std::string_view();
}

void LineDiscipline::consume_input(size_t size) {
    if (!has_line()) return;
    unread_ -= size;
    if (lines_.front().erase(0, size).empty()) lines_.pop_front();
}

void LineDiscipline::discard_input() {
    lines_.clear();
    line_.clear();
    unread_ = 0;
    literal_next_ = false;
}

}  // namespace reprise
