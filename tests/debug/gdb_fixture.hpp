// Drives a real gdb on a recording whose program and directory have been deleted.
#pragma once

#include <filesystem>

#include "tests/record/record_fixture.hpp"
#include "tests/support/fixtures.hpp"

namespace reprise {

inline Arguments make_gdb_arguments(const Arguments& commands) {
    Arguments arguments{"-nx", "-batch", "-ex", "handle SIGUSR1 nostop"};
    for (const std::string& command : commands) arguments = arguments + Arguments{"-ex", command};
    return arguments;
}

// `parts` must be in stdout, in this order.
inline void check_output(const CommandResult& result, const Arguments& parts,
                         bool has_valid_checkpoints = true) {
    INFO(result);
    CHECK(!contains(result.err, "diverged"));
    CHECK(contains(result.err, "cannot use a checkpoint") != has_valid_checkpoints);
    CHECK(!contains(result.err, "while parsing"));
    size_t offset = 0;
    for (const std::string& part : parts) {
        CAPTURE(part);
        offset = result.out.find(part, offset);
        REQUIRE(offset != std::string::npos);
    }
}

// The program is the second child of a shell.
class GdbFixture : public RecordFixture {
public:
    explicit GdbFixture(const std::string& program = compile_guest("debug/corruption.c"),
                        const Arguments& options = {}) {
        std::filesystem::copy_file(program, work_directory / "program");
        REQUIRE(record(make_shell_command("/bin/echo started; ./program; exit 3"), options).status == 3);
        remove_tree(work_directory.path());
    }

    CommandResult debug(const Arguments& commands, const Arguments& options = {}) const {
        return replay_isolated(options + Arguments{"--gdb", "--"} + make_gdb_arguments(commands));
    }
};

}  // namespace reprise
