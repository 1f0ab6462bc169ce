// A report as a few lines on stderr.
#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "cli/report/report.hpp"

namespace reprise {
namespace {

constexpr size_t terminal_section_lines = 8;

std::string render_verbatim(std::string_view text) { return std::string(text); }

std::string quote_if_has_space(std::string_view text) {
    return !text.contains(' ') ? std::string(text) : fmt::format("`{}`", text);
}

std::string render_terminal_text(const RichText& prose) {
    return render_rich_text(prose, render_verbatim, quote_if_has_space);
}

}  // namespace

std::string render_terminal(const Report& report, bool use_color) {
    std::string text;
    const auto add = [&](std::string_view indent, std::string_view style, const std::string& line) {
        if (line.empty()) return;
        text += use_color && !style.empty() ? fmt::format("{}\033[{}m{}\033[0m\n", indent, style, line)
                                            : fmt::format("{}{}\n", indent, line);
    };
    constexpr std::array tone_styles{"1;32", "1;31", "1;33"};
    // Red and green mean failed and passed; runs with the same outcome are blue and magenta.
    std::array side_styles{"2", "34", "35"};
    if (report.failed_side) {
        side_styles = {"2", "32", "32"};
        side_styles.at(static_cast<size_t>(*report.failed_side)) = "31";
    }

    add("", tone_styles.at(static_cast<size_t>(report.tone)), ":: " + report.verdict);
    if (report.tone != Report::Tone::good) add("", "1", render_terminal_text(report.headline));
    for (const RichText& detail : report.details) add("  ", "", render_terminal_text(detail));
    add("  ", "", format_stack_line(report.stack));
    for (const ReportSection& section : report.sections) {
        if (section.files_only) continue;
        add("", "", render_terminal_text(section.title) + ":");
        for (const ReportLine& line : get_first_lines(section, terminal_section_lines))
            add("  ", side_styles.at(static_cast<size_t>(line.side)), escape_line(line.text));
    }
    for (const std::string& marker : report.markers) add("", "", escape_line(marker));
    add("", "1", render_terminal_text(report.advice));
    return text;
}

}  // namespace reprise
