#include "detcore/api/diagnostics.hpp"

#include <algorithm>

namespace reprise {
namespace {

// Bounded, since a guest can generate any number of distinct strings.
void insert_unique(std::vector<std::string>& sorted, std::string_view text) {
    constexpr size_t max_entries = 1000;
    const auto position = std::lower_bound(sorted.begin(), sorted.end(), text);
    if (sorted.size() < max_entries && (position == sorted.end() || *position != text))
        sorted.emplace(position, text);
}

}  // namespace

void Diagnostics::note_uncontrolled(std::string_view what) { insert_unique(result_.uncontrolled, what); }

void Diagnostics::hint(std::string_view sentence) { insert_unique(result_.hints, sentence); }

}  // namespace reprise
