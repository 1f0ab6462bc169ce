// Text that a guest or a user supplied, made safe to show.
#pragma once

#include <span>
#include <string>
#include <string_view>

namespace reprise {

// The length of the well-formed UTF-8 character that `bytes` starts with, or 0 if there is none.
size_t get_utf8_length(std::string_view bytes);

// Some editors put one at the start of a UTF-8 file.
std::string_view strip_byte_order_mark(std::string_view text);

// One line that no terminal acts on. Control characters, those that reorder text or break lines, and bytes
// that are not UTF-8 become \n, \r, \t or \xHH. Backslashes stay, so escaping twice changes nothing.
std::string escape_line(std::string_view bytes);

// The same for each line of a text, keeping its newlines.
std::string escape_lines(std::string_view bytes);

// One line that a shell reads back as these words. What escape_line would change is quoted as $'...'.
std::string shell_quote(std::string_view word);
std::string shell_join(std::span<const std::string> words);

// The same for any POSIX shell, which may lack $'...': where that would be needed, printf builds the command.
std::string posix_shell_join(std::span<const std::string> words);

}  // namespace reprise
