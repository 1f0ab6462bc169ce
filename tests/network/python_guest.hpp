// Guests that are a few lines of Python, with `socket` imported whole and their argument as `given`.
#pragma once

#include <doctest/doctest.h>

#include "tests/support/command.hpp"

namespace reprise {

inline Arguments make_python_command(Arguments options, const std::string& script, const std::string& given) {
    options.insert(options.begin(), {"run", "--timeout", "60"});
    options.insert(options.end(),
                   {"--", "/usr/bin/python3", "-BISuc",
                    "import select, sys, time\nfrom socket import *\ngiven = sys.argv[1]\n" + script, given});
    return options;
}

inline void check_success(const CommandResult& result, std::string_view out) {
    INFO(result);
    CHECK(result.status == 0);
    CHECK(result.out == out);
}

}  // namespace reprise
