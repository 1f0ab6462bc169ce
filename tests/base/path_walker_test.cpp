#include "base/path_walker.hpp"

#include <doctest/doctest.h>

namespace reprise {
namespace {

TEST_CASE("PathWalker splices a symlink target in front of the remaining components") {
    PathWalker walker("//link//file");
    CHECK(walker.next() == "link");
    REQUIRE(walker.follow_link("a/..", PathWalker::TrailingSlash::drop));
    for (const std::string_view expected : {"a", "..", "file"}) CHECK(walker.next() == expected);
    CHECK(!walker.next());
}

TEST_CASE("PathWalker keeps the trailing slash of a symlink on request") {
    for (const auto trailing_slash : {PathWalker::TrailingSlash::drop, PathWalker::TrailingSlash::keep}) {
        PathWalker walker("link/");
        walker.next();
        REQUIRE(walker.follow_link("target", trailing_slash));
        CHECK(walker.get_unresolved().ends_with('/') == (trailing_slash == PathWalker::TrailingSlash::keep));
    }
}

TEST_CASE("PathWalker follows 40 symlinks and rejects the next") {
    PathWalker walker("loop", 39);
    walker.next();
    CHECK(walker.follow_link("loop", PathWalker::TrailingSlash::drop));
    walker.next();
    CHECK(!walker.follow_link("loop", PathWalker::TrailingSlash::drop));
}

}  // namespace
}  // namespace reprise
