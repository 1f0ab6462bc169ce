#include "replay/recording/cpu_features.hpp"

#include <algorithm>
#include <sstream>

namespace reprise {
namespace {

// Other flags describe performance, the kernel or the hypervisor; no program fails without them.
bool adds_instructions(const std::string& flag) {
    constexpr std::string_view names =
        " 3dnow 3dnowext abm adx aes bmi1 bmi2 clflushopt clwb clzero cx16 f16c fma fma4 fsgsbase gfni"
        " lahf_lm movbe movdir64b movdiri pclmulqdq pni popcnt rdtscp serialize sha_ni sha512 sm3 sm4 sse4_1"
        " sse4_2 sse4a ssse3 tbm vaes vpclmulqdq xgetbv1 xop xsave xsavec xsaveopt ";
    return flag.starts_with("avx") || names.contains(" " + flag + " ");
}

}  // namespace

std::vector<std::string> get_isa_extensions(const HostInfo& host) {
    std::istringstream words(host.processor.substr(host.processor.rfind("\nflags") + 1));
    std::vector<std::string> features;
    for (std::string word; words >> word;)
        if (adds_instructions(word)) features.push_back(word);
    std::ranges::sort(features);
    return features;
}

}  // namespace reprise
