#include "detcore/api/host_info.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/fields.hpp"
#include "base/unique_fd.hpp"
#include "detcore/abi/segment_state.hpp"
#include "tracer/stub_segment.hpp"

namespace reprise {
namespace {

// As the guest's cpuid has them.
std::string remove_hidden_features(std::string_view features) {
    constexpr std::array<std::string_view, 7> hidden = {"rdrand", "rdseed",  "rdpid",     "hle",
                                                        "rtm",    "waitpkg", "hybrid_cpu"};
    std::string shown;
    while (!features.empty()) {
        const std::string_view name = take_until(features, ' ');
        if (!name.starts_with("amx_") && std::ranges::find(hidden, name) == hidden.end())
            shown.append(shown.empty() ? "" : " ").append(name);
    }
    return shown;
}

// One read gives the first processor, and spares the kernel asking every other for its speed.
std::string read_processor_info() {
    std::array<char, 4096> bytes{};
    const UniqueFd file(::open("/proc/cpuinfo", O_RDONLY | O_CLOEXEC));
    const ssize_t size = ::read(file.get(), bytes.data(), bytes.size());
    const std::string_view first(bytes.data(), static_cast<size_t>(std::max<ssize_t>(size, 0)));
    std::string lines;
    for (const std::string_view label : {"vendor_id\t: ", "cpu family\t: ", "model\t\t: ", "model name\t: ",
                                         "stepping\t: ", "cpuid level\t: ", "address sizes\t: "})
        lines += fmt::format("{}{}\n", label, find_labeled_value(first, label));
    constexpr std::string_view features = "flags\t\t: ";
    return lines +
           fmt::format("{}{}\n", features, remove_hidden_features(find_labeled_value(first, features)));
}

uint32_t get_cache_kib(int name) { return static_cast<uint32_t>(std::max(::sysconf(name), 0L) >> 10); }

}  // namespace

HostInfo query_host_info() {
    utsname names{};
    ::uname(&names);
    std::vector<uint32_t> groups(static_cast<size_t>(::getgroups(0, nullptr)));
    groups.resize(
        static_cast<size_t>(std::max(::getgroups(static_cast<int>(groups.size()), groups.data()), 0)));
    return {.kernel_release = names.release,
            .processor = read_processor_info(),
            .cache_kib = {get_cache_kib(_SC_LEVEL1_DCACHE_SIZE), get_cache_kib(_SC_LEVEL1_ICACHE_SIZE),
                          get_cache_kib(_SC_LEVEL2_CACHE_SIZE), get_cache_kib(_SC_LEVEL3_CACHE_SIZE)},
            .user = ::geteuid(),
            .group = ::getegid(),
            .groups = std::move(groups),
            .stub_segment_size = StubSegment::compute_size(sizeof(SegmentState))};
}

}  // namespace reprise
