#include "detcore/sched/timing_stream.hpp"

#include <utility>

namespace reprise {
namespace {

constexpr uint64_t encode_zigzag(int64_t number) {
    return static_cast<uint64_t>(number) << 1 ^ static_cast<uint64_t>(number >> 63);
}
constexpr int64_t decode_zigzag(uint64_t number) { return static_cast<int64_t>(number >> 1 ^ -(number & 1)); }

}  // namespace

void TimingStream::write_number(uint64_t number) {
    for (; number >= 0x80; number >>= 7) output_ += static_cast<char>(number | 0x80);
    output_ += static_cast<char>(number);
}

// A damaged stream gives wrong numbers, and the run then leaves it.
uint64_t TimingStream::read_number() {
    uint64_t number = 0;
    for (int shift = 0; shift < 64 && !input_.empty(); shift += 7) {
        const auto byte = static_cast<uint8_t>(input_.front());
        input_.remove_prefix(1);
        number |= uint64_t{byte & 0x7fU} << shift;
        if (byte < 0x80) break;
    }
    return number;
}

void TimingStream::cycle() {
    for (const TimingEntry& entry : log_.output) {
        const int64_t actor = std::to_underlying(entry.actor);
        write_number(encode_zigzag(actor - std::exchange(last_output_actor_, actor)));
        write_number(encode_zigzag(entry.value));
        if (entry.actor != Actor::measurement) write_number(entry.step_count);
    }
    log_.output.clear();

    const std::vector unread(
        log_.input.begin() + std::min(std::exchange(log_.input_index, 0), log_.input.size()),
        log_.input.end());
    log_.input.clear();
    for (const TimingEntry& entry : unread) log_.input.push_back(entry);
    while (!input_.empty() && !log_.input.full()) {
        last_input_actor_ = static_cast<int32_t>(static_cast<uint64_t>(last_input_actor_) +
                                                 static_cast<uint64_t>(decode_zigzag(read_number())));
        TimingEntry entry{static_cast<Actor>(last_input_actor_), 1, decode_zigzag(read_number())};
        if (entry.actor != Actor::measurement) {
            constexpr int64_t max_gap = INT64_MAX / microsecond;
            entry.value = std::clamp<int64_t>(entry.value, 0, max_gap);
            entry.step_count = static_cast<uint32_t>(read_number());
        }
        log_.input.push_back(entry);
    }
    log_.has_more_input = !input_.empty();
}

}  // namespace reprise
