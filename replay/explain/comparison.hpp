// Two runs compared and their difference explained, from nothing but their logs.
#pragma once

#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <vector>

#include "replay/log/records.hpp"
#include "replay/log/run_setup.hpp"

namespace reprise {

enum class Verdict : uint8_t {
    matched,
    diverged,
    no_result,             // a run was terminated before any divergence
    infrastructure_error,  // they diverged, and a host file is the cause
};

enum class FileChange : uint8_t { content, appeared, vanished, listing, link, metadata };

struct ObservedFile {
    FileMetadata metadata;
    std::optional<Sha256Digest> content;
    std::string target;  // of a symlink
};

struct HostFileChange {
    std::string path;  // the host path before any guest rename, with parent symlinks resolved
    FileChange change;
    std::optional<ObservedFile> before;
    std::optional<ObservedFile> after;
    std::string guest_path;          // the path that the guest used, if different
    std::string directory;           // the highest directory that appeared or vanished with it
    std::vector<std::string> added;  // names in a listing, where they are known
    std::vector<std::string> removed;

    bool is_directory() const { return after && S_ISDIR(after->metadata.mode); }
};

struct Cause {
    enum class Kind : uint8_t { host_file, external_input, forced_preemption, uncontrolled, unknown };

    enum class Evidence : uint8_t {
        direct,       // from the first differing event, or a file that both runs accessed
        mtime,        // the process had read a different mtime, whose use no event shows
        elimination,  // nothing else could have done it
    };

    enum class Input : uint8_t { none, setup, standard_input, signal, network, host_process };

    Kind kind;
    Input input = Input::none;  // of Kind::external_input
    std::string source;         // display text of an external or uncontrolled input
    std::string peer;           // of Input::network, where it is known
    std::optional<HostFileChange> file;
    Evidence evidence = Evidence::direct;
    std::vector<std::string> alternatives;  // equally likely files
};

// A setup difference between two invocations. For a variable, only whether it is set, never its value.
struct SetupDifference {
    std::string what;
    std::string left;
    std::string right;
    bool is_guest_visible = true;  // false for a bound, which can only terminate a run
};

struct ProcessSpan {
    GuestId id;
    GuestId parent;
    std::vector<std::string> command;  // its latest
    uint64_t first_event = 0;
    uint64_t last_event = 0;
    std::optional<int> status;
};

struct EventText {
    uint64_t index = 0;
    GuestId thread = GuestId::none;
    uint64_t number = 0;
    std::string call;
    std::string text;
    uint64_t digest = 0;
    uint16_t call_number = 0;
};

// The first event that differs. One side is empty if that run had ended.
struct Divergence {
    std::optional<EventText> left;
    std::optional<EventText> right;
    std::vector<EventText> before;
    std::vector<ProcessSpan> ancestry;  // the event's process, then its ancestors, as of that event
    Stack stack;                        // if a log has it

    const EventText& get_event() const { return right ? *right : left.value(); }
};

struct RunSummary {
    RunSetup setup;
    RunEnd end;
    std::vector<ProcessSpan> processes;  // in creation order
    bool wrote_through_mapping = false;
};

struct Comparison {
    Verdict verdict = Verdict::no_result;
    std::array<RunSummary, 2> runs;
    std::optional<Divergence> divergence;
    std::vector<Cause> causes;
    std::vector<HostFileChange> other_changes;
    std::vector<std::string> differing_outputs;
    std::vector<SetupDifference> setup_differences;
    std::vector<std::string> uncontrolled;

    bool has_diverged() const {
        return verdict == Verdict::diverged || verdict == Verdict::infrastructure_error;
    }

    // Of the run that had more.
    size_t count_forced_preemptions() const {
        return std::max(runs[0].end.schedule.forced_preemptions.size(),
                        runs[1].end.schedule.forced_preemptions.size());
    }
};

// Throws an Error if a log cannot be read to its end.
Comparison compare_logs(const std::string& first_log, const std::string& second_log);

std::string_view to_string(Verdict verdict);
std::string_view to_string(FileChange change);
std::string_view to_string(Cause::Kind kind);

}  // namespace reprise
