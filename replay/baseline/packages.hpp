// Recognizes the files of npm, Python, Ruby, Cargo, Go, Maven and Gradle packages by their paths.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace reprise {

struct PackagePath {
    std::string name;
    std::string version;  // if the path has one
    std::string member;   // the path within the package, without the version; empty for the package itself

    bool operator==(const PackagePath&) const = default;
};

// `path` must be normalized and absolute.
std::optional<PackagePath> find_package(std::string_view path);

}  // namespace reprise
