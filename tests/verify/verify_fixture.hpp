// Fixture for --verify: a directory of host files, a guest that pauses at fixed points, and host changes made
// during the pauses.
#pragma once

#include <doctest/doctest.h>

#include <string>
#include <vector>

#include "tests/support/command.hpp"
#include "tests/support/json.hpp"

namespace reprise {

// An invocation's streams, status and JSON verdict.
struct VerifyResult : CommandResult {
    std::string json;

    std::string get_json(const std::string& pointer) const { return get_json_value(json, pointer); }

    // Each entry of `causes` or `other_changes` as "CHANGE PATH" or "KIND SOURCE", with paths relative to the
    // fixture's directory.
    std::vector<std::string> causes;
    std::vector<std::string> other_changes;

    std::vector<std::string> find_stderr_lines(std::string_view start) const;  // of stderr
};

std::ostream& operator<<(std::ostream& stream, const VerifyResult& verify_result);

class VerifyFixture {
public:
    // `setup_script` is a shell script, run natively in the empty directory.
    explicit VerifyFixture(const std::string& setup_script = "");

    const ScratchDirectory& get_directory() const { return directory_; }
    const ScratchDirectory& get_external_directory() const {
        return external_directory_;
    }  // for files that the guest does not meet
    CommandSetup make_setup() const;

    // Runs a shell script natively in the directory, which must succeed, and returns its output.
    std::string run_on_host(const std::string& script) const;

    // Verifies a shell script, which may call `pause`. At the first run's nth pause, the nth of `changes` is
    // run on the host.
    VerifyResult verify(const std::string& script, const std::vector<std::string>& changes = {},
                        const Arguments& options = {}) const;

    Arguments make_verify_command(const std::string& script, const Arguments& options = {}) const;
    void wait_for_pause(size_t number) const;  // from 1
    VerifyResult parse_result(const CommandResult& result) const;

    // One plain run of a script. Returns the path of its log.
    std::string record_log(const std::string& name, const std::string& script,
                           const Arguments& options = {}) const;
    VerifyResult run_log_diff(const std::string& first, const std::string& second,
                              const Arguments& options = {}) const;

private:
    ScratchDirectory directory_;
    ScratchDirectory external_directory_;
};

using Names = std::vector<std::string>;

// Checks that `script` verifies with no diagnostics, and gives the same output and files as one native run.
void check_matches_native(const std::string& setup_script, const std::string& script);

}  // namespace reprise
