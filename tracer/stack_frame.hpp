// One frame of a guest's stack, as far as its files and its language runtime describe it.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace reprise {

// The values are stored in logs.
enum class Language : uint8_t { native, python, javascript, java };

std::string_view get_language_name(Language language);

struct StackFrame {
    std::string function;  // demangled; empty if unknown
    std::string file;
    int line = 0;
    std::string module;
    Language language = Language::native;
    bool is_runtime = false;  // machine code of the interpreter or virtual machine itself
};

// Innermost frame first.
using Stack = std::vector<StackFrame>;

// "function (file:line)", or the module where there are no lines. Holds guest text.
std::string format_frame(const StackFrame& frame, bool whole_path);

bool has_script_frame(const Stack& stack);

// The innermost frame outside runtimes, standard libraries and installed packages, or null.
const StackFrame* find_user_frame(const Stack& stack);

// "at f (a.c:1) < main (a.c:9)": the user's frames, then the library function that they are in. Safe for a
// terminal.
std::string format_stack_line(Stack stack);

// A numbered line for each frame. In a script's stack, consecutive library frames share one. Holds guest
// text.
std::vector<std::string> format_stack_lines(const Stack& stack);

}  // namespace reprise
