// Finds the sites in a file and plans their detours. The result depends on the file alone.
#pragma once

#include "tracer/code/code_map.hpp"

namespace reprise {

class SiteFinder {
public:
    SiteFinder(UniqueFd file, uint64_t size) : elf_(std::move(file), size) {}
    SiteFinder(const SiteFinder&) = delete;
    SiteFinder& operator=(const SiteFinder&) = delete;

    // Every real cpuid, rdrand, rdseed and rdpid, in order.
    std::vector<Site> find_trap_sites();

    // The site at a file offset, with a detour if there is one that spares those of the `others`.
    // Its instruction has no length if the file is not known to have a site there.
    Site find_site(uint64_t offset, std::span<const Site> others);

    bool has_shrunk() const { return elf_.has_shrunk(); }

private:
    CodeMap& get_code_map();
    Site make_site(const Flow& flow, const Instruction& instruction, std::span<const Site> others);

    ElfFile elf_;
    std::optional<CodeMap> map_;
};

}  // namespace reprise
