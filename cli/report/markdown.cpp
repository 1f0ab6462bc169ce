// Renders a report as Markdown for a CI job summary. Untrusted text goes in code spans, so it is never parsed
// as markup.
#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "cli/report/report.hpp"

namespace reprise {
namespace {

constexpr size_t markdown_section_lines = 50;

// Longer than any run of backticks in the text, which therefore cannot close it.
std::string make_fence(std::string_view text, size_t min_length) {
    size_t run = 0;
    for (const char c : text) {
        run = c == '`' ? run + 1 : 0;
        min_length = std::max(min_length, run + 1);
    }
    return std::string(min_length, '`');
}

std::string format_code_span(std::string_view text) {
    const bool padded = text.empty() || text.starts_with('`') || text.ends_with('`');
    return fmt::format("{0}{1}{2}{1}{0}", make_fence(text, 1), padded ? " " : "", text);
}

std::string format_code_block(const std::string& lines) {
    return fmt::format("{0}text\n{1}{0}\n\n", make_fence(lines, 3), lines);
}

std::string render_markdown_text(const RichText& prose) {
    return render_rich_text(
        prose, [](std::string_view words) { return std::string(words); }, format_code_span);
}

}  // namespace

std::string render_markdown(const Report& report) {
    std::string text = fmt::format("## {}\n\n", report.verdict);
    text += format_code_block(shell_join(report.command) + "\n");
    text += render_markdown_text(report.headline) + "\n\n";
    for (const RichText& detail : report.details) text += render_markdown_text(detail) + "\n\n";
    if (!report.advice.empty()) text += "> " + render_markdown_text(report.advice) + "\n\n";

    if (!report.stack.empty()) {
        std::string frames;
        for (const std::string& line : format_stack_lines(report.stack)) frames += escape_line(line) + "\n";
        text += "### Stack\n\n" + format_code_block(frames);
    }
    for (const ReportSection& section : report.sections) {
        if (section.terminal_only) continue;
        std::string lines;
        for (const ReportLine& line : get_first_lines(section, markdown_section_lines))
            lines += escape_line(line.text) + "\n";
        text += "### " + render_markdown_text(section.title) + "\n\n" + format_code_block(lines);
    }
    text.pop_back();
    return text;
}

}  // namespace reprise
