#include "replay/debug/predecessor.hpp"

#include "tracer/code/displaced_code.hpp"

namespace reprise {
namespace {

// The instructions at which a thread has arrived by single steps.
class StepTrace {
public:
    void add_arrival(GuestAddress from, GuestAddress to) {
        Arrivals& arrivals = arrivals_[to];
        arrivals.count++;
        arrivals.last_step = ++step_count_;
        arrivals.sources.insert(from);
    }

    uint64_t count_arrivals(GuestAddress address) const { return arrivals_.at(address).count; }

    // The most frequent of those where a counter is quick. The last arrival there is likely to be late.
    GuestAddress choose_counted_address(const StoppedProcess& process) const {
        const auto rank = [&](const auto& entry) {
            return std::tuple(has_room_for_jump(process, entry.first), entry.second.count,
                              entry.second.last_step);
        };
        std::vector<std::pair<decltype(rank(*arrivals_.begin())), GuestAddress>> ranked;
        ranked.reserve(arrivals_.size());
        for (const auto& entry : arrivals_) ranked.emplace_back(rank(entry), entry.first);
        return std::ranges::max(ranked).second;
    }

private:
    struct Arrivals {
        uint64_t count = 0;
        uint64_t last_step = 0;
        std::set<GuestAddress> sources;
    };

    // Each jump into the middle of the displaced instructions would cost a stop.
    bool has_room_for_jump(const StoppedProcess& process, GuestAddress address) const {
        const std::vector<Instruction> displaced =
            plan_displacement(process.read_memory(address, near_jump_size + max_instruction_length), address);
        for (size_t index = 1; index < displaced.size(); index++) {
            const auto inner = arrivals_.find(GuestAddress{displaced[index].address});
            if (inner != arrivals_.end() &&
                inner->second.sources != std::set{GuestAddress{displaced[index - 1].address}})
                return false;
        }
        return !displaced.empty();
    }

    std::map<GuestAddress, Arrivals> arrivals_;
    uint64_t step_count_ = 0;
};

// Alternates between single steps and skipping to the last arrival, before the goal, at an address among
// them.
class PredecessorSearch {
public:
    PredecessorSearch(ReplayCursor& cursor, const Position& start, const StopCondition& goal)
        : cursor_(cursor), position_(start), goal_(goal) {}

    Position run() {
        cursor_.seek(position_);
        if (std::holds_alternative<NextInterval>(goal_)) end_address_ = cursor_.get_stop().end_address;
        if (end_address_ != GuestAddress::null) {
            const uint64_t count = count_arrivals(end_address_);
            position_.append({end_address_, count});
        }
        constexpr uint64_t first_step_count = 64;
        for (uint64_t step_count = first_step_count;;) {
            cursor_.seek(position_);
            StepTrace trace;
            for (uint64_t step = 0; step < step_count; step++) {
                const GuestAddress from = cursor_.get_stop().next_instruction;
                if (run_to_next_stop({.is_single_step = true})) return position_ + Move{SingleStep{}, step};
                trace.add_arrival(from, cursor_.get_stop().next_instruction);
            }
            const GuestAddress address = trace.choose_counted_address(cursor_.get_process());
            const uint64_t count = count_arrivals(address);
            position_.append({address, trace.count_arrivals(address) + count});
            // Each round costs a run to the goal, so code without loops is better stepped through.
            constexpr uint64_t max_step_count = 2048;
            if (count == 0) step_count = std::min(2 * step_count, max_step_count);
        }
    }

private:
    // True if that is the goal.
    bool run_to_next_stop(ResumeRequest request) {
        request.stop_interval = position_.interval + 1;
        add_condition(request, goal_);
        const DebugStop& stop = cursor_.get_stop();
        return !cursor_.advance(request) || stop.interval != position_.interval ||
               stop.next_instruction == GuestAddress::null || satisfies(stop, goal_);
    }

    // From the cursor's position on, without one that coincides with the goal.
    uint64_t count_arrivals(GuestAddress address) {
        ResumeRequest request{.counter = ArrivalCounter{address}};
        if (end_address_ != GuestAddress::null && end_address_ != address)
            request.traps.breakpoints = {end_address_};
        const DebugStop& stop = cursor_.get_stop();
        uint64_t count = 0;
        for (bool is_at_goal = false; !is_at_goal; count += stop.arrival_count)
            is_at_goal = run_to_next_stop(request);
        const bool is_at_end =
            stop.interval != position_.interval || stop.next_instruction == GuestAddress::null;
        const bool ends_there = is_at_end ? address == end_address_ || address == stop.end_address
                                          : address == stop.next_instruction;
        return ends_there && count > 0 ? count - 1 : count;
    }

    ReplayCursor& cursor_;
    Position position_;
    const StopCondition goal_;
    GuestAddress end_address_ = GuestAddress::null;
};

}  // namespace

std::vector<Move> find_moves_before(ReplayCursor& cursor, const Position& start, const StopCondition& goal) {
    return start.find_moves_to(PredecessorSearch(cursor, start, goal).run()).value();
}

Position find_previous_position(ReplayCursor& cursor, Position position) {
    const StopCondition condition = position.retract();
    return std::holds_alternative<SingleStep>(condition)
               ? position
               : PredecessorSearch(cursor, position, condition).run();
}

Position find_last_position(ReplayCursor& cursor, uint64_t interval) {
    return PredecessorSearch(cursor, {interval}, NextInterval{}).run();
}

}  // namespace reprise
