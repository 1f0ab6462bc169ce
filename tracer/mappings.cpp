#include "tracer/mappings.hpp"

#include <sys/sysmacros.h>

#include "base/fields.hpp"

namespace reprise {
namespace {

uint64_t take_number(std::string_view& line, char separator, int base = 16) {
    return parse_number<uint64_t>(take_until(line, separator), base).value_or(0);
}

MapsLine parse_mapping(std::string_view line) {
    MapsLine mapping{take_number(line, '-'), take_number(line, ' '), take_until(line, ' '),
                     take_number(line, ' ')};
    const auto major = static_cast<unsigned>(take_number(line, ':'));
    mapping.device = makedev(major, static_cast<unsigned>(take_number(line, ' ')));
    mapping.inode = take_number(line, ' ', 10);
    mapping.name = line.substr(std::min(line.find_first_not_of(' '), line.size()));
    return mapping;
}

}  // namespace

std::vector<MapsLine> parse_mappings(std::string_view maps) {
    std::vector<MapsLine> mappings;
    while (!maps.empty()) mappings.push_back(parse_mapping(take_until(maps, '\n')));
    return mappings;
}

std::optional<MapsLine> find_shared_mapping(std::string_view maps, uint64_t address) {
    while (!maps.empty()) {
        const std::string_view line = take_until(maps, '\n');
        std::string_view range = line;
        if (address < take_number(range, '-')) break;
        if (address >= take_number(range, ' ')) continue;
        if (const MapsLine mapping = parse_mapping(line); mapping.access.ends_with('s')) return mapping;
    }
    return std::nullopt;
}

}  // namespace reprise
