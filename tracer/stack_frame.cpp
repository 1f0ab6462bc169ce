#include "tracer/stack_frame.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>
#include <span>

#include "base/text.hpp"

namespace reprise {
namespace {

bool starts_with_any(std::string_view text, std::initializer_list<std::string_view> prefixes) {
    return std::ranges::any_of(prefixes, [&](std::string_view prefix) { return text.starts_with(prefix); });
}

bool contains_any(std::string_view text, std::initializer_list<std::string_view> parts) {
    return std::ranges::any_of(parts, [&](std::string_view part) { return text.contains(part); });
}

bool is_script_frame(const StackFrame& frame) { return frame.language != Language::native; }

bool is_system_frame(const StackFrame& frame) {
    return frame.module.ends_with("/libc.so.6") || frame.module.contains("/ld-linux-x86-64.so") ||
           frame.module == "[vdso]";
}

bool is_package_path(std::string_view path) {
    return contains_any(path, {"/lib/python3", "/lib64/python3", "/site-packages/", "/dist-packages/",
                               "/node_modules/", "/pkg/mod/", "/.cargo/registry/"});
}

// The directory of Go's standard library, which the runtime's own frames show. Empty for another language.
std::string_view find_go_root(const Stack& stack) {
    for (const StackFrame& frame : stack)
        if (const size_t index = frame.file.rfind("/runtime/");
            frame.function.starts_with("runtime.") && index != std::string::npos)
            return std::string_view(frame.file).substr(0, index + 1);
    return {};
}

// Whether `frame` of `stack` belongs to a runtime, a standard library or an installed package.
bool is_library_frame(const StackFrame& frame, const Stack& stack) {
    switch (frame.language) {
        case Language::python: return frame.file.starts_with("<frozen ") || is_package_path(frame.file);
        case Language::javascript: return frame.file.starts_with("node:") || is_package_path(frame.file);
        case Language::java:
            return starts_with_any(
                frame.function, {"java.", "javax.", "jdk.", "sun.", "com.sun.", "kotlin.", "scala.", "junit.",
                                 "org.junit.", "org.testng.", "org.gradle.", "org.apache.maven."});
        case Language::native: break;
    }
    if (has_script_frame(stack) && (frame.is_runtime || frame.file.empty() || is_package_path(frame.module)))
        return true;
    if (const std::string_view root = find_go_root(stack); !root.empty() && frame.file.starts_with(root))
        return true;
    return is_system_frame(frame) || frame.module.contains("/libstdc++.so") ||
           frame.file.contains("/include/c++/") ||
           starts_with_any(frame.file, {"/rustc/", "library/std/src/", "library/core/src/",
                                        "library/alloc/src/", "library/test/src/"}) ||
           is_package_path(frame.file) ||
           starts_with_any(frame.function, {"_rt0_", "runtime.", "runtime/", "syscall.", "internal/", "sync.",
                                            "os.", "time."});
}

// Removes the C library's frames below `main` or a thread's start routine.
void remove_startup_frames(Stack& stack) {
    const auto start = std::ranges::find_if(stack, [](const StackFrame& frame) {
        return !is_script_frame(frame) && (frame.function == "main" || frame.function == "start_thread" ||
                                           frame.function.starts_with("__libc_start"));
    });
    const bool is_shown = start != stack.end() && (start == stack.begin() || start->function == "main");
    stack.erase(is_shown ? start + 1 : start, stack.end());
}

// "f (a.c:1) < g (a.c:9) < ...", without immediate repetitions.
std::string join_frames(std::ranges::input_range auto&& frames, size_t max_frames) {
    std::vector<std::string> texts;
    for (const StackFrame& frame : frames) {
        std::string text = escape_line(format_frame(frame, false));
        if (!texts.empty() && text == texts.back()) continue;
        texts.push_back(texts.size() == max_frames ? "..." : std::move(text));
        if (texts.size() > max_frames) break;
    }
    return fmt::format("{}", fmt::join(texts, " < "));
}

// Names the innermost native function outside the runtime, where a crash would be, and the script functions.
std::string format_folded_frames(std::span<const StackFrame> frames, size_t first_depth, bool has_names) {
    constexpr size_t max_named_frames = 4;
    const auto innermost = std::ranges::find_if_not(frames, is_system_frame);
    const auto is_named = [&](const StackFrame& frame) {
        return has_names &&
               (is_script_frame(frame) || (&frame == std::to_address(innermost) && !frame.is_runtime));
    };
    const std::string names = join_frames(frames | std::views::filter(is_named), max_named_frames);
    return fmt::format("#{}-{} [library frames{}{}]", first_depth, first_depth + frames.size() - 1,
                       names.empty() ? "" : ": ", names);
}

}  // namespace

bool has_script_frame(const Stack& stack) { return std::ranges::any_of(stack, is_script_frame); }

std::string_view get_language_name(Language language) {
    switch (language) {
        case Language::native: return "native";
        case Language::python: return "python";
        case Language::javascript: return "javascript";
        case Language::java: return "java";
    }
    return "unknown";
}

std::string format_frame(const StackFrame& frame, bool whole_path) {
    std::string_view location = frame.file.empty() ? frame.module : frame.file;
    if (!whole_path && !location.starts_with("node:")) location.remove_prefix(location.rfind('/') + 1);
    const std::string_view function = frame.function.empty() ? std::string_view("?") : frame.function;
    if (location.empty()) return std::string(function);
    if (frame.file.empty() || frame.line == 0) return fmt::format("{} ({})", function, location);
    return fmt::format("{} ({}:{})", function, location, frame.line);
}

const StackFrame* find_user_frame(const Stack& stack) {
    const auto found = std::ranges::find_if_not(
        stack, [&](const StackFrame& frame) { return is_library_frame(frame, stack); });
    return found != stack.end() ? &*found : nullptr;
}

std::string format_stack_line(Stack stack) {
    constexpr size_t max_frames = 6;
    remove_startup_frames(stack);
    if (stack.empty()) return {};
    const auto is_user_frame = [&](const StackFrame& frame) { return !is_library_frame(frame, stack); };
    const auto first_user_frame = std::ranges::find_if(stack, is_user_frame);
    if (first_user_frame == stack.end()) {
        if (has_script_frame(stack)) std::erase_if(stack, std::not_fn(is_script_frame));
        return "at " + join_frames(stack, max_frames);
    }

    // In a stripped program, only the library function that it calls has a name.
    if (first_user_frame != stack.begin() && first_user_frame->function.empty())
        return "at " + join_frames(std::span(first_user_frame - 1, stack.end()), max_frames);

    std::string line = "at " + join_frames(stack | std::views::filter(is_user_frame), max_frames);
    const auto callee = std::find_if(stack.begin(), first_user_frame, is_script_frame);
    if (callee != first_user_frame) line += ", inside " + escape_line(format_frame(*callee, false));
    return line;
}

std::vector<std::string> format_stack_lines(const Stack& stack) {
    const bool has_script = has_script_frame(stack);
    const auto is_library = [&](const StackFrame& frame) { return is_library_frame(frame, stack); };
    const bool has_user_frame = !std::ranges::all_of(stack, is_library);
    const auto is_folded = [&](const StackFrame& frame) {
        return has_script && is_library(frame) && (has_user_frame || !is_script_frame(frame));
    };
    std::vector<std::string> lines;
    size_t depth = 0;
    for (const auto frames :
         stack | std::views::chunk_by([&](const StackFrame& inner, const StackFrame& outer) {
             return is_folded(inner) && is_folded(outer);
         })) {
        const bool is_outermost = frames.end() == stack.end();
        lines.push_back(frames.size() == 1 ? fmt::format("#{} {}", depth, format_frame(frames.front(), true))
                                           : format_folded_frames(frames, depth, !is_outermost));
        depth += frames.size();
    }
    return lines;
}

}  // namespace reprise
