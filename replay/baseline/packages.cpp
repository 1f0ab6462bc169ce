#include "replay/baseline/packages.hpp"

#include <array>
#include <cctype>

#include "base/fields.hpp"

namespace reprise {
namespace {

// Each parser gets the part of the path that follows its marker.
using PackageParser = std::optional<PackagePath> (*)(std::string_view);

PackagePath make_package_path(std::string_view name, std::string_view version, std::string_view member) {
    PackagePath package{std::string(name), std::string(version), std::string(member)};
    if (const size_t start = member.find(version); start != std::string_view::npos)
        package.member.erase(start, version.size());
    return package;
}

// NAME/... or @SCOPE/NAME/...
std::optional<PackagePath> parse_npm_path(std::string_view path) {
    std::string name(take_until(path, '/'));
    if (name.starts_with('.') || (name.starts_with('@') && path.empty())) return std::nullopt;
    if (name.starts_with('@')) name.append("/").append(take_until(path, '/'));
    return make_package_path(name, "", path);
}

// NAME/..., NAME.py, NAME.cpython-311-x86_64-linux-gnu.so or NAME-VERSION.dist-info/...
std::optional<PackagePath> parse_python_path(std::string_view path) {
    const std::string_view entry = take_until(path, '/');
    std::string name(entry.substr(0, entry.find_first_of(".-")));
    if (name.empty() || name == "__pycache__") return std::nullopt;
    for (char& letter : name) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
    const std::string_view suffix = entry.substr(name.size());
    const bool has_version = suffix.starts_with('-') && suffix.ends_with("-info") && suffix.contains('.');
    if (has_version) return make_package_path(name, suffix.substr(1, suffix.rfind('.') - 1), path);
    return make_package_path(name, "", path.empty() ? suffix : path);
}

// NAME-VERSION/..., where NAME may contain hyphens.
std::optional<PackagePath> parse_versioned_path(std::string_view path) {
    const std::string_view entry = take_until(path, '/');
    const size_t hyphen = entry.rfind('-', entry.find('.'));
    if (hyphen == std::string_view::npos || !entry.contains('.')) return std::nullopt;
    return make_package_path(entry.substr(0, hyphen), entry.substr(hyphen + 1), path);
}

// REGISTRY/NAME-VERSION/...
std::optional<PackagePath> parse_cargo_path(std::string_view path) {
    take_until(path, '/');
    return parse_versioned_path(path);
}

// MODULE/PATH@VERSION/...
std::optional<PackagePath> parse_go_path(std::string_view path) {
    if (!path.contains('@') || path.starts_with("cache/")) return std::nullopt;
    const std::string_view name = take_until(path, '@');
    const std::string_view version = take_until(path, '/');
    return make_package_path(name, version, path);
}

// GROUP/.../ARTIFACT/VERSION/FILE. Gradle has a directory named by a hash before FILE.
std::optional<PackagePath> parse_maven_path(std::string_view path) {
    const std::string_view file = path.substr(path.rfind('/') + 1);
    for (std::string_view artifact = take_until(path, '/'); path.contains('/');) {
        const std::string_view version = take_until(path, '/');
        if (file.starts_with(std::string(artifact).append("-").append(version)))
            return make_package_path(artifact, version, file);
        artifact = version;
    }
    return std::nullopt;
}

struct PackageLayout {
    std::string_view marker;
    PackageParser parse;
};

constexpr std::array package_layouts{
    PackageLayout{"/node_modules/", parse_npm_path},     PackageLayout{"/site-packages/", parse_python_path},
    PackageLayout{"/dist-packages/", parse_python_path}, PackageLayout{"/gems/", parse_versioned_path},
    PackageLayout{"/registry/src/", parse_cargo_path},   PackageLayout{"/pkg/mod/", parse_go_path},
    PackageLayout{"/.m2/repository/", parse_maven_path}, PackageLayout{"/files-2.1/", parse_maven_path},
};

}  // namespace

std::optional<PackagePath> find_package(std::string_view path) {
    // Packages nest, and the innermost owns the file.
    for (const auto& [marker, parse] : package_layouts)
        if (const size_t start = path.rfind(marker); start != std::string_view::npos)
            return parse(path.substr(start + marker.size()));
    return std::nullopt;
}

}  // namespace reprise
