#include "cli/report/report.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "cli/output/guest_output.hpp"

namespace reprise {
namespace {

constexpr char literal_start = '\x02';
constexpr char literal_end = '\x03';

bool has_html_extension(std::string_view file) { return file.ends_with(".html") || file.ends_with(".htm"); }

}  // namespace

RichText mark_literal(std::string_view text) { return literal_start + escape_line(text) + literal_end; }

std::string render_rich_text(std::string_view prose, TextStyle plain_style, TextStyle literal_style) {
    std::string text;
    for (bool inside = false; !prose.empty(); inside = !inside) {
        const std::string_view part = prose.substr(0, prose.find(inside ? literal_end : literal_start));
        text += inside ? literal_style(part) : plain_style(part);
        prose.remove_prefix(std::min(prose.size(), part.size() + 1));
    }
    return text;
}

Report make_no_result_report(std::vector<std::string> command, RichText reason) {
    return {.tone = Report::Tone::neutral,
            .verdict = "No result.",
            .command = std::move(command),
            .headline = std::move(reason)};
}

std::vector<ReportLine> get_first_lines(const ReportSection& section, size_t max_lines) {
    if (section.lines.size() <= max_lines + 1) return section.lines;
    std::vector<ReportLine> lines(section.lines.data(), section.lines.data() + max_lines);
    lines.push_back({fmt::format("and {} more", section.lines.size() - max_lines)});
    return lines;
}

void print_report(const Report& report) {
    const char* const no_color = std::getenv("NO_COLOR");
    const char* const terminal = std::getenv("TERM");
    const bool use_color = ::isatty(STDERR_FILENO) != 0 && (no_color == nullptr || *no_color == '\0') &&
                           (terminal == nullptr || std::string_view(terminal) != "dumb");
    print_diagnostic(render_terminal(report, use_color));
}

void add_report_option(CommandLine& line, std::optional<std::string>& file, const std::string& name,
                       const std::string& help) {
    const auto set_file = [&file, name](const std::string& path) {
        if (!has_html_extension(path) && !path.ends_with(".md"))
            fail("{} {}: the name must end in .html or .md, which selects the format", name, path);
        file = path;
    };
    line.add_option(name, "FILE", set_file, help);
}

void save_report(const Report& report, const std::string& file) {
    replace_file(file, has_html_extension(file) ? render_html(report) : render_markdown(report));
}

}  // namespace reprise
