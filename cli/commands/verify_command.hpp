// reprise run --verify: two runs, compared.
#pragma once

#include <optional>
#include <string>

#include "cli/run/single_run.hpp"
#include "replay/verify/verification.hpp"

namespace reprise {

struct VerifyFlags {
    bool verify = false;
    bool warns = false;
    std::optional<std::string> json;
    AllowedStatus allowed = AllowedStatus::both;
    bool keep_logs = false;
    std::optional<std::string> log_directory;
    std::optional<std::string> report;
    bool show_content = false;
};

void add_verify_flags(CommandLine& command_line, VerifyFlags& flags);

// Returns the exit status. The log and the schedule that are asked for are the last run's.
int verify_command(const SingleRunFlags& single, const VerifyFlags& flags);

}  // namespace reprise
