// The side log: JSON Lines that tell which host files a run opened and which paths it rebound.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/sha256.hpp"
#include "base/unique_fd.hpp"
#include "hostinput/identity.hpp"

namespace reprise {

// One successful open.
struct HostInputRecord {
    std::string path;  // the guest's spelling, made absolute
    int32_t dtid = 0;
    uint64_t syscall = 0;  // the call's number in its thread
    HostFileIdentity identity;
    std::optional<Sha256Digest> content;
    bool exec = false;
    bool kernel_object = false;

    bool operator==(const HostInputRecord&) const = default;
};

// A path that the guest rebound, or `/` for one that could not be established.
struct HostMutationRecord {
    std::string mutated;

    bool operator==(const HostMutationRecord&) const = default;
};

// The last line, which counts the records of both kinds.
struct HostInputLogEnd {
    uint64_t records = 0;
};

// Writes in large blocks. A log that was not finished reads as incomplete.
class HostInputLogWriter {
public:
    explicit HostInputLogWriter(std::string file);

    void write(const HostInputRecord& record);
    void write(const HostMutationRecord& record);
    void finish();

private:
    void end_record();

    std::string file_;
    UniqueFd fd_;
    std::string buffer_;
    uint64_t records_ = 0;
};

struct HostInputLog {
    std::vector<HostInputRecord> opens;
    std::vector<HostMutationRecord> mutations;
    std::optional<HostInputLogEnd> end;

    bool complete() const { return end && end->records == opens.size() + mutations.size(); }

    // Throws an Error that calls the log `name` and says what it lacks.
    void require_complete(std::string_view name) const;
};

// Throws an Error if the log is damaged or incomplete.
HostInputLog read_host_input_log(const std::string& file);

// Takes an incomplete log too, as far as it goes. `name` is for errors.
HostInputLog parse_host_input_log(std::string_view text, std::string_view name);

}  // namespace reprise
