#include "detcore/engine/upcall_server.hpp"

#include "base/files.hpp"
#include "base/sparse_file.hpp"
#include "detcore/abi/inode_table.hpp"
#include "detcore/code/content_digest.hpp"
#include "detcore/fs/pending_change.hpp"
#include "detcore/ipc/objects.hpp"
#include "detcore/process/futexes.hpp"
#include "detcore/process/lifecycle.hpp"
#include "detcore/procfs/generated_files.hpp"
#include "detcore/procfs/lookup.hpp"
#include "detcore/procfs/path_resolution.hpp"
#include "detcore/task/process_usage.hpp"

#include <dirent.h>
#include <linux/magic.h>
#include <sys/statfs.h>
#include <algorithm>

namespace reprise {
namespace {

Fd word_to_fd(uint64_t word) { return Fd{static_cast<int>(word)}; }

UniqueFd reopen_guest_fd(const Thread& thread, Fd fd) {
    return try_open_to_read(get_proc_fd_path(thread, fd));
}

// Negative if the file cannot be opened.
int64_t count_data_bytes(const std::string& path) {
    const UniqueFd file = try_open_to_read(path);
    return file ? static_cast<int64_t>(SparseFile(file.get()).count_data_bytes()) : -1;
}

int64_t seek_in_sparse_file(const std::string& path, uint64_t offset, bool seeks_data) {
    const UniqueFd fd = try_open_to_read(path);
    if (struct stat status{}; !fd)
        return seeks_data || ::stat(path.c_str(), &status) != 0 ? static_cast<int64_t>(offset)
                                                                : status.st_size;
    const SparseFile file(fd.get());
    const uint64_t position = seeks_data ? file.find_data(offset) : file.find_hole(offset);
    return seeks_data && position == file.get_size() ? -ENXIO : static_cast<int64_t>(position);
}

// `.` and `..` stand for the directory's own two links.
int64_t count_directory_links(const procfs::Sources& sources, Thread& thread, std::string_view path) {
    const auto entries = procfs::list_entries(sources, thread, path);
    return entries ? std::max<int64_t>(std::ranges::count(*entries, DT_DIR, &procfs::Entry::type), 2) : 1;
}

bool is_directory_on_overlay(const std::string& path) {
    struct statfs status{};
    return ::statfs((path + "/.").c_str(), &status) == 0 && status.f_type == OVERLAYFS_SUPER_MAGIC;
}

}  // namespace

void UpcallServer::notify_first_access(Thread& thread, Fd fd, std::string_view path) {
    const UniqueFd file = reopen_guest_fd(thread, fd);
    FileStatus host{};
    if (!file || ::statx(file.get(), "", AT_EMPTY_PATH, status_fields, &host) != 0) return;
    const Inode* inode = find_or_add_inode(thread.shared.inodes, host);
    const FirstAccess first_access{path, file.get(),
                                   make_file_metadata(host, inode != nullptr ? *inode : Inode{})};
    for (RunObserver* observer : observers_)
        if (observer->get_subscriptions().first_accesses) observer->on_first_access(first_access);
}

void UpcallServer::handle_record_file(Thread& thread, Upcall& upcall) {
    if (!options_.is_recording()) throw make_stub_corruption_error();
    HostRecorder* recorder = std::get<RecordMode>(options_.mode).recorder;
    const auto [fd, file_id, size, begin, end, may_change] = upcall.args;
    const UniqueFd file = reopen_guest_fd(thread, word_to_fd(fd));
    const ByteRange recorded_range = recorder->record_file({static_cast<uint32_t>(file_id),
                                                            file.get(),
                                                            upcall.path.view(),
                                                            size,
                                                            {begin, end},
                                                            may_change != 0});
    upcall.args = {recorded_range.begin, recorded_range.end};
}

void UpcallServer::handle_translate(Thread& thread, Upcall& upcall) {
    const HostPath host =
        procfs::resolve_path(procfs_, thread, upcall.path.view(), upcall.args[0] != 0, upcall.args[1] != 0);
    upcall.translation = host.translation;
    if (!host.resolved_guest_path.empty()) upcall.path.assign(host.resolved_guest_path);
    upcall.result = upcall.path2.assign(host.path) ? host.error : -ENAMETOOLONG;
}

bool UpcallServer::serve(Thread& thread) {
    Upcall& upcall = shared_.upcall;
    const SyscallArgs args = upcall.args;
    const std::string_view text = upcall.path.view();
    switch (upcall.kind) {
        case UpcallKind::drain_events: break;
        case UpcallKind::directory_not_empty: paths_.remove_report_files(text); break;
        case UpcallKind::input_removed: paths_.get_tmpdir_retention().on_input_removed(text); break;
        case UpcallKind::input_overwritten: paths_.get_tmpdir_retention().on_input_overwritten(text); break;
        case UpcallKind::checkpoint: checkpoints_.handle_upcall(thread); break;
        case UpcallKind::inherited_path:
            upcall.path2.assign(paths_.to_guest(
                host_queries_.read_link(get_proc_fd_path(thread, word_to_fd(args[0]))).value_or("/")));
            break;
        case UpcallKind::count_links: upcall.result = count_directory_links(procfs_, thread, text); break;
        case UpcallKind::count_data_bytes:
            upcall.result =
                host_queries_.query([&] { return count_data_bytes(get_access_path(thread, args[0], text)); });
            break;
        case UpcallKind::seek_in_sparse_file:
            upcall.result = host_queries_.query([&] {
                return seek_in_sparse_file(get_access_path(thread, args[0], {}), args[1],
                                           args[2] == SEEK_DATA);
            });
            break;
        case UpcallKind::log_rename_error:
            if (is_directory_on_overlay(get_access_path(thread, args[0], text)))
                external_io_.log_rename_error();
            break;
        case UpcallKind::find_rename_error:
            upcall.result = external_io_.repeat_rename_error() ? -EXDEV : 0;
            break;
        case UpcallKind::get_terminal_mode: upcall.result = procfs_.terminals.get_slave_mode(args[0]); break;
        case UpcallKind::set_terminal_mode:
            procfs_.terminals.set_slave_mode(args[0], static_cast<mode_t>(args[1]));
            break;
        case UpcallKind::may_bind_port:
            upcall.result = procfs_.credentials.may_bind_port(thread, args[0]) ? 1 : 0;
            break;
        case UpcallKind::unmap_file: thread.process.address_space->baseline.fork.reset(); break;
        case UpcallKind::cycle_timing_log: token_.cycle_log(); break;
        case UpcallKind::share_memory:
            // Another mapper may be running, even if an earlier call has merged their groups.
            if (groups_.add_mapping(thread.process, args[0], args[1] != 0)) shared_.time_slice.budget = 0;
            break;
        case UpcallKind::before_exec: abandon_locks_for_exec(thread.process); break;
        case UpcallKind::exec_refused: restore_abandoned_locks(thread.process); break;
        case UpcallKind::translate: handle_translate(thread, upcall); break;
        case UpcallKind::untranslate: upcall.path2.assign(paths_.to_guest(text)); break;
        case UpcallKind::read_kernel_link: {
            const std::optional<std::string> target = procfs::read_link(procfs_, thread, text);
            upcall.result = target && upcall.path2.assign(*target) ? 1 : 0;
            break;
        }
        case UpcallKind::read_generated: upcall.result = handle_generated_read(procfs_, thread, args); break;
        case UpcallKind::first_access: notify_first_access(thread, word_to_fd(args[0]), text); break;
        case UpcallKind::notify_change: changes_.notify_change(thread, upcall); break;
        case UpcallKind::widen_mapping: changes_.notify_mapping_growth(thread, args[0], args[1]); break;
        case UpcallKind::digest_file:
            upcall.result = host_queries_.query([&] {
                return static_cast<int64_t>(
                    compute_content_digest(reopen_guest_fd(thread, word_to_fd(args[0])).get()));
            });
            break;
        case UpcallKind::cycle_result_buffer: host_queries_.cycle_result_buffer(); break;
        case UpcallKind::record_file: handle_record_file(thread, upcall); break;
        case UpcallKind::finalize_recorded_file:
            if (const auto* mode = std::get_if<RecordMode>(&options_.mode))
                mode->recorder->flush_file(static_cast<uint32_t>(args[0]));
            break;
        case UpcallKind::patch:
            code_.patch(thread, word_to_fd(args[0]),
                        {thread.id, static_cast<Slot>(args[1]), args[2], args[3], args[4]});
            break;
        case UpcallKind::flush_output: external_io_.flush_output(); break;
        case UpcallKind::futex_key: {
            const FutexKey key = get_futex_key(thread.process, GuestAddress{args[0]});
            upcall.args = {key.space, key.offset};
            break;
        }
        case UpcallKind::attach_segment:
            upcall.result = ipc::prepare_attachment(ipc_, credentials_, thread, static_cast<int>(args[0]),
                                                    static_cast<unsigned>(args[1]), upcall.args[0]);
            break;
        case UpcallKind::detach_segment:
            upcall.result = ipc::prepare_detachment(ipc_, thread, GuestAddress{args[0]});
            break;
        case UpcallKind::guest_id: {
            const Thread* found = tasks_.find_host_thread(static_cast<pid_t>(args[0]));
            upcall.result = host_queries_.query(
                [&] { return found != nullptr ? value(found->process.id) : static_cast<pid_t>(args[0]); });
            break;
        }
        case UpcallKind::host_id:
            upcall.result = tasks_.get_host_id(GuestId{static_cast<int32_t>(args[0])});
            break;
        case UpcallKind::measure_peak_memory: measure_peak_memory(thread); break;
        case UpcallKind::after_exec: events_.notify_thread_start(thread); break;
        case UpcallKind::exec_failed:
            shared_.exec.in_progress = false;
            diagnostics_.hint(fmt::format("{} could not be loaded", thread.process.program));
            lifecycle_.exit_process(thread, SIGSEGV);
            return false;
        case UpcallKind::uncontrolled: diagnostics_.note_uncontrolled(text); break;
        case UpcallKind::hint: diagnostics_.hint(text); break;
        case UpcallKind::refuse: throw RunEnded{ExitReason::refused, std::string(text)};
        default: throw make_stub_corruption_error();
    }
    return true;
}

}  // namespace reprise
