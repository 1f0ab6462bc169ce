#include "tests/support/fixtures.hpp"

#include <sys/stat.h>

#include <filesystem>
#include <sstream>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/sha256.hpp"
#include "base/text.hpp"
#include "tests/support/command.hpp"

namespace reprise {
namespace {

const ScratchDirectory& get_public_directory() {
    static const ScratchDirectory directory;
    return directory;
}

std::string copy_to_public_directory(const std::filesystem::path& origin, const std::string& name) {
    if (is_directory(origin)) {
        for (const auto& entry : std::filesystem::directory_iterator(origin))
            copy_to_public_directory(entry.path(), name / entry.path().filename());
        return get_public_directory().make_directory(name);
    }
    if (get_public_directory().exists(name)) return get_public_directory() / name;
    return get_public_directory().write(name, read_file(origin),
                                        ::access(origin.c_str(), X_OK) == 0 ? 0755 : 0644);
}

Arguments parse_cflags_comment(std::string_view source) {
    constexpr std::string_view marker = "CFLAGS:";
    const size_t start = source.find(marker);
    if (start == std::string_view::npos) return {};
    source.remove_prefix(start + marker.size());
    std::istringstream line{std::string(source.substr(0, source.find('\n')))};
    Arguments flags;
    for (std::string flag; line >> flag;) flags.push_back(flag);
    return flags;
}

std::string get_short_digest(std::string_view bytes) { return to_hex(sha256(bytes)).substr(0, 12); }

std::string compile_source(const std::filesystem::path& source, const Arguments& flags) {
    Arguments command{source.extension() == ".c" ? "gcc" : "g++", "-O1", "-g", "-pthread", source};
    for (const Arguments& more : {parse_cflags_comment(read_file(source)), flags})
        command.insert(command.end(), more.begin(), more.end());

    std::string program =
        get_public_directory().make_directory(get_short_digest(shell_join(command))) / source.stem();
    if (::access(program.c_str(), X_OK) == 0) return program;
    command.insert(command.end(), {"-o", program});
    const CommandResult result = run_native(command);
    if (result.status != 0) fail("{} failed:\n{}", shell_join(command), result.err);
    ::chmod(program.c_str(), 0755);
    return program;
}

}  // namespace

std::string get_fixture_path(std::string_view name) {
    return copy_to_public_directory(fmt::format("{}/{}", REPRISE_FIXTURES, name),
                                    fmt::format("fixtures/{}", name));
}

std::string compile_guest(std::string_view name, const std::vector<std::string>& flags) {
    // A guest may include the headers beside it.
    const std::filesystem::path directory = (std::filesystem::path(REPRISE_FIXTURES) / name).parent_path();
    Arguments all_flags = flags;
    all_flags.push_back("-I" + directory.string());
    return compile_source(get_fixture_path(name), all_flags);
}

std::string compile_c_guest(std::string_view source, const std::vector<std::string>& flags) {
    return compile_source(get_public_directory().write(get_short_digest(source) + "/guest.c", source), flags);
}

const std::string& get_reprise_path() {
    static const std::string path = copy_to_public_directory(REPRISE_PROGRAMS "/reprise", "bin/reprise");
    return path;
}

const std::string& get_lockdown_path() {
    static const std::string path = copy_to_public_directory(REPRISE_PROGRAMS "/lockdown", "bin/lockdown");
    return path;
}

}  // namespace reprise
