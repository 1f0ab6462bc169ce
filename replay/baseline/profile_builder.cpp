#include "replay/baseline/profile_builder.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <ranges>
#include <utility>

#include "replay/baseline/failing_process.hpp"
#include "replay/baseline/packages.hpp"
#include "replay/explain/run_history.hpp"

namespace reprise {
namespace {

// Unlike normalize_path(), removes `..`, so that each file has one name however a module refers to it.
std::string normalize_lexically(std::string_view path) {
    return path.contains("/..") ? normalize_path(std::filesystem::path(path).lexically_normal().native())
                                : normalize_path(path);
}

bool is_host_path_event(const Event& event) {
    return event.use != PathUse::none && event.use != PathUse::write && event.path.starts_with('/') &&
           !event.kernel_object && !is_kernel_object(event.path) && !is_within(event.path, guest_tmpdir);
}

struct PathObservation {
    struct Access {
        GuestId process;
        uint64_t event;
    };

    PathInput input;
    std::optional<FileMetadata> metadata;
    std::vector<Access> accesses;  // empty if the file was only opened for writing
    bool is_listed = false;
};

class ProfileBuilder {
public:
    ProfileBuilder(const std::string& log_file, RecordedContents* recorded_contents)
        : history_(log_file), recorded_contents_(recorded_contents) {}

    InputProfile build() && {
        while (const Event* event = history_.next_event()) add(*event);
        const RunSummary& run = history_.get_summary();
        profile_.setup = run.setup;
        profile_.ending = run.end.ending;
        profile_.status = run.end.status;
        profile_.peers = run.end.schedule.peers;
        profile_.failure = failing_process_finder_.find(run);
        add_paths();
        return std::move(profile_);
    }

private:
    void add(const Event& event) {
        const GuestId process = history_.get_process(event.thread);
        failing_process_finder_.add(event, process);
        if (event.source == Source::standard_input && event.result > 0 && event.digest != 0) {
            profile_.stdin_digest = profile_.stdin_size == 0 ? event.digest : 0;
            profile_.stdin_size += static_cast<uint64_t>(event.result);
        }
        if (!is_host_path_event(event)) return;
        const std::string path = normalize_lexically(event.path);
        if (PathObservation* observation = find_or_add_observation(path, event))
            add_access(*observation, event, process);
        if (!event.rebound) return;
        rebound_paths_.insert(path);
        if (event.path2.starts_with('/')) rebound_paths_.insert(normalize_lexically(event.path2));
    }

    // Null if the guest itself determined what `event` found.
    PathObservation* find_or_add_observation(const std::string& path, const Event& event) {
        if (const auto known = observations_.find(path); known != observations_.end()) return &known->second;
        PathInput input{.path = path, .exists = !is_path_missing(event)};
        if (event.file) {
            input.is_installed_by_guest = event.file->created_by_guest || event.file->written_by_guest;
            const bool is_host_directory = S_ISDIR(event.file->mode) && !event.file->created_by_guest;
            if (is_host_directory) input.is_installed_by_guest = false;
            if (input.is_installed_by_guest && (event.use != PathUse::open || !find_package(path)))
                return nullptr;
        } else if (event.use == PathUse::rebind || guest_rebound(rebound_paths_, path)) {
            return nullptr;
        }
        return &observations_.emplace(path, PathObservation{std::move(input)}).first->second;
    }

    void add_access(PathObservation& observation, const Event& event, GuestId process) {
        PathInput& input = observation.input;
        const bool is_original = event.file && (S_ISDIR(event.file->mode) || !event.file->written_by_guest) &&
                                 !event.file->created_by_guest;
        if (input.exists && !observation.metadata && event.file && !S_ISLNK(event.file->mode) &&
            (is_original || input.is_installed_by_guest))
            observation.metadata = event.file;
        if (event.use == PathUse::rebind) return;

        std::vector<PathObservation::Access>& accesses = observation.accesses;
        if (accesses.empty() || accesses.back().process != process) accesses.push_back({process});
        accesses.back().event = event.index;
        if (input.exists && event.result >= 0) add_content(observation, event);
    }

    void add_content(PathObservation& observation, const Event& event) {
        PathInput& input = observation.input;
        input.is_program |=
            event.use == PathUse::execute || (event.use == PathUse::map && (event.args[2] & PROT_EXEC) != 0);
        if (event.use == PathUse::read && input.read_digest == 0 && observation.metadata &&
            (event.source == Source::host_file || input.is_installed_by_guest) &&
            std::cmp_equal(event.result, observation.metadata->size))
            input.read_digest = event.digest;
        if (event.use == PathUse::read_link && !input.target) input.target = find_link_target(event);
        if (event.use == PathUse::list && !std::exchange(observation.is_listed, true) &&
            recorded_contents_ != nullptr)
            input.names = recorded_contents_->find_names(event);
    }

    std::optional<std::string> find_link_target(const Event& event) const {
        if (recorded_contents_ != nullptr) return recorded_contents_->find_link_target(event);
        const PathResolution resolution = history_.get_host_view().resolve_path(event.path, LastLink::keep);
        const HostNode* node = resolution.get_final_node();
        return node != nullptr && !node->target.empty() ? std::optional(node->target) : std::nullopt;
    }

    void add_paths() {
        const FailurePoint& failure = profile_.failure;
        const GuestId failing_id = failure.ancestry.empty() ? GuestId::none : failure.ancestry.front().id;
        std::unordered_set<GuestId> relatives = get_process_subtree(history_.get_summary(), failing_id);
        for (const ProcessSpan& ancestor : failure.ancestry) relatives.insert(ancestor.id);
        for (const std::string& path : rebound_paths_) {
            const auto directory = observations_.find(get_parent_path(path));
            if (directory != observations_.end() && directory->second.is_listed)
                directory->second.input.rebound_names.push_back(path.substr(path.rfind('/') + 1));
        }

        using enum Proximity::Accessor;
        for (auto& [path, observation] : observations_) {
            PathInput& input = observation.input;
            if (observation.accesses.empty()) continue;
            for (const auto [process, event] : observation.accesses) {
                if (event > failure.event) break;
                const auto accessor = process == failing_id         ? failing_process
                                      : relatives.contains(process) ? ancestor_or_descendant
                                                                    : other_process;
                input.proximity = std::min(input.proximity, {accessor, failure.event - event});
            }
            if (observation.metadata) add_file_state(input, *observation.metadata, observation.is_listed);
            std::ranges::sort(input.rebound_names);
            profile_.paths.push_back(std::move(input));
        }
    }

    void add_file_state(PathInput& input, const FileMetadata& metadata, bool is_listed) const {
        const HostView& host = history_.get_host_view();
        input.mode = metadata.mode;
        if (is_listed && recorded_contents_ == nullptr && host.get_content_hash(metadata))
            input.names = host.get_entry_names(metadata) | std::ranges::to<std::vector>();
        if (!S_ISREG(metadata.mode)) return;
        input.size = metadata.size;
        if (input.is_installed_by_guest) return;
        input.digest = recorded_contents_ != nullptr
                           ? recorded_contents_->find_digest(input.path, metadata.size, input.is_program)
                           : host.get_content_hash(metadata);
    }

    RunHistory history_;
    RecordedContents* recorded_contents_;
    FailingProcessFinder failing_process_finder_;
    std::map<std::string, PathObservation, std::less<>> observations_;
    PathSet rebound_paths_;
    InputProfile profile_;
};

}  // namespace

InputProfile build_input_profile(const std::string& log_file, RecordedContents* recorded_contents) {
    return ProfileBuilder(log_file, recorded_contents).build();
}

}  // namespace reprise
