// The lines of a real maps file.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace reprise {

struct MapsLine {
    uint64_t begin;
    uint64_t end;
    std::string_view access;  // such as r-xp
    uint64_t offset;
    uint64_t device;
    uint64_t inode;
    std::string_view name;

    uint64_t to_file_offset(uint64_t address) const { return offset + address - begin; }
};

std::vector<MapsLine> parse_mappings(std::string_view maps);

// Nothing if the address is in a private mapping, or in none.
std::optional<MapsLine> find_shared_mapping(std::string_view maps, uint64_t address);

}  // namespace reprise
