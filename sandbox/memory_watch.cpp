#include "sandbox/memory_watch.hpp"

#include <condition_variable>
#include <mutex>

#include "sandbox/process_tree.hpp"

namespace reprise {
namespace {

constexpr std::chrono::milliseconds sample_interval{100};
constexpr int max_failed_samples = 3;

// False if a stop is requested meanwhile.
bool sleep_until_next_sample(const std::stop_token& stop) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any().wait_for(lock, stop, sample_interval, [] { return false; });
    return !stop.stop_requested();
}

void sample_until_fault(const std::stop_token& stop, pid_t supervisor, uint64_t bound,
                        const MemoryReader& reader, const FaultHandler& on_fault) {
    for (int failures = 0; sleep_until_next_sample(stop);) {
        std::optional<uint64_t> bytes;
        std::string cause;
        try {
            bytes = reader(supervisor);
        } catch (const std::exception& error) {
            cause = fmt::format(": {}", error.what());
        }
        failures = bytes ? 0 : failures + 1;
        if (failures == max_failed_samples)
            return on_fault(SessionFault::supervision,
                            fmt::format("the command's memory could not be measured {} times in a row{}",
                                        failures, cause));
        if (bytes && *bytes > bound)
            return on_fault(
                SessionFault::memory_bound,
                fmt::format("the command's processes hold {} bytes, which exceeds the memory limit of {}",
                            *bytes, bound));
    }
}

}  // namespace

std::jthread watch_memory(pid_t supervisor, uint64_t bound, MemoryReader reader, FaultHandler on_fault) {
    if (!reader) reader = get_descendant_rss;
    return std::jthread(sample_until_fault, supervisor, bound, std::move(reader), std::move(on_fault));
}

}  // namespace reprise
