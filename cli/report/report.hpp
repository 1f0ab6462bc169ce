// A report's content, independent of its output format (terminal, Markdown or HTML).
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cli/arguments/command_line.hpp"
#include "replay/explain/comparison.hpp"

namespace reprise {

// Reprise's own text, with untrusted parts delimited by mark_literal().
using RichText = std::string;

// Escapes `text` and wraps it in two control characters, which escaped text cannot contain.
RichText mark_literal(std::string_view text);

using TextStyle = std::string (*)(std::string_view);
std::string render_rich_text(std::string_view prose, TextStyle plain_style, TextStyle literal_style);

struct ReportLine {
    enum class Side : uint8_t { both, left, right };

    std::string text;  // unescaped; each renderer escapes it
    Side side = Side::both;
};

struct ReportSection {
    RichText title;
    std::vector<ReportLine> lines;
    bool terminal_only = false;  // contains guest output, which is saved only on request
    bool files_only = false;     // omitted from terminal output
};

struct Timeline {
    std::string title;
    std::vector<ProcessSpan> processes;
    uint64_t events = 0;
};

struct Report {
    enum class Tone : uint8_t { good, bad, neutral };

    Tone tone = Tone::neutral;
    std::string verdict;
    std::vector<std::string> command;
    RichText headline;
    std::vector<RichText> details;
    Stack stack;
    std::vector<ReportSection> sections;
    std::vector<std::string> markers;  // lines for harnesses
    RichText advice;

    // Set if exactly one of two compared runs failed.
    std::optional<ReportLine::Side> failed_side;

    std::vector<Timeline> timelines;  // of run 1, then of run 2
    uint64_t divergence_event = 0;    // 0 if there is none
    GuestId divergence_process = GuestId::none;
};

// For work that did not come to a verdict.
Report make_no_result_report(std::vector<std::string> command, RichText reason);

// The first `max_lines` lines, and one that counts the rest.
std::vector<ReportLine> get_first_lines(const ReportSection& section, size_t max_lines);

std::string render_terminal(const Report& report, bool use_color);
std::string render_markdown(const Report& report);
std::string render_html(const Report& report);

// To stderr, in colour if that is a terminal and NO_COLOR is not set.
void print_report(const Report& report);

// --report FILE, whose name chooses the format.
void add_report_option(
    CommandLine& line, std::optional<std::string>& file, const std::string& name = "--report",
    const std::string& help = "Write a report: FILE.html for a browser, FILE.md for a job summary");
void save_report(const Report& report, const std::string& file);

}  // namespace reprise
