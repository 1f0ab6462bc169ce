#include "replay/analyze/vary_factor.hpp"

#include "replay/analyze/test_runners.hpp"

namespace reprise {
namespace {

// The tables' sizes are coprime to the periods by which SeedPlanner assigns seeds, so every entry is reached.

// Zones far from UTC on either side, with odd offsets, and with daylight saving in either hemisphere.
constexpr std::array time_zones{"Pacific/Kiritimati", "America/Los_Angeles", "Asia/Kathmandu",
                                "Europe/London",      "Australia/Lord_Howe", "Pacific/Pago_Pago",
                                "America/Santiago"};

// Other collations, a dotless i, decimal commas, other digits, and no UTF-8.
constexpr std::array locales{"en_US.UTF-8", "sv_SE.UTF-8", "tr_TR.UTF-8", "de_DE.UTF-8",
                             "C",           "ar_EG.UTF-8", "ja_JP.UTF-8"};

// Runtimes size their thread pools by the count, so large ones are slow and rare.
constexpr auto cpu_counts = std::to_array<uint32_t>({64, 4, 8, 2, 3, 4, 1, 4, 2, 16, 4});

// Kernel ticks at 100, 250 and 1000 Hz, and a file system with whole seconds.
constexpr std::array file_time_granularities{
    millisecond,     10 * millisecond, 4 * millisecond, 10 * millisecond,
    4 * millisecond, 10 * millisecond, second};

}  // namespace

void vary_factor(RunOptions& options, Factor factor, uint64_t seed) {
    const auto pick = [seed](const auto& table) { return table[seed % table.size()]; };
    std::optional<Environment>& environment = options.session.environment;
    if (!environment) environment = base_environment(BaseEnvironment::minimal);
    switch (factor) {
        case Factor::test_order: shuffle_tests(*environment, seed); break;
        case Factor::timezone: set_variable(*environment, "TZ", pick(time_zones)); break;
        case Factor::locale: set_variable(*environment, "LC_ALL", pick(locales)); break;
        case Factor::directory_order: options.chaos.directory_order = seed; break;
        case Factor::clock: options.chaos.clock = seed; break;
        case Factor::entropy: options.rng_seed = seed; break;
        case Factor::addresses: options.chaos.addresses = seed; break;
        case Factor::file_time_granularity:
            options.chaos.file_time_granularity = pick(file_time_granularities);
            break;
        case Factor::io_chunking: options.chaos.io_chunking = seed; break;
        case Factor::cpu_count: options.cpus.count = pick(cpu_counts); break;
        case Factor::cpu_speed: break;
        case Factor::schedule: options.chaos.schedule = true; options.sched_seed = seed;
    }
}

}  // namespace reprise
