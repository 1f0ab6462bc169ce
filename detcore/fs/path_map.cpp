#include "detcore/fs/path_map.hpp"

#include <algorithm>
#include <filesystem>

#include "base/error.hpp"
#include "base/file_tree.hpp"
#include "base/files.hpp"
#include "base/kept_files.hpp"
#include "base/paths.hpp"
#include "detcore/abi/inode_table.hpp"
#include "detcore/api/factor.hpp"

namespace reprise {
namespace {

// Futex waiters are emulated, so a named semaphore cannot be shared with a host process. They are stored in
// the private directory.
constexpr std::string_view named_semaphores = "/dev/shm/sem.";
constexpr std::string_view hidden_semaphores = "/.reprise-sem.";

// Resolves all but the last component, which need not exist.
std::string resolve_parent_directory(const std::string& path) {
    const size_t slash = path.rfind('/');
    const std::unique_ptr<char, void (*)(void*)> directory(
        ::realpath(path.substr(0, slash + 1).c_str(), nullptr), std::free);
    if (!directory) return path;
    return (directory.get() == std::string_view("/") ? "" : directory.get()) + path.substr(slash);
}

}  // namespace

PathTranslator::PathTranslator(const RunOptions& options, SharedState& shared, Diagnostics& diagnostics,
                               HostQueries& host_queries)
    : shared_(shared),
      diagnostics_(diagnostics),
      host_queries_(host_queries),
      report_files_{get_state_directory(), get_persistent_directory()} {
    const auto add_redirect = [&](const std::function<Redirect()>& live) {
        const auto origin = host_queries.query_string([&] { return live().origin; });
        const auto copy = host_queries.query_string([&] { return live().copy; });
        if (!origin || !copy) fail("the recording is damaged: the recorded syscall results are missing");
        redirects_.push_back({*origin, *copy});
    };
    // A replay uses the recorded run's redirects, since the recorded results refer to them.
    add_redirect([&] { return Redirect{std::string(guest_tmpdir), private_directory_.get_path()}; });
    const std::vector<Redirect>& given = options.redirects;
    for (size_t i = 0, count = host_queries.query([&] { return given.size(); }); i < count; i++)
        add_redirect([&] { return Redirect{resolve_parent_directory(given[i].origin), given[i].copy}; });
    for (const std::string& path : options.report_files)
        report_files_.insert({resolve_parent_directory(path), to_host(resolve_parent_directory(path))});
    shared.settings.host_tmpdir.assign(get_host_tmpdir());
    shared.settings.translates_all = redirects_.size() > 1;

    shared.settings.epoch = get_clock_start(options);
    const FileStatus directory =
        host_queries.stat_file(AT_FDCWD, get_host_tmpdir(), 0).value_or(FileStatus{});
    mark_created(shared, *find_or_add_inode(shared.inodes, directory));

    // Creating that directory set the mtime of /tmp to now, which the guest must see as the epoch.
    Inode& tmp =
        *find_or_add_inode(shared.inodes, host_queries.stat_file(AT_FDCWD, "/tmp", 0).value_or(FileStatus{}));
    tmp.has_mtime = true;
    tmp.mtime = to_timestamp(shared.settings, VirtualTime::start);
}

std::string PathTranslator::to_host(std::string_view path) const {
    if (path.starts_with(named_semaphores))
        return fmt::format("{}{}{}", get_host_tmpdir(), hidden_semaphores,
                           path.substr(named_semaphores.size()));
    for (const auto& [origin, copy] : redirects_)
        if (is_within(path, origin)) return copy + std::string(path.substr(origin.size()));
    return std::string(path);
}

std::string PathTranslator::to_guest(std::string_view path) const {
    if (const std::string hidden = to_host(named_semaphores); path.starts_with(hidden))
        return fmt::format("{}{}", named_semaphores, path.substr(hidden.size()));
    for (const auto& [origin, copy] : redirects_)
        if (is_within(path, copy)) return origin + std::string(path.substr(copy.size()));
    return std::string(path);
}

bool PathTranslator::filters_entries_of(std::string_view host_directory) const {
    const auto contains = [&](std::string_view path) { return is_within(path, host_directory); };
    return contains(named_semaphores) || contains(get_host_tmpdir()) ||
           std::ranges::any_of(report_files_, contains);
}

std::string_view PathTranslator::get_visible_name(std::string_view host_directory,
                                                  std::string_view name) const {
    const std::string path = join_path(host_directory, name);
    if (path.starts_with(named_semaphores) || path.starts_with(to_host(named_semaphores))) return "";
    if (path == get_host_tmpdir()) return guest_tmpdir.substr(sizeof "/tmp");
    return report_files_.contains(path) || (host_directory == "/tmp" && PrivateDirectory::matches_name(name))
               ? ""
               : name;
}

void PathTranslator::dispose_tmpdir(const RunOptions& options, RunResult& result) const {
    const bool is_disposable =
        options.is_replay() || (options.will_be_undone && options.will_be_undone(result));
    const bool has_failed = result.exit_reason != ExitReason::finished || result.status != 0;
    // `mv` across file systems creates a new file with the old mtime.
    const auto must_keep = [&](const std::string& path, const struct stat& status) {
        if (is_disposable || to_guest(path).starts_with(named_semaphores)) return false;
        if (tmpdir_retention_.must_keep_guest_files(has_failed) ||
            to_file_time(status.st_mtim) < private_directory_.get_creation_time())
            return true;
        FileStatus host{};
        if (::statx(AT_FDCWD, path.c_str(), 0, status_fields, &host) != 0) return true;
        const Inode* inode = find_or_add_inode(shared_.inodes, host);
        return inode == nullptr || !inode->guest_created;
    };
    if (auto message = private_directory_.dispose(must_keep)) result.notes.push_back(std::move(*message));
}

void PathTranslator::remove_report_files(std::string_view directory) const {
    std::error_code error;
    const std::string real = std::filesystem::canonical(to_host(directory), error);
    const auto is_inside = [&](const std::string& file) { return file != real && is_within(file, real); };
    if (error || std::ranges::none_of(report_files_, is_inside)) return;

    std::vector<std::string> entries = try_list_directory(real).value_or(std::vector<std::string>());
    for (std::string& entry : entries) entry = join_path(real, entry);
    if (!std::ranges::all_of(entries,
                             [&](const std::string& entry) { return report_files_.contains(entry); }))
        return;
    for (const std::string& entry : entries)
        if (std::filesystem::is_regular_file(entry, error)) back_up_output_file(entry);
    for (const std::string& entry : entries)
        if (::unlink(entry.c_str()) != 0)
            diagnostics_.hint(
                fmt::format("the guest could not remove {}, which holds Reprise's {}; write that file to "
                            "another directory",
                            directory, entry));
}

void PathTranslator::set_initial_cwd(Thread& thread) const {
    const std::string cwd = to_guest(host_queries_.read_link(get_proc_fd_path(thread, Fd::cwd)).value_or(""));
    thread.get_fd_table().set_cwd(*allocate_description(shared_, FileKind::directory, cwd));
}

}  // namespace reprise
