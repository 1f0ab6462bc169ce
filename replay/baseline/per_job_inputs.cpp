#include "replay/baseline/per_job_inputs.hpp"

#include <algorithm>
#include <array>

#include "base/paths.hpp"

namespace reprise {

std::optional<std::string> find_per_job_file_group(std::string_view path, FileChange change,
                                                   std::string_view working_directory) {
    constexpr std::array host_identity_files{"/etc/hostname", "/etc/hosts", "/etc/machine-id",
                                             "/etc/resolv.conf"};
    if (std::ranges::contains(host_identity_files, path)) return "host identity";
    if (path.contains("/.git/")) return ".git";
    // It embeds the path and the mtime of its source, which is compared itself.
    if (path.contains("/__pycache__")) return "Python bytecode";
    if (path.contains("/_temp/_runner_file_commands/") || path.contains("/_temp/_github_workflow/"))
        return "runner files";
    if (path.contains("/.npm/_logs")) return "npm logs";
    const bool holds_other_jobs =
        path == "/tmp" || (is_within(working_directory, path) && path != working_directory);
    if (change == FileChange::listing && holds_other_jobs) return "shared directories";
    return std::nullopt;
}

bool is_per_job_variable(std::string_view name) {
    constexpr std::array prefixes{"ACTIONS_",       "BUILDKITE_", "CIRCLE_",           "CI_COMMIT_",
                                  "CI_CONCURRENT_", "CI_JOB_",    "CI_MERGE_REQUEST_", "CI_PIPELINE_",
                                  "CI_RUNNER_",     "GITHUB_",    "GITLAB_",           "RUNNER_"};
    constexpr std::array names{
        "BUILD_ID", "BUILD_NUMBER",  "BUILD_TAG",      "BUILD_URL", "CI_BUILDS_DIR",    "CI_PROJECT_DIR",
        "HOSTNAME", "INVOCATION_ID", "JOURNAL_STREAM", "PWD",       "SYSTEMD_EXEC_PID", "WORKSPACE"};
    return std::ranges::contains(names, name) ||
           std::ranges::any_of(prefixes, [name](const char* prefix) { return name.starts_with(prefix); });
}

}  // namespace reprise
