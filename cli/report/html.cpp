// Renders a report as a self-contained HTML page with no scripts.
#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/text.hpp"
#include "cli/report/formatting.hpp"
#include "cli/report/report.hpp"

namespace reprise {
namespace {

constexpr size_t html_section_lines = 200;
constexpr size_t max_timeline_rows = 120;

constexpr std::string_view page_style = R"(
:root { color-scheme: light dark; --ink: #1c2128; --soft: #59636e; --page: #fff; --panel: #f5f7f9;
  --line: #d5dbe1; --bar: #7d9cc0; --good: #1a7f37; --bad: #c62830; --neutral: #8a6100;
  --left: #0b5cc4; --right: #8a3fc7 }
@media (prefers-color-scheme: dark) { :root { --ink: #e4e9ee; --soft: #9aa4af; --page: #12161b; --panel: #1b2129;
  --line: #333c47; --bar: #5377a3; --good: #52c46b; --bad: #ff7b72; --neutral: #dcae3c;
  --left: #6cb2ff; --right: #cf9bff } }
body { max-width: 76rem; margin: 2rem auto; padding: 0 1.25rem; background: var(--page); color: var(--ink);
  font: 15px/1.5 system-ui, sans-serif; overflow-wrap: anywhere }
h1 { font-size: 1.5rem; margin: 0 0 .5rem } h2 { font-size: 1.05rem; margin: 1.75rem 0 .5rem }
h3 { font-size: .9rem; margin: 0 0 .5rem } p { margin: .4rem 0 }
code, pre, .row { font: 12.5px/1.55 ui-monospace, monospace } p code, h2 code { font-size: .88em }
p code { background: var(--panel); padding: .1em .3em; border-radius: 4px }
pre, .run { background: var(--panel); border: 1px solid var(--line); border-radius: 6px; padding: .7rem .9rem;
  margin: 0; white-space: pre-wrap }
.good { color: var(--good) } .bad { color: var(--bad) } .neutral { color: var(--neutral) }
.left { color: var(--left) } .right { color: var(--right) }
.outcome { font-size: .85em; border: 1px solid; border-radius: 4px; padding: 0 .4em; white-space: nowrap }
.headline { font-size: 1.15rem; margin-top: 1rem } .note { color: var(--soft); font-size: .85rem }
.advice { border-left: 3px solid var(--bar); padding: .3rem .8rem; margin-top: .9rem }
.runs { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(24rem, 100%), 1fr)); gap: 1rem }
.run { white-space: normal } .row { display: grid; grid-template-columns: 45% 1fr; gap: .5rem }
.name { overflow: hidden; text-overflow: ellipsis; white-space: nowrap } .name b { color: var(--soft); font-weight: normal }
.track { position: relative } .bar, .divergence { position: absolute }
.bar { top: 25%; height: 50%; min-width: 3px; border-radius: 2px; background: var(--bar) }
.failed .bar { background: var(--bad) } .diverges .name { color: var(--neutral); font-weight: bold }
.divergence { height: 100%; right: 0; border-left: 1px solid var(--neutral); background: #dcae3c22 }
.row:hover { background: var(--line) }
)";

std::string escape_html(std::string_view text) {
    std::string html;
    for (const char c : escape_line(text)) {
        switch (c) {
            case '&': html += "&amp;"; break;
            case '<': html += "&lt;"; break;
            case '>': html += "&gt;"; break;
            case '"': html += "&quot;"; break;
            default: html += c;
        }
    }
    return html;
}

std::string render_html_text(const RichText& prose) {
    return render_rich_text(prose, escape_html,
                            [](std::string_view text) { return "<code>" + escape_html(text) + "</code>"; });
}

// Red and green mean failed and passed, and come with that word.
std::string render_html_run_text(std::string_view text, ReportLine::Side side, const Report& report) {
    constexpr std::array classes{"both", "left", "right"};
    if (!report.failed_side || side == ReportLine::Side::both)
        return fmt::format("<span class={}>{}</span>", classes.at(static_cast<size_t>(side)),
                           escape_html(text));
    const bool has_failed = side == report.failed_side;
    return fmt::format("<span class={}>{} <b class=outcome>{}</b></span>", has_failed ? "bad" : "good",
                       escape_html(text), has_failed ? "failing run" : "passing run");
}

std::string render_html_section(const ReportSection& section, const Report& report) {
    std::string html = "<h2>" + render_html_text(section.title) + "</h2>\n<pre>";
    for (const ReportLine& line : get_first_lines(section, html_section_lines))
        html += render_html_run_text(line.text, line.side, report) + "\n";
    return html + "</pre>\n";
}

std::string render_html_stack(const Stack& stack) {
    if (stack.empty()) return "";
    std::string html = "<h2>Stack</h2>\n<pre>";
    for (const std::string& line : format_stack_lines(stack)) html += escape_html(line) + "\n";
    return html + "</pre>\n";
}

// Strips the program's directory, since a row is narrow.
std::string format_row_name(std::vector<std::string> command) {
    if (!command.empty() && command[0].starts_with('/')) command[0].erase(0, command[0].rfind('/') + 1);
    return truncate_text(shell_join(command), 80);
}

// If there are too many processes, keeps those whose lifetime is closest to `divergence_event`.
std::vector<const ProcessSpan*> select_timeline_rows(const Timeline& timeline, uint64_t divergence_event) {
    std::vector<const ProcessSpan*> rows;
    rows.reserve(timeline.processes.size());
    for (const ProcessSpan& process : timeline.processes) rows.push_back(&process);
    if (rows.size() <= max_timeline_rows) return rows;
    std::ranges::stable_sort(rows, {}, [divergence_event](const ProcessSpan* process) {
        return std::max(process->first_event, divergence_event) -
               std::min(process->last_event, divergence_event);
    });
    rows.resize(max_timeline_rows);
    std::ranges::sort(rows);
    return rows;
}

std::string render_html_timeline(const Timeline& timeline, const Report& report, uint64_t scale) {
    const auto percent = [scale](uint64_t events) {
        return 100.0 * static_cast<double>(std::min(events, scale)) / static_cast<double>(scale);
    };
    std::map<GuestId, size_t> depths;
    for (const ProcessSpan& process : timeline.processes) {
        const auto parent = depths.find(process.parent);
        depths[process.id] = parent == depths.end() ? 0 : std::min<size_t>(parent->second + 1, 8);
    }
    const std::string divergence_marker = report.divergence_event == 0
                                              ? ""
                                              : fmt::format("<i class=divergence style=\"left:{:.2f}%\"></i>",
                                                            percent(report.divergence_event));

    const auto side = &timeline == report.timelines.data() ? ReportLine::Side::left : ReportLine::Side::right;
    std::string html = "<div class=run><h3>" + render_html_run_text(timeline.title, side, report) + "</h3>\n";
    const std::vector<const ProcessSpan*> rows = select_timeline_rows(timeline, report.divergence_event);
    for (const ProcessSpan* process : rows) {
        const bool diverges =
            process->id == report.divergence_process && process->first_event <= report.divergence_event;
        const std::string css_classes = fmt::format("{}{}", process->status.value_or(0) != 0 ? " failed" : "",
                                                    diverges ? " diverges" : "");
        const uint64_t first = std::min(process->first_event, process->last_event);
        html += fmt::format(
            "<div class=\"row{0}\" title=\"{1}: events {2} to {3}, {4}\"><span class=name><b "
            "style=\"margin-right:{5}ch\">{6}</b> {10}</span><span class=track>{9}<i class=bar "
            "style=\"left:{7:.2f}%;width:{8:.2f}%\"></i></span></div>\n",
            css_classes, escape_html(truncate_text(shell_join(process->command), 400)), first,
            process->last_event, process->status ? format_status(*process->status) : "did not end",
            depths[process->id], value(process->id), percent(first), percent(process->last_event - first),
            divergence_marker, escape_html(format_row_name(process->command)));
    }
    if (rows.size() < timeline.processes.size())
        html +=
            fmt::format("<p class=note>and {} more processes</p>\n", timeline.processes.size() - rows.size());
    return html + "</div>\n";
}

std::string render_html_timelines(const Report& report) {
    if (report.timelines.empty()) return "";
    const uint64_t scale =
        std::max<uint64_t>(1, std::ranges::max(report.timelines, {}, &Timeline::events).events);
    std::string html = "<h2>Processes</h2>\n<div class=runs>\n";
    for (const Timeline& timeline : report.timelines) html += render_html_timeline(timeline, report, scale);
    html +=
        "</div>\n<p class=note>Each bar spans the lifetime of a process, in events. Red marks a failed "
        "process.";
    if (report.divergence_event != 0)
        html += fmt::format(" The shading begins at event {}, where the process named in amber diverges.",
                            report.divergence_event);
    return html + "</p>\n";
}

}  // namespace

std::string render_html(const Report& report) {
    constexpr std::array tones{"good", "bad", "neutral"};
    std::string html = fmt::format(
        "<!DOCTYPE html>\n<html lang=en>\n<meta charset=utf-8>\n"
        "<meta name=viewport content=\"width=device-width, initial-scale=1\">\n"
        "<meta http-equiv=Content-Security-Policy content=\"default-src 'none'; style-src "
        "'unsafe-inline'\">\n"
        "<title>Reprise: {0}</title>\n<style>{1}</style>\n<h1 class={2}>{0}</h1>\n<pre>{3}</pre>\n"
        "<p class=headline>{4}</p>\n",
        escape_html(report.verdict), page_style, tones.at(static_cast<size_t>(report.tone)),
        escape_html(shell_join(report.command)), render_html_text(report.headline));
    for (const RichText& detail : report.details) html += "<p>" + render_html_text(detail) + "</p>\n";
    if (!report.advice.empty()) html += "<p class=advice>" + render_html_text(report.advice) + "</p>\n";
    html += render_html_timelines(report) + render_html_stack(report.stack);
    for (const ReportSection& section : report.sections) {
        if (!section.terminal_only) html += render_html_section(section, report);
    }
    return html + "</html>\n";
}

}  // namespace reprise
