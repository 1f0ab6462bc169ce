#include "detcore/stub/process/address_space.hpp"

#include "detcore/stub/runtime/runtime.hpp"

namespace reprise::stub {

uint64_t AddressSpace::find_free_range(Range area, uint64_t size, uint64_t alignment) const {
    uint64_t ceiling = area.end;
    const auto fit_above = [&](uint64_t floor) {
        const uint64_t candidate = (ceiling - size) & ~(alignment - 1);
        return size <= ceiling && candidate >= std::max(floor, area.begin) ? candidate : 0;
    };
    for (const Range& range : std::span(reserved_).first(count_)) {
        if (const uint64_t candidate = fit_above(range.end)) return candidate;
        ceiling = std::min(ceiling, range.begin);
    }
    return fit_above(0);
}

void AddressSpace::replace(size_t first, size_t last, std::initializer_list<Range> replacements) {
    const auto is_nonempty = [](Range range) { return range.begin < range.end; };
    const auto added = static_cast<size_t>(std::ranges::count_if(replacements, is_nonempty));
    if (count_ + added - (last - first) > reserved_.size())
        abort_unsupported("a process has more than 65,535 separate mappings");
    std::memmove(reserved_.data() + first + added, reserved_.data() + last, (count_ - last) * sizeof(Range));
    std::ranges::copy_if(replacements, reserved_.begin() + first, is_nonempty);
    count_ = count_ + added - (last - first);
}

void AddressSpace::invalidate_backings(Range range) {
    backings.erase_if(
        [&](const PageBacking& backing) { return range.overlaps({backing.page, backing.page + 1}); });
}

void AddressSpace::reserve(Range range) {
    invalidate_backings(range);
    const std::span ranges = std::span(reserved_).first(count_);
    const auto first =
        std::ranges::partition_point(ranges, [&](Range other) { return other.begin > range.end; });
    const auto last =
        std::ranges::partition_point(ranges, [&](Range other) { return other.end >= range.begin; });
    if (first < last) range = {std::min(range.begin, last[-1].begin), std::max(range.end, first->end)};
    replace(static_cast<size_t>(first - ranges.begin()), static_cast<size_t>(last - ranges.begin()), {range});
}

void AddressSpace::release(Range range) {
    invalidate_backings(range);
    const std::span ranges = std::span(reserved_).first(count_);
    const auto first =
        std::ranges::partition_point(ranges, [&](Range other) { return other.begin >= range.end; });
    const auto last =
        std::ranges::partition_point(ranges, [&](Range other) { return other.end > range.begin; });
    if (first >= last) return;
    replace(static_cast<size_t>(first - ranges.begin()), static_cast<size_t>(last - ranges.begin()),
            {{range.end, first->end}, {last[-1].begin, range.begin}});
}

}  // namespace reprise::stub
