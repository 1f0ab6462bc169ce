// Forwards a run's output, and finds its first difference from a spooled run's.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "replay/verify/output_spool.hpp"

namespace reprise {

struct OutputDifference {
    Stream stream;
    uint64_t line;     // from 1
    std::string left;  // a short stretch from the start of that line, or from within a long one
    std::string right;
};

class OutputCheck : public RunObserver {
public:
    OutputCheck(const OutputSpool& expected, RunObserver& reader) : expected_(expected), reader_(reader) {}

    Subscriptions get_subscriptions() const override { return {}; }
    bool on_output(Stream stream, std::string_view bytes) override;

    bool is_output_closed() const { return output_closed_; }
    std::vector<OutputDifference> get_differences() const;

private:
    struct Progress {
        uint64_t matched = 0;
        std::string mismatch;  // the first bytes that did not match
    };

    OutputDifference make_difference(Stream stream, const Progress& progress) const;

    const OutputSpool& expected_;
    RunObserver& reader_;
    std::array<Progress, 2> progress_;
    std::string chunk_;
    bool output_closed_ = false;
};

}  // namespace reprise
