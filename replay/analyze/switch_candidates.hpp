// The points at which a delay reverses the order of two threads' conflicting operations, as a traced run
// shows.
#pragma once

#include "replay/analyze/event_collector.hpp"

namespace reprise {

class SwitchCandidates {
public:
    // Runs the command once.
    explicit SwitchCandidates(TrialRunner& trials);

    bool empty() const { return phases_.empty(); }

    // The switches of the `index`-th attempt. The first attempts delay one thread at each distinct operation
    // in turn; the next also delay the thread that overtakes it; later ones sample among all occurrences.
    std::vector<Switch> choose_switches(uint64_t index) const;

private:
    // A stretch of the run with several threads. A suite has one for each concurrent test, and an attempt
    // makes switches in all of them.
    struct Phase {
        std::vector<Switch> distinct_switches;  // the most promising first
        std::vector<std::array<Switch, 2>> distinct_pairs;
        std::vector<std::vector<Switch>> samples;  // non-empty lists of all switches, by kind of operation
        std::vector<Switch> overtaking_switches;   // stop a thread that overtakes a delayed one
    };

    std::vector<Phase> phases_;
    int64_t max_delay_;
};

}  // namespace reprise
