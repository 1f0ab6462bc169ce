#include "detcore/process/core_dump.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "base/files.hpp"
#include "detcore/abi/inode_table.hpp"
#include "detcore/debug/core_file.hpp"
#include "detcore/debug/process_view.hpp"
#include "tracer/ticker.hpp"

namespace reprise {
namespace {

bool is_core_signal(int signal) {
    return signal == SIGQUIT || signal == SIGABRT || signal == SIGXCPU || signal == SIGXFSZ ||
           (to_signal_set(signal) & fault_signals) != 0;
}

// The host's pattern, unless that names a program or a socket, or has a specifier that depends on the host.
std::string get_core_name(const Thread& thread, int signal) {
    const std::string pattern = try_read_file("/proc/sys/kernel/core_pattern").value_or("");
    const std::string process_id = std::to_string(value(thread.process.id));
    std::string program = thread.process.name;
    std::ranges::replace(program, '/', '!');
    const std::map<char, std::string> values{
        {'%', "%"}, {'p', process_id}, {'P', process_id}, {'e', program}, {'s', std::to_string(signal)}};
    std::string name;
    for (size_t index = 0; index < pattern.size() && pattern[index] != '\n'; index++) {
        if (pattern[index] != '%') {
            name += pattern[index];
        } else if (const auto expansion = values.find(pattern[++index]); expansion != values.end()) {
            name += expansion->second;
        } else {
            return "core." + process_id;
        }
    }
    if (name.empty() || name.starts_with('|') || name.starts_with('@')) return "core." + process_id;
    const bool appends_id =
        !pattern.contains("%p") && try_read_file("/proc/sys/kernel/core_uses_pid") == "1\n";
    return appends_id ? name + "." + process_id : name;
}

}  // namespace

void dump_core_if_enabled(Thread& thread, int status, const RunOptions& options, ChangeNotifier& changes,
                          RunResult& result) {
    rlimit limit{};
    if (!WIFSIGNALED(status) || !is_core_signal(WTERMSIG(status)) || !thread.process.is_dumpable ||
        ::prlimit(thread.process.host_pid, RLIMIT_CORE, nullptr, &limit) != 0 || limit.rlim_cur < page_size)
        return;
    const Ticker::Pause pause;
    const std::string name = get_core_name(thread, WTERMSIG(status));
    const std::string directory = try_read_link(get_proc_fd_path(thread, Fd::cwd)).value_or("");
    const std::string path =
        name.starts_with('/') ? name : fmt::format("{}/{}", directory == "/" ? "" : directory, name);

    // Like Linux, it replaces an earlier file, and never writes through a link.
    if (struct stat earlier{}; ::lstat(path.c_str(), &earlier) == 0 && !S_ISDIR(earlier.st_mode)) {
        changes.notify_by_location({ChangeKind::remove, path});
        ::unlink(path.c_str());
    }
    changes.notify_by_location({.kind = ChangeKind::create, .path = path, .size = limit.rlim_cur});
    const UniqueFd file(::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR));
    const bool is_written =
        file && write_core_file(file.get(), ProcessView(thread.process),
                                {thread.process.id, thread.id, WTERMSIG(status)}, limit.rlim_cur);
    result.notes.push_back(is_written
                               ? fmt::format("process {} dumped core to {}", value(thread.process.id), path)
                               : fmt::format("cannot write the core of process {} to {}: {}",
                                             value(thread.process.id), path, std::strerror(errno)));

    // A replay writes no core, so a recording must treat it as a host file.
    if (FileStatus host{};
        !options.is_recording() && ::statx(file.get(), "", AT_EMPTY_PATH, status_fields, &host) == 0)
        if (Inode* inode = find_or_add_inode(thread.shared.inodes, host)) mark_created(thread.shared, *inode);
}

}  // namespace reprise
