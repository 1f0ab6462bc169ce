#include "base/files_in_use.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <sstream>

#include "base/files.hpp"

namespace reprise {
namespace {

class FileUserScan {
public:
    explicit FileUserScan(const std::set<InodeKey>& files) : files_(files) {
        for (const InodeKey& file : files) inode_numbers_.insert(file.ino);
    }

    std::set<InodeKey> scan_processes() && {
        for (const std::string& name : list_names("/proc")) {
            const pid_t process = std::atoi(name.c_str());
            if (process <= 0 || process == ::getpid()) continue;
            for (const std::string& fd : list_names(fmt::format("/proc/{}/fd", process)))
                check_path(fmt::format("/proc/{}/fd/{}", process, fd));
            scan_mappings(process);
        }
        scan_locks();
        return std::move(in_use_);
    }

private:
    static std::vector<std::string> list_names(const std::string& directory) {
        return try_list_directory(directory).value_or(std::vector<std::string>());
    }

    void check_inode(InodeKey inode) {
        if (files_.contains(inode)) in_use_.insert(inode);
    }

    // AT_STATX_DONT_SYNC avoids waiting for an unreachable file server.
    void check_path(const std::string& path) {
        struct statx status{};
        if (::statx(AT_FDCWD, path.c_str(), AT_STATX_DONT_SYNC, STATX_TYPE | STATX_INO, &status) == 0 &&
            S_ISREG(status.stx_mode))
            check_inode({makedev(status.stx_dev_major, status.stx_dev_minor), status.stx_ino});
    }

    void scan_mappings(pid_t process) {
        std::istringstream lines(try_read_file(fmt::format("/proc/{}/maps", process)).value_or(""));
        for (std::string line; std::getline(lines, line);) {
            unsigned major = 0;
            unsigned minor = 0;
            uint64_t number = 0;
            if (std::sscanf(line.c_str(), "%*s %*s %*s %x:%x %" SCNu64, &major, &minor, &number) != 3 ||
                !inode_numbers_.contains(number) || !line.contains('/'))
                continue;
            check_inode({makedev(major, minor), number});
            check_path(line.substr(line.find('/')));  // on btrfs and overlayfs, stat gives another device
        }
    }

    void scan_locks() {
        std::istringstream fields(try_read_file("/proc/locks").value_or(""));
        for (std::string field; fields >> field;) {
            unsigned major = 0;
            unsigned minor = 0;
            uint64_t number = 0;
            if (std::sscanf(field.c_str(), "%x:%x:%" SCNu64, &major, &minor, &number) == 3)
                check_inode({makedev(major, minor), number});
        }
    }

    const std::set<InodeKey>& files_;
    std::set<uint64_t> inode_numbers_;
    std::set<InodeKey> in_use_;
};

}  // namespace

std::set<InodeKey> find_files_in_use(const std::set<InodeKey>& files) {
    return files.empty() ? std::set<InodeKey>() : FileUserScan(files).scan_processes();
}

}  // namespace reprise
