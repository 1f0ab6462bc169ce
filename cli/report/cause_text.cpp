#include "cli/report/cause_text.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>

#include "base/text.hpp"
#include "cli/report/formatting.hpp"
#include "replay/explain/host_view.hpp"
#include "replay/explain/syscall_groups.hpp"

namespace reprise {
namespace {

RichText format_name_list(const std::vector<std::string>& names) {
    constexpr size_t max_named = 3;
    RichText text;
    for (size_t i = 0; i < std::min(names.size(), max_named); ++i)
        text += (i == 0 ? "" : ", ") + mark_literal(names[i]);
    return names.size() > max_named ? fmt::format("{} and {} more", text, names.size() - max_named) : text;
}

RichText describe_listing_change(const HostFileChange& directory) {
    if (directory.added.empty() && directory.removed.empty())
        return "The host added or removed directory entries";
    if (directory.removed.empty()) return "The host added " + format_name_list(directory.added);
    const RichText removal = "The host removed " + format_name_list(directory.removed);
    return directory.added.empty() ? removal : removal + ", and added " + format_name_list(directory.added);
}

std::string describe_file_type(const ObservedFile& state) {
    if (S_ISLNK(state.metadata.mode)) return "a link to " + state.target;
    if (S_ISDIR(state.metadata.mode)) return "a directory";
    return S_ISREG(state.metadata.mode) ? "a file" : "a special file";
}

std::string summarize_metadata(const FileMetadata& before, const FileMetadata& after) {
    if (before.mode != after.mode)
        return fmt::format("mode {:04o}, then {:04o}", before.mode & ALLPERMS, after.mode & ALLPERMS);
    if (!has_same_access(before, after))
        return fmt::format("owner {}:{}, then {}:{}", before.uid, before.gid, after.uid, after.gid);
    if (!S_ISDIR(after.mode) && before.link_count != after.link_count)
        return fmt::format("{} hard links, then {}", before.link_count, after.link_count);
    if (has_same_mtime(before, after)) return "";
    return fmt::format("mtime {}, then {}", format_timestamp(before.mtime_sec, before.mtime_nsec),
                       format_timestamp(after.mtime_sec, after.mtime_nsec));
}

RichText describe_host_change(const HostFileChange& file) {
    const RichText with_directory =
        file.directory.empty() ? "" : ", with the directory " + mark_literal(file.directory);
    switch (file.change) {
        case FileChange::appeared: return "The host created it" + with_directory;
        case FileChange::vanished: return "The host removed it" + with_directory;
        case FileChange::listing: return describe_listing_change(file);
        case FileChange::link: return "The host changed the link";
        case FileChange::metadata: return "The host changed its metadata";
        case FileChange::content: break;
    }
    if (!file.before || !file.after) return "The host changed its content";
    const FileMetadata& before = file.before->metadata;
    const FileMetadata& after = file.after->metadata;
    if (to_file_identity(before) == to_file_identity(after))
        return "The host modified it without changing the size or mtime seen at open";
    return before.ino == after.ino ? "The host rewrote it" : "The host replaced it";
}

RichText describe_file_access(const Cause& cause, const HostFileChange& file, uint16_t call) {
    const RichText path = mark_literal(file.path);
    if (cause.evidence == Cause::Evidence::mtime)
        return "diverged after it read a different mtime of " + path;
    switch (file.change) {
        case FileChange::appeared: return "found " + path + ", which the first run did not";
        case FileChange::vanished: return "did not find " + path + ", which the first run did";
        case FileChange::listing: return "read different entries from " + path;
        case FileChange::link: return "resolved a different target for the symlink " + path;
        case FileChange::metadata: return "read different metadata of " + path;
        case FileChange::content: break;
    }
    if (call == call_image) return "executed a different version of " + path;
    if (call == SYS_mmap) return "mapped different data from " + path;
    return is_stat_syscall(call) ? "found a different version of " + path
                                 : "read different data from " + path;
}

RichText get_file_advice(const HostFileChange& file) {
    const RichText fault = "The command is not at fault. ";
    switch (file.change) {
        case FileChange::appeared: return fault + "Create that path before the command starts.";
        case FileChange::vanished: return fault + "Remove that path only after the command has exited.";
        case FileChange::link:
            return fault + "Pass it the symlink's target, or do not change the symlink while it runs.";
        default:
            return fault +
                   (file.change == FileChange::listing ? "To isolate the command from this directory: "
                                                       : "To isolate the command from this file: ") +
                   mark_literal("--snapshot " + shell_quote(file.path));
    }
}

CauseText describe_other_writer(FileChange change) {
    const char* const action = change == FileChange::appeared   ? "created it"
                               : change == FileChange::vanished ? "removed it"
                               : change == FileChange::metadata ? "changed its mode"
                                                                : "changed it";
    return {
        .details = {fmt::format(
            "The command's operations on it were identical in both runs, so another process {}.", action)},
        .advice =
            "The command is not at fault. Stop other processes from modifying the files that it writes."};
}

CauseText describe_file_cause(const Cause& cause, const HostFileChange& file, uint16_t call) {
    if (cause.evidence == Cause::Evidence::elimination) return describe_other_writer(file.change);
    CauseText text{.action = describe_file_access(cause, file, call), .advice = get_file_advice(file)};
    const std::string summary = summarize_change(file);
    const bool holds_targets =
        file.before && file.after && !(file.before->target + file.after->target).empty();
    text.details.push_back(describe_host_change(file) +
                           (summary.empty() ? "" : ": " + (holds_targets ? mark_literal(summary) : summary)) +
                           ".");
    if (!file.guest_path.empty())
        text.details.push_back("The command accessed it as " + mark_literal(file.guest_path) + ".");
    if (!cause.alternatives.empty())
        text.details.push_back("The cause is ambiguous: the process also read a different mtime of " +
                               format_name_list(cause.alternatives) + ".");
    return text;
}

CauseText describe_external_cause(const Comparison& comparison, const RichText& sources) {
    const Cause& cause = comparison.causes.front();
    if (cause.input == Cause::Input::setup) {
        return {"behaved differently",
                {"The runs have different settings: " + sources + "."},
                "Use the same settings for both runs to find any other difference."};
    }
    const RichText advice =
        cause.input == Cause::Input::network
            ? "To make the network replies repeatable, record them with " + mark_literal("reprise record") +
                  "."
            : "Give both runs the same input, or record it with " + mark_literal("reprise record") + ".";
    const RichText peer = cause.peer.empty() ? "" : ": a reply from " + mark_literal(cause.peer);
    return {"received different external input",
            {"Its source is " + escape_line(cause.source) + peer + "."},
            advice};
}

}  // namespace

std::string summarize_change(const HostFileChange& file) {
    if (!file.before || !file.after) return "";
    const FileMetadata& before = file.before->metadata;
    const FileMetadata& after = file.after->metadata;
    if (file.change == FileChange::link || (before.mode & S_IFMT) != (after.mode & S_IFMT))
        return describe_file_type(*file.before) + ", then " + describe_file_type(*file.after);
    if (file.change == FileChange::metadata) return summarize_metadata(before, after);
    return file.change == FileChange::content ? format_size_change(before.size, after.size) : "";
}

CauseText describe_causes(const Comparison& comparison) {
    const Cause& cause = comparison.causes.front();
    if (cause.file)
        return describe_file_cause(
            cause, *cause.file,
            comparison.divergence ? comparison.divergence->get_event().call_number : uint16_t{SYS_read});

    RichText sources;
    for (const Cause& each : comparison.causes)
        sources += (sources.empty() ? "" : ", ") + mark_literal(each.source);
    switch (cause.kind) {
        case Cause::Kind::external_input: return describe_external_cause(comparison, sources);
        case Cause::Kind::forced_preemption:
            return {"diverged after a forced preemption",
                    {"A thread computed without a system call while others were runnable, and was "
                     "preempted at a point that depends on real time."},
                    "A call such as " + mark_literal("sched_yield()") +
                        " in the long loop lets Reprise switch at a fixed point."};
        case Cause::Kind::uncontrolled:
            if (cause.evidence == Cause::Evidence::elimination) {
                return {
                    "behaved differently",
                    {"No traced input explains the divergence, but Reprise cannot control " + sources + "."},
                    "Runs can differ as long as the command uses this input."};
            }
            return {"used an input that Reprise does not control",
                    {"Its source is " + sources + "."},
                    "Runs can differ as long as the command uses this input."};
        default:
            return {"behaved differently",
                    {"The cause is unknown: no traced input explains the divergence."},
                    "Look for memory shared with a process outside the command. If there is none, report "
                    "this with both logs."};
    }
}

}  // namespace reprise
