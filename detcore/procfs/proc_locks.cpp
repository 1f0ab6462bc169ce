// /proc/locks: those that guests hold, gathered from what the kernel says of each descriptor.
#include <sstream>

#include "base/fields.hpp"
#include "detcore/abi/inode_table.hpp"
#include "detcore/procfs/proc_pid_files.hpp"

namespace reprise::procfs {
namespace {

// `real` is like "1: POSIX  ADVISORY  WRITE 1234 fe:00:5678 0 EOF".
std::string format_lock_line(const Sources& sources, const Inode& inode, std::string_view real) {
    std::istringstream words{std::string(real)};
    std::string number, kind, enforcement, access, file, first, last;
    pid_t host = 0;
    words >> number >> kind >> enforcement >> access >> host >> file >> first >> last;
    const int32_t holder = sources.host_queries.query([&] {
        const Thread* thread = sources.tasks.find_host_thread(host);
        return thread != nullptr ? value(thread->process.id) : std::min(host, 0);
    });
    return fmt::format("{:<6} {}  {} {} 00:{:02x}:{} {} {}", kind, enforcement, access, holder,
                       get_device_minor(sources.shared, inode.dev), inode.number, first, last);
}

}  // namespace

std::string format_proc_locks(const LookupContext& context) {
    const Sources& sources = *context.sources;
    std::set<std::string> locks;
    for (const auto& entry : sources.tasks.processes) {
        if (entry.second->threads.empty()) continue;
        const LookupContext holder{context.sources, context.reader, entry.second.get(),
                                   entry.second->threads.front().get()};
        holder.thread->get_fd_table().for_each([&](Fd fd, DescriptorEntry& open) {
            const Inode& inode =
                sources.shared.inodes.entries[sources.shared.descriptions[open.description].inode];
            if (!inode.guest_locked) return;
            const std::string fdinfo_text = read_host_proc_file(holder, fmt::format("fdinfo/{}", value(fd)));
            for (std::string_view rest = fdinfo_text; !rest.empty();)
                if (const auto real = find_labeled_value(take_until(rest, '\n'), "lock:\t"); !real.empty())
                    locks.insert(format_lock_line(sources, inode, real));
        });
    }
    std::string text;
    for (int number = 0; const std::string& lock : locks) text += fmt::format("{}: {}\n", ++number, lock);
    return text;
}

}  // namespace reprise::procfs
