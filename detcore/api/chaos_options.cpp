#include "detcore/api/chaos_options.hpp"

#include <chrono>

#include "base/decimal.hpp"
#include "base/error.hpp"
#include "base/fields.hpp"
#include "detcore/api/prng.hpp"

namespace reprise {

std::string to_text(const std::vector<Computation>& computations) {
    std::string text;
    for (const auto& [thread, event, duration] : computations)
        text +=
            fmt::format("{}{}:{}={}", text.empty() ? "" : ",", value(thread), event, duration / microsecond);
    return text;
}

std::vector<Computation> parse_computations(std::string_view text) {
    constexpr uint64_t max_microseconds = 86'400 * second / microsecond;
    std::vector<Computation> computations;
    do {
        std::string_view item = take_until(text, ',');
        const std::string subject = fmt::format("--compute {}", item);
        if (!item.contains(':') || !item.contains('='))
            fail("{}: expected THREAD:EVENT=MICROSECONDS", subject);
        const auto thread = static_cast<GuestId>(parse_decimal(take_until(item, ':'), subject, INT32_MAX));
        const uint64_t event = parse_decimal(take_until(item, '='), subject);
        const auto microseconds = static_cast<int64_t>(parse_decimal(item, subject, max_microseconds));
        computations.push_back({thread, event, microseconds * microsecond});
    } while (!text.empty());
    return computations;
}

// The start time only moves forward from `epoch`, so that no host file has an mtime in the future.
int64_t choose_start_time(int64_t epoch, std::optional<uint64_t> seed) {
    using namespace std::chrono;
    constexpr int64_t max_lead = 8 * second;
    constexpr int64_t week = nanoseconds(weeks(1)).count();
    if (!seed || epoch > INT64_MAX - 8 * week) return epoch;
    Prng prng("clock", *seed);
    const sys_time<nanoseconds> earliest{nanoseconds(epoch + max_lead)};
    const auto random_time = earliest + nanoseconds(prng.next_below(week));
    const year_month_day today = ceil<days>(earliest) - days(1);
    const std::array<sys_time<nanoseconds>, 8> boundaries{
        random_time,
        ceil<seconds>(random_time),
        ceil<seconds>(random_time),
        ceil<hours>(random_time),
        ceil<days>(random_time),
        ceil<days>(random_time),
        ceil<days>(random_time),
        sys_days((today.year() / today.month() + months(1)) / 1)};
    return prng.choose(boundaries).time_since_epoch().count() -
           prng.next_log_uniform(millisecond / 4, max_lead);
}

}  // namespace reprise
