// Compares walk_path with the kernel's path resolution.
#include "replay/log/path_walk.hpp"

#include <doctest/doctest.h>
#include <sys/stat.h>

#include <climits>

#include "base/files.hpp"
#include "tests/support/property.hpp"
#include "tests/support/scratch_directory.hpp"

namespace reprise {
namespace {

std::string walk_on_disk(const std::string& path, LastLink last_link = LastLink::follow) {
    HostNode node;
    return walk_path(path, last_link, [&node](const std::string& name, bool /*last*/) {
        struct stat status{};
        node = {.path = name, .target = try_read_link(name).value_or("")};
        if (::lstat(name.c_str(), &status) == 0) node.metadata = FileMetadata{.mode = status.st_mode};
        return &node;
    });
}

TEST_CASE("walk_path resolves paths as the kernel does") {
    const ScratchDirectory directory;
    directory.write("d/d/f", "");
    directory.write("f", "");
    for (const auto& [link, target] : std::vector<std::pair<std::string, std::string>>{
             {"l", "d/d"}, {"d/l", ".."}, {"d/d/l", directory / "l/"}, {"loop", "loop"}})
        REQUIRE(::symlink(target.c_str(), (directory / link).c_str()) == 0);

    CHECK(check_property([&] {
        std::string path = directory / "d";
        for (int i = 0; i < 4; ++i)
            path += *rc::gen::element<std::string>("/d", "/l", "/..", "/.", "/", "/f");
        std::array<char, PATH_MAX> resolved{};
        const bool exists = ::realpath(path.c_str(), resolved.data()) != nullptr;
        RC_PRE(exists);
        RC_ASSERT(walk_on_disk(path) == resolved.data());
    }));
    CHECK(walk_on_disk(directory / "l/l", LastLink::keep) == directory / "d/d/l");
    CHECK(walk_on_disk(directory / "l/none//more") == directory / "d/d/none/more");
    CHECK(walk_on_disk(directory / "loop") == directory / "loop");
    CHECK(walk_on_disk("/..") == "/");
}

}  // namespace
}  // namespace reprise
