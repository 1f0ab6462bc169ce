// Small pieces of text that several reports share. None is escaped.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "detcore/api/run_options.hpp"

namespace reprise {

// Truncates `text` to `max_size` bytes at a UTF-8 boundary, and appends `...` if it was longer.
std::string truncate_text(std::string_view text, size_t max_size);

// Each with its newline.
std::vector<std::string_view> split_keeping_newlines(std::string_view text);

// Such as `171 bytes, second_size 183`.
std::string format_size_change(uint64_t first_size, uint64_t second_size);

// Such as `412 [3] read(4, ...) = 6`.
std::string format_event(uint64_t index, GuestId thread, std::string_view text);

// Such as `exit 3` or `signal 11 (Segmentation fault)`.
std::string format_status(int wait_status);

// The same, or such as `timed out`.
std::string format_exit_reason(ExitReason ending, int status);

}  // namespace reprise
