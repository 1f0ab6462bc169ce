#include "replay/recording/recording.hpp"

#include "tests/fuzz/target.hpp"

void reprise::read_input(const std::string& file, std::string_view /*bytes*/) {
    constexpr uint64_t max_bytes = 16 << 20;
    const Recording recording(file, max_bytes);
}
