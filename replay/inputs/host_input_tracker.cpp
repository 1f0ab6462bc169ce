#include "replay/inputs/host_input_tracker.hpp"

#include <sys/syscall.h>

#include <algorithm>

#include "replay/inputs/file_identity.hpp"

namespace reprise {
namespace {

bool is_successful_open(const Event& event) {
    if (!event.file || event.result < 0) return false;
    if (event.use != PathUse::rebind) return event.use == PathUse::open || event.use == PathUse::execute;
    return event.call == SYS_open || event.call == SYS_openat || event.call == SYS_openat2 ||
           event.call == SYS_creat;
}

}  // namespace

HostInputTracker::HostInputTracker(Options options) : options_(std::move(options)) {
    if (options_.log_file) log_.emplace(*options_.log_file);
    for (const std::string& file : options_.report_files) {
        struct stat directory{};
        if (::stat(std::string(get_parent_path(file)).c_str(), &directory) == 0)
            report_file_names_[get_inode_key(directory)].insert(file.substr(file.rfind('/') + 1));
    }
}

void HostInputTracker::on_first_access(const FirstAccess& first_access) {
    if (first_access.metadata.written_by_guest || is_kernel_object(first_access.path)) return;
    const InodeKey inode{first_access.metadata.dev, first_access.metadata.ino};
    FileVersion version{.facts = first_access.metadata};
    if (S_ISREG(first_access.metadata.mode)) version.content = options_.hasher->hash(first_access.fd);
    if (S_ISDIR(first_access.metadata.mode)) version.names = try_list_directory(".", first_access.fd);
    if (const auto own = report_file_names_.find(inode); own != report_file_names_.end() && version.names)
        std::erase_if(*version.names, [&](const std::string& name) { return own->second.contains(name); });
    versions_[inode] = std::make_shared<const FileVersion>(std::move(version));
}

void HostInputTracker::on_deferred_access(const DeferredAccess& first_access) {
    versions_[{first_access.metadata.dev, first_access.metadata.ino}] = std::make_shared<const FileVersion>(
        FileVersion{first_access.metadata,
                    options_.hasher->hash(first_access.path,
                                          {to_file_identity(first_access.metadata), first_access.ctime})});
}

ByteRange HostInputTracker::before_change(const PendingChange& change) {
    if (change.kind == ChangeKind::create) return {0, PendingChange::to_end};
    options_.hasher->finish_with(change.path);
    if (!change.path2.empty()) options_.hasher->finish_with(change.path2);
    return {0, PendingChange::to_end};
}

void HostInputTracker::on_event(const Event& event) {
    if (is_successful_open(event)) record_open(event);
    if (!event.rebound) return;
    const bool renames =
        event.call == SYS_rename || event.call == SYS_renameat || event.call == SYS_renameat2;
    const bool links = event.call == SYS_link || event.call == SYS_linkat;
    const bool has_new_name = renames || links || !event.path2.empty();
    if (renames || !has_new_name) record_mutation(event.path);
    if (has_new_name) record_mutation(event.path2);
}

void HostInputTracker::record_open(const Event& event) {
    const FileMetadata facts = event.file.value_or(FileMetadata{});
    const bool kernel_object =
        event.kernel_object || (!S_ISREG(facts.mode) && !S_ISDIR(facts.mode)) || is_kernel_object(event.path);
    const bool is_input = !kernel_object && !facts.created_by_guest;

    // A file's hash is valid only for the version first accessed. A directory's hash excludes the guest's own
    // changes.
    std::shared_ptr<const FileVersion> version;
    if (const auto found = versions_.find({facts.dev, facts.ino}); is_input && found != versions_.end()) {
        const bool same =
            !facts.written_by_guest && to_file_identity(found->second->facts) == to_file_identity(facts);
        if (same || S_ISDIR(facts.mode)) version = found->second;
    }

    if (is_input && !first_opens_.contains(event.path))
        first_opens_.emplace(event.path, Open{facts, version});
    if (!log_) return;
    unwritten_.emplace_back(UnwrittenOpen{{.path = std::string(event.path),
                                           .dtid = value(event.thread),
                                           .syscall = event.number,
                                           .identity = get_identity(facts),
                                           .exec = event.use == PathUse::execute,
                                           .kernel_object = kernel_object},
                                          std::move(version)});
    constexpr size_t max_backlog = 16384;
    write_log(max_backlog);
}

void HostInputTracker::record_mutation(std::string_view path) {
    if (!path.starts_with('/')) path = "/";
    mutated_.insert(normalize_path(path));
    if (!log_) return;
    if (unwritten_.empty())
        log_->write(HostMutationRecord{std::string(path)});
    else
        unwritten_.emplace_back(HostMutationRecord{std::string(path)});
}

// Writes the records whose hashes are ready, and blocks while more than `backlog` remain.
void HostInputTracker::write_log(size_t backlog) {
    for (; log_ && !unwritten_.empty(); unwritten_.pop_front()) {
        auto* open = std::get_if<UnwrittenOpen>(&unwritten_.front());
        if (open == nullptr) {
            log_->write(std::get<HostMutationRecord>(unwritten_.front()));
            continue;
        }
        if (unwritten_.size() <= backlog && open->version && open->version->content.valid() &&
            open->version->content.wait_for(std::chrono::seconds(0)) != std::future_status::ready)
            return;
        open->record.content = get_logged_hash(open->record.path, open->version.get());
        log_->write(open->record);
    }
}

void HostInputTracker::finish() {
    for (const auto& [inode, version] : versions_)
        if (version->content.valid()) version->content.wait();
    write_log(0);
    if (log_) log_->finish();
    log_.reset();
}

HostFileIdentity HostInputTracker::get_identity(const FileMetadata& facts) const {
    const HostFileIdentity reached = to_file_identity(facts);
    if (facts.created_by_guest) return reached;
    for (const HostInputSnapshot& snapshot : options_.snapshots)
        if (const auto origin = snapshot.origin_identity(reached)) return *origin;
    return reached;
}

std::optional<Sha256Digest> HostInputTracker::get_content_hash(std::string_view path,
                                                               const FileVersion* version) const {
    if (version == nullptr) return std::nullopt;
    if (version->content.valid()) return version->content.get().digest;
    if (!version->names) return std::nullopt;
    return directory_content(get_host_entries(path, *version));
}

// Cached, since a guest may open a directory once per entry.
std::optional<Sha256Digest> HostInputTracker::get_logged_hash(std::string_view path,
                                                              const FileVersion* version) const {
    if (version == nullptr || !version->names) return get_content_hash(path, version);
    if (!version->logged_content) version->logged_content = get_content_hash(path, version);
    return version->logged_content;
}

std::vector<std::string> HostInputTracker::get_host_entries(std::string_view path,
                                                            const FileVersion& version) const {
    const std::string directory = normalize_path(path);
    std::vector<std::string> names = version.names.value_or(std::vector<std::string>());
    std::erase_if(names,
                  [&](const std::string& name) { return mutated_.contains(join_path(directory, name)); });
    std::ranges::sort(names);
    return names;
}

HostInputSet HostInputTracker::get_inputs() const {
    std::vector<HostInput> opened;
    opened.reserve(first_opens_.size());
    for (const auto& [path, open] : first_opens_)
        opened.push_back({path, get_identity(open.facts), get_content_hash(path, open.version.get())});
    return HostInputSet(std::move(opened), mutated_);
}

std::optional<OpenedInput> HostInputTracker::find_first_open(std::string_view path) const {
    const auto found = first_opens_.find(path);
    if (found == first_opens_.end()) return std::nullopt;
    const auto& [facts, version] = found->second;
    OpenedInput seen{{found->first, get_identity(facts), get_content_hash(path, version.get())}, facts};
    if (version && version->content.valid()) seen.text = version->content.get().text;
    if (version && version->names) seen.names = get_host_entries(path, *version);
    return seen;
}

}  // namespace reprise
