#include "replay/explain/comparison.hpp"
#include "tests/fuzz/target.hpp"

// Against a sound log, so that the explanation is made too.
void reprise::read_input(const std::string& file, std::string_view /*bytes*/) {
    compare_logs(SOUND_LOG, file);
}
