#include "tests/verify/verify_fixture.hpp"

#include <unistd.h>

#include <sstream>

#include "base/error.hpp"

namespace reprise {
namespace {

Names parse_entries(const VerifyResult& verify_result, const std::string& list,
                    const std::string& directory) {
    Names entries;
    for (size_t i = 0;; ++i) {
        const auto field = [&](const char* name) {
            return verify_result.get_json(fmt::format("/{}/{}/{}", list, i, name));
        };
        if (field("kind") == "missing") return entries;
        if (field("kind") == "host_file") {
            const std::string path = field("path");
            entries.push_back(field("change") + " " +
                              (path.starts_with(directory + "/") ? path.substr(directory.size() + 1) : path));
        } else {
            entries.push_back(field("kind") + (field("source") == "missing" ? "" : " " + field("source")));
        }
    }
}

}  // namespace

Names VerifyResult::find_stderr_lines(std::string_view start) const {
    Names lines;
    std::istringstream stream(err);
    for (std::string line; std::getline(stream, line);) {
        if (line.starts_with(start)) lines.push_back(line);
    }
    return lines;
}

std::ostream& operator<<(std::ostream& stream, const VerifyResult& verify_result) {
    return stream << "status " << verify_result.status << "\n" << verify_result.err;
}

VerifyFixture::VerifyFixture(const std::string& setup_script) {
    if (!setup_script.empty()) run_on_host(setup_script);
}

CommandSetup VerifyFixture::make_setup() const {
    return {.cwd = directory_.path(),
            .environment = {"HOME=/nonexistent", "REPRISE_STATE_DIR=" + external_directory_ / "state"}};
}

std::string VerifyFixture::run_on_host(const std::string& script) const {
    const CommandResult result = run_native({"sh", "-ec", script}, make_setup());
    if (result.status != 0) fail("`{}` failed: {}", script, result.err);
    return result.out;
}

Arguments VerifyFixture::make_verify_command(const std::string& script, const Arguments& options) const {
    const std::string pause =
        fmt::format("pause() {{ n=$((n + 1)); : >{}$n; read -r _; }}\n", external_directory_ / "pause");
    return make_reprise_command(
        Arguments{"run", "--verify", "--verify-json", external_directory_ / "verdict.json"} + options +
        Arguments{"--", "sh", "-c", contains(script, "pause") ? pause + script : script});
}

void VerifyFixture::wait_for_pause(size_t number) const {
    constexpr int max_tries = 60'000;  // only there to end a hang
    for (int tries = 0; !external_directory_.exists(fmt::format("pause{}", number)); ++tries) {
        if (tries == max_tries) fail("the guest never came to pause {}", number);
        ::usleep(1000);
    }
}

VerifyResult VerifyFixture::verify(const std::string& script, const Names& changes,
                                   const Arguments& options) const {
    RunningCommand command(make_verify_command(script, options), make_setup());
    for (size_t i = 0; i < changes.size(); ++i) {
        wait_for_pause(i + 1);
        run_on_host(changes[i]);
        command.write("\n");
    }
    return parse_result(command.finish());
}

VerifyResult VerifyFixture::parse_result(const CommandResult& result) const {
    VerifyResult verify_result{result};
    if (external_directory_.exists("verdict.json"))
        verify_result.json = external_directory_.read("verdict.json");
    verify_result.causes = parse_entries(verify_result, "causes", directory_.path());
    verify_result.other_changes = parse_entries(verify_result, "other_changes", directory_.path());
    return verify_result;
}

std::string VerifyFixture::record_log(const std::string& name, const std::string& script,
                                      const Arguments& options) const {
    run_reprise(Arguments{"run", fixed_epoch_flag, "--log-file", external_directory_ / name} + options +
                    Arguments{"--", "sh", "-c", script},
                make_setup());
    return external_directory_ / name;
}

VerifyResult VerifyFixture::run_log_diff(const std::string& first, const std::string& second,
                                         const Arguments& options) const {
    return parse_result(run_reprise(
        Arguments{"log-diff", first, second, "--json", external_directory_ / "verdict.json"} + options,
        make_setup()));
}

void check_matches_native(const std::string& setup_script, const std::string& script) {
    const VerifyFixture native(setup_script);
    const std::string native_output =
        native.run_on_host("export TMPDIR=" + native.get_external_directory().path() + "\n" + script);

    const VerifyFixture fixture(setup_script);
    const VerifyResult verify_result = fixture.verify("set -e\n" + script);
    INFO(script, "\n", verify_result);
    CHECK(verify_result.status == 0);
    CHECK(verify_result.get_json("/verdict") == "matched");
    CHECK(verify_result.other_changes.empty());
    CHECK(verify_result.find_stderr_lines("reprise:").empty());
    CHECK(verify_result.out == native_output);
    const std::string tree_listing =
        R"(find . -printf '%p %y %m %n %l\n' | sed 's| /.*/| .../|' | sort; find . -type f -exec cksum {} + | sort)";
    CHECK(fixture.run_on_host(tree_listing) == native.run_on_host(tree_listing));
}

}  // namespace reprise
