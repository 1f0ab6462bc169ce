// Fixture for record and replay: a working directory, and a recording stored outside it.
#pragma once

#include <doctest/doctest.h>
#include <sys/stat.h>

#include "base/file_tree.hpp"
#include "tests/support/command.hpp"

namespace reprise {

inline Arguments make_shell_command(std::string script) { return {"sh", "-c", std::move(script)}; }

class RecordFixture {
public:
    ScratchDirectory output_directory;
    ScratchDirectory work_directory;
    const std::string recording_path = output_directory / "recording";

    Arguments make_record_arguments(const Arguments& command, const Arguments& options = {}) const {
        return Arguments{"record", "-o", recording_path} + options + Arguments{"--"} + command;
    }

    CommandResult record(const Arguments& command, const Arguments& options = {},
                         CommandSetup setup = {}) const {
        setup.cwd = work_directory.path();
        return run_reprise(make_record_arguments(command, options), setup);
    }

    RunningCommand start_recording(const Arguments& command, const Arguments& options = {}) const {
        return RunningCommand(make_reprise_command(make_record_arguments(command, options)),
                              {.cwd = work_directory.path()});
    }

    // Replays with work_directory removed, from another directory and under lockdown, which maps root to
    // another user.
    CommandResult replay_isolated(const Arguments& options = {}) const {
        remove_tree(work_directory.path());
        ::chmod(recording_path.c_str(), 0644);
        return run_reprise(Arguments{"replay", recording_path} + options, {.lockdown = true});
    }

    void check_replay(const CommandResult& recorded) const {
        const CommandResult replayed = replay_isolated();
        INFO("recorded: ", recorded, "\nreplayed: ", replayed);
        CHECK(replayed.out == recorded.out);
        CHECK(replayed.status == recorded.status);
        CHECK(!contains(replayed.err, ":: Failure"));
    }
};

}  // namespace reprise
