#include "hostinput/input_set.hpp"

#include <algorithm>

#include "hostinput/json_writing.hpp"

namespace reprise {

bool host_input_changed(const HostInput& recorded, const HostInput& now) {
    if (recorded.content && now.content) return recorded.content != now.content;
    return recorded.identity != now.identity;
}

HostInputSet::HostInputSet(std::vector<HostInput> opened, const PathSet& mutated)
    : files_(std::move(opened)) {
    std::erase_if(files_, [&](const HostInput& input) {
        return guest_rebound(mutated, input.path) || is_kernel_object(input.path);
    });
    std::ranges::stable_sort(files_, {}, &HostInput::path);
    const auto same_path = [](const HostInput& left, const HostInput& right) {
        return left.path == right.path;
    };
    files_.erase(std::unique(files_.begin(), files_.end(), same_path), files_.end());
}

HostInputSet HostInputSet::from_log(const HostInputLog& log) {
    log.require_complete("the host input log");
    PathSet mutated;
    for (const HostMutationRecord& record : log.mutations) mutated.insert(normalize_path(record.mutated));
    std::vector<HostInput> opened;
    for (const HostInputRecord& record : log.opens)
        if (!record.kernel_object) opened.push_back({record.path, record.identity, record.content});
    return HostInputSet(std::move(opened), mutated);
}

const HostInput* HostInputSet::find(std::string_view path) const {
    const auto found = std::ranges::lower_bound(files_, path, std::less<>(), &HostInput::path);
    return found != files_.end() && found->path == path ? &*found : nullptr;
}

Sha256Digest HostInputSet::digest() const {
    Sha256 hash;
    for (const HostInput& file : files_) {
        std::string line = file.path + '\0';
        if (file.content) {
            line.append("content ").append(to_hex(*file.content));
        } else {
            JsonWriter json(line.append("identity "));
            json.write_object([&] { write_identity_members(json, file.identity); });
        }
        hash.update(line).update("\n");
    }
    return hash.finish();
}

std::vector<HostInputChange> host_input_changes(const HostInputSet& recorded, const HostInputSet& now,
                                                const PathSet& mutated) {
    std::vector<HostInputChange> changes;
    for (const HostInput& before : recorded.files()) {
        const HostInput* after = now.find(before.path);
        if (after == nullptr)
            changes.push_back({before.path, before, std::nullopt});
        else if (host_input_changed(before, *after))
            changes.push_back({before.path, before, *after});
    }
    for (const HostInput& after : now.files())
        if (recorded.find(after.path) == nullptr) changes.push_back({after.path, std::nullopt, after});
    std::erase_if(changes,
                  [&](const HostInputChange& change) { return guest_rebound(mutated, change.path); });
    std::ranges::sort(changes, {}, &HostInputChange::path);
    return changes;
}

}  // namespace reprise
