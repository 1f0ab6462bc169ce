// Passes on the output and the stacks that a second attempt at a replay adds to those of the first.
#pragma once

#include <algorithm>
#include <array>
#include <utility>

#include "detcore/api/run_observer.hpp"

namespace reprise {

class RepeatFilter : public RunObserver {
public:
    explicit RepeatFilter(RunObserver& reader) : reader_(reader) {}
    Subscriptions get_subscriptions() const override { return {}; }

    void restart() { positions_ = {}; }

    void on_stack(const Event& event, const Stack& stack) override {
        if (event.index > last_stack_event_) reader_.on_stack(event, stack);
        last_stack_event_ = std::max(last_stack_event_, event.index);
    }

    bool on_output(Stream stream, std::string_view bytes) override {
        uint64_t& position = positions_.at(std::to_underlying(stream));
        uint64_t& passed_size = passed_sizes_.at(std::to_underlying(stream));
        const uint64_t repeated_size = std::min(passed_size - position, bytes.size());
        position += bytes.size();
        passed_size = std::max(passed_size, position);
        return repeated_size == bytes.size() || reader_.on_output(stream, bytes.substr(repeated_size));
    }

private:
    RunObserver& reader_;
    std::array<uint64_t, 2> positions_{};
    std::array<uint64_t, 2> passed_sizes_{};
    uint64_t last_stack_event_ = 0;
};

}  // namespace reprise
