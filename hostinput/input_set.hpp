// The host files that a run depended on, and what differs between two runs' files.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "hostinput/rules.hpp"
#include "hostinput/side_log.hpp"

namespace reprise {

struct HostInput {
    std::string path;
    HostFileIdentity identity;
    std::optional<Sha256Digest> content;

    bool operator==(const HostInput&) const = default;
};

// The hashes differ where both have one; otherwise the identities do.
bool host_input_changed(const HostInput& recorded, const HostInput& now);

// A side is empty if its run did not have that input.
struct HostInputChange {
    std::string path;
    std::optional<HostInput> recorded;
    std::optional<HostInput> now;

    bool operator==(const HostInputChange&) const = default;
};

class HostInputSet {
public:
    HostInputSet() = default;

    // Keeps the first of `opened` for each path, unless it is relative, a kernel object or rebound.
    explicit HostInputSet(std::vector<HostInput> opened, const PathSet& mutated = {});

    // Throws an Error if the log is incomplete.
    static HostInputSet from_log(const HostInputLog& log);

    // Throws an Error that starts with `name` if the text is not a set, or its digest is another's.
    static HostInputSet from_json(std::string_view json, std::string_view name);

    const std::vector<HostInput>& files() const { return files_; }  // sorted by path bytes
    const HostInput* find(std::string_view path) const;
    Sha256Digest digest() const;

    bool operator==(const HostInputSet&) const = default;

private:
    std::vector<HostInput> files_;
};

// Sorted by path. `mutated` is what the guest rebound in the later run, which is no change of the host's.
std::vector<HostInputChange> host_input_changes(const HostInputSet& recorded, const HostInputSet& now,
                                                const PathSet& mutated = {});

// Each is one line of JSON.
std::string to_json(const HostInput& input);
std::string to_json(const HostInputSet& set);
std::string to_json(std::span<const HostInputChange> changes);

}  // namespace reprise
