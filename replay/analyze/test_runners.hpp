// Shuffles and selects tests through their runner's own means. Most runners read environment variables, which
// also works through a wrapper such as make or tox. Other runners ignore them.
#pragma once

#include <span>

#include "sandbox/process_session.hpp"

namespace reprise {

// For a given seed, any two tests have the same order whichever others are selected.
void shuffle_tests(Environment& environment, uint64_t seed);

// `names` are CLASSNAME::NAME, as in JUnit XML. An empty list selects every test.
void select_tests(SessionOptions& session, std::span<const std::string> names);

}  // namespace reprise
