// Moves the timing log between its buffers in the shared segment and its stored form.
//
// An entry is stored as LEB128 numbers: its actor, less that of the entry before, and its value, both
// zigzag-encoded; then, unless it is a measurement, its step count.
#pragma once

#include <string>

#include "detcore/abi/timing_state.hpp"

namespace reprise {

class TimingStream {
public:
    TimingStream(TimingLog& log, std::string_view input, std::string& output)
        : log_(log), input_(input), output_(output) {}

    // Empties TimingLog::output, and fills TimingLog::input.
    void cycle();

private:
    void write_number(uint64_t number);
    uint64_t read_number();

    TimingLog& log_;
    std::string_view input_;
    std::string& output_;
    int64_t last_input_actor_ = 0;
    int64_t last_output_actor_ = 0;
};

}  // namespace reprise
