#include <cstdlib>

#include "hostinput/input_set.hpp"
#include "tests/fuzz/target.hpp"

void reprise::read_input(const std::string& file, std::string_view bytes) {
    const HostInputSet set = HostInputSet::from_log(parse_host_input_log(bytes, file));
    if (HostInputSet::from_json(to_json(set), file) != set) std::abort();
}
