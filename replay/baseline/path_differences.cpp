#include "replay/baseline/path_differences.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <iterator>
#include <map>

#include "base/paths.hpp"
#include "replay/baseline/packages.hpp"

namespace reprise {
namespace {

bool has_different_content(const PathInput& before, const PathInput& after) {
    if (!S_ISREG(before.mode) || !S_ISREG(after.mode)) return false;
    if (before.size != after.size) return true;
    if (before.digest && after.digest) return before.digest != after.digest;
    return before.read_digest != 0 && after.read_digest != 0 && before.read_digest != after.read_digest;
}

// The permissions of group and others follow each runner's umask.
bool has_different_mode(const PathInput& before, const PathInput& after) {
    return before.mode != 0 && after.mode != 0 && ((before.mode ^ after.mode) & (S_IFMT | S_IRWXU)) != 0;
}

// The names that `directory` has and `other` lacks, except those that either guest added or removed.
std::vector<std::string> find_extra_names(const PathInput& directory, const PathInput& other) {
    std::vector<std::string> names;
    if (!directory.names || !other.names) return names;
    std::ranges::set_difference(*directory.names, *other.names, std::back_inserter(names));
    std::erase_if(names, [&](const std::string& name) {
        return std::ranges::binary_search(directory.rebound_names, name) ||
               std::ranges::binary_search(other.rebound_names, name);
    });
    return names;
}

// Identifies a program or a package's file that has moved, as when its directory is named by its version.
std::optional<std::string> get_relocatable_name(const PathInput& input) {
    if (!S_ISREG(input.mode)) return std::nullopt;
    if (const auto package = find_package(input.path)) return package->name + "//" + package->member;
    if (input.is_program) return input.path.substr(input.path.rfind('/') + 1);
    return std::nullopt;
}

// Whether `run` found a host file below `path`.
bool has_descendant(const InputProfile& run, const std::string& path) {
    const std::string prefix = path + "/";
    for (auto input = std::ranges::lower_bound(run.paths, prefix, {}, &PathInput::path);
         input != run.paths.end() && input->path.starts_with(prefix); ++input)
        if (input->exists && !input->is_installed_by_guest) return true;
    return false;
}

class PathMatcher {
public:
    PathMatcher(const InputProfile& before, const InputProfile& after) : before_(before), after_(after) {
        for (const PathInput& input : before.paths) unmatched_before_.push_back(&input);
        for (const PathInput& input : after.paths) unmatched_after_.push_back(&input);
    }

    std::vector<PathDifference> find_differences() && {
        match_by([](const PathInput& input, const InputProfile& run) {
            return std::optional(to_relative_path(input.path, run));
        });
        match_by([](const PathInput& input, const InputProfile&) { return std::optional(input.path); });
        match_by([](const PathInput& input, const InputProfile&) { return get_relocatable_name(input); });

        for (const PathInput* input : unmatched_before_)
            if (const auto directory = find_implied_directory(*input, before_, after_))
                compare(*input, *directory);
        for (const PathInput* input : unmatched_after_)
            if (const auto directory = find_implied_directory(*input, after_, before_))
                compare(*directory, *input);
        return std::move(differences_);
    }

private:
    // Compares the unmatched paths that have the same key. A file that only one run found may have moved, and
    // so stays unmatched.
    template <typename GetKey>
    void match_by(GetKey get_key) {
        std::multimap<std::optional<std::string>, const PathInput*> candidates;
        for (const PathInput* input : unmatched_before_) candidates.emplace(get_key(*input, before_), input);
        std::erase_if(unmatched_after_, [&](const PathInput* input) {
            const std::optional<std::string> key = get_key(*input, after_);
            const auto match = candidates.lower_bound(key);
            if (!key || match == candidates.end() || match->first != key) return false;
            compare(*match->second, *input);
            const bool has_vanished = match->second->exists && !input->exists;
            const bool has_appeared = !match->second->exists && input->exists;
            if (!has_vanished) candidates.erase(match);
            return !has_appeared;
        });
        unmatched_before_.clear();
        for (const auto& [key, input] : candidates) unmatched_before_.push_back(input);
    }

    // A directory that `run` did not find, and that `other_run` used without looking it up itself.
    static std::optional<PathInput> find_implied_directory(const PathInput& input, const InputProfile& run,
                                                           const InputProfile& other_run) {
        if (input.exists) return std::nullopt;
        std::string path = to_relative_path(input.path, run);
        if (!path.starts_with('/')) path = join_path(other_run.setup.directory, path);
        if (!has_descendant(other_run, path)) return std::nullopt;
        return PathInput{.path = path, .exists = true, .proximity = input.proximity};
    }

    void compare(const PathInput& before, const PathInput& after) {
        const auto add = [&](FileChange change) { differences_.push_back({change, before, after}); };
        if (before.exists != after.exists)
            return add(after.exists ? FileChange::appeared : FileChange::vanished);
        if (before.target && after.target && before.target != after.target &&
            to_relative_path(*before.target, before_) != to_relative_path(*after.target, after_))
            return add(FileChange::link);
        if (has_different_content(before, after)) return add(FileChange::content);
        if (has_different_mode(before, after)) return add(FileChange::metadata);

        std::vector<std::string> added = find_extra_names(after, before);
        std::vector<std::string> removed = find_extra_names(before, after);
        if (!added.empty() || !removed.empty())
            differences_.push_back(
                {FileChange::listing, before, after, std::move(added), std::move(removed)});
    }

    const InputProfile& before_;
    const InputProfile& after_;
    std::vector<const PathInput*> unmatched_before_;
    std::vector<const PathInput*> unmatched_after_;
    std::vector<PathDifference> differences_;
};

}  // namespace

std::vector<PathDifference> find_path_differences(const InputProfile& before, const InputProfile& after) {
    return PathMatcher(before, after).find_differences();
}

std::string to_relative_path(const std::string& path, const InputProfile& run) {
    const std::string& directory = run.setup.directory;
    if (directory == "/" || !is_within(path, directory)) return path;
    return path == directory ? "." : path.substr(directory.size() + 1);
}

}  // namespace reprise
