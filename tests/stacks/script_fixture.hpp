// The programs of fixtures/stacks/, run by the python3, node and java in PATH, and their frames in a JSON
// report.
#pragma once

#include "tests/support/command.hpp"

namespace reprise {

// `options` go to the runtime. A Java fixture is compiled once.
Arguments make_script_command(const std::string& name, const Arguments& options = {});

// The numbers of the lines of a fixture that contain `marker`.
std::vector<int> find_marked_lines(const std::string& name, std::string_view marker);

struct ReportedFrame {
    std::string language;
    std::string function;
    int line;
};

// The frames in the fixture `name` of the stack at the JSON pointer `stack`.
std::vector<ReportedFrame> find_script_frames(const std::string& json, const std::string& stack,
                                              const std::string& name);

}  // namespace reprise
