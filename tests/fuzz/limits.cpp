#include <cstdlib>

#include "sandbox/limits.hpp"

#include "tests/fuzz/target.hpp"

void reprise::read_input(const std::string& file, std::string_view bytes) {
    const Limits limits = parse_limits(bytes, file);
    if (parse_limits(format_limits(limits), file) != limits) std::abort();
}
