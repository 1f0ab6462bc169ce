// The searches that minimise a finding.
#include "replay/analyze/shrink.hpp"

#include <doctest/doctest.h>

namespace reprise {

TEST_CASE("shrink keeps only the needed items, and exponential_search finds the last index") {
    std::vector<int> items(100);
    for (int i = 0; int& item : items) item = i++;
    shrink(items, 300, [](const std::vector<int>& rest) {
        return std::ranges::count(rest, 3) + std::ranges::count(rest, 70) == 2;
    });
    CHECK(items == std::vector{3, 70});
    CHECK(exponential_search(1000, 0, [](uint64_t n) { return n <= 37; }) == 37);
    CHECK(exponential_search(1000, 0, [](uint64_t) { return true; }) == 1000);
    CHECK(exponential_search(1000, 1, [](uint64_t n) { return n != 2 && n <= 37; }) == 37);
}

}  // namespace reprise
