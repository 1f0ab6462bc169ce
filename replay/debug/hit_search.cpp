#include "replay/debug/hit_search.hpp"

#include <chrono>

#include "replay/debug/predecessor.hpp"

namespace reprise {
namespace {

// Searches ranges from the latest to the earliest. A range excludes its start.
class HitSearch {
public:
    HitSearch(ReplayCursor& cursor, const Traps& traps) : cursor_(cursor), traps_(traps) {}

    // If the range has many hits, it is divided.
    std::optional<TrapHit> search(const Position& start, std::span<const Move> moves) {
        if (std::optional<TrapHit> last_hit; moves.empty() || try_scan(start, moves, last_hit))
            return last_hit;
        if (moves.size() > 1) {
            const std::span first_half = moves.first(moves.size() / 2);
            return search(start + first_half, moves.subspan(first_half.size())).or_else([&] {
                return search(start, first_half);
            });
        }
        const auto& [condition, count] = moves.front();
        if (count == 1) {
            std::vector<Move> finer_moves = find_moves_before(cursor_, start, condition);
            finer_moves.push_back({condition, 1});
            return search(start, finer_moves);
        }
        // Where hits are dense, the last is likely to be near the end.
        constexpr uint64_t stride_growth = 16;
        for (uint64_t remaining = count, stride = 1; remaining > 0; stride *= stride_growth) {
            const Move part{condition, std::min(stride, remaining)};
            remaining -= part.count;
            if (auto hit = search(start + Move{condition, remaining}, std::span(&part, 1))) return hit;
        }
        return std::nullopt;
    }

    std::optional<TrapHit> find_hit_at_cursor(bool includes_breakpoints) const {
        const DebugStop& stop = cursor_.get_stop();
        if (includes_breakpoints && traps_.breakpoints.contains(stop.next_instruction) &&
            !stop.is_inside_instruction)
            return TrapHit{cursor_.get_position(), stop.thread};
        for (const Watchpoint& watchpoint : stop.watchpoints)
            if (traps_.watchpoints.contains(watchpoint))
                return TrapHit{cursor_.get_position(), stop.thread, watchpoint};
        return std::nullopt;
    }

private:
    // False if the hits cost more than dividing the range does.
    bool try_scan(const Position& start, std::span<const Move> moves, std::optional<TrapHit>& last_hit) {
        using std::chrono::steady_clock;
        const steady_clock::time_point seek_start = steady_clock::now();
        cursor_.seek(start);
        max_seek_duration_ = std::max(max_seek_duration_, steady_clock::now() - seek_start);
        const steady_clock::time_point deadline = steady_clock::now() + max_seek_duration_;
        constexpr uint64_t min_hit_count = 200;
        uint64_t hit_count = 0;
        const bool is_complete = cursor_.run_moves(moves, traps_, [&](bool is_last) {
            std::optional<TrapHit> hit = find_hit_at_cursor(!is_last || has_scanned_end_);
            if (!hit) return true;
            last_hit = std::move(hit);
            return ++hit_count < min_hit_count || steady_clock::now() < deadline;
        });
        has_scanned_end_ |= is_complete;
        return is_complete;
    }

    ReplayCursor& cursor_;
    const Traps& traps_;
    bool has_scanned_end_ = false;
    std::chrono::nanoseconds max_seek_duration_{};
};

}  // namespace

std::optional<TrapHit> find_last_hit(ReplayCursor& cursor, const Traps& traps, uint64_t first_interval,
                                     const Position& end) {
    if (traps == Traps{} || (end.interval == first_interval && end.moves.empty())) return std::nullopt;
    HitSearch search(cursor, traps);
    if (auto hit = search.search({end.interval}, end.moves)) return hit;
    // Without a checkpoint, each window costs a replay.
    constexpr uint64_t window_growth = 64;
    for (uint64_t interval = end.interval, window = window_growth; interval > first_interval;) {
        std::optional<uint64_t> start = cursor.find_checkpoint(interval - 1);
        if (!start) start = interval - std::min(interval, std::exchange(window, window * window_growth));
        const Move move{NextInterval{}, interval - std::max(*start, first_interval)};
        interval -= move.count;
        if (auto hit = search.search({interval}, std::span(&move, 1))) return hit;
    }
    cursor.seek({first_interval});
    std::optional<TrapHit> hit = search.find_hit_at_cursor(true);
    return hit && !hit->watchpoint ? hit : std::nullopt;
}

}  // namespace reprise
