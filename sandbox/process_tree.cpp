#include "sandbox/process_tree.hpp"

#include <fcntl.h>

#include <map>
#include <optional>

#include "base/error.hpp"
#include "base/files.hpp"

namespace reprise {
namespace {

// Field `index`, from 0, of numbers set apart by single spaces; 0 if there is none.
uint64_t parse_numeric_field(std::string_view text, int index) {
    for (; index > 0; --index) text.remove_prefix(text.find(' ') + 1);
    uint64_t number = 0;
    std::from_chars(text.begin(), text.end(), number);
    return number;
}

std::optional<pid_t> read_parent_pid(pid_t process) {
    const std::optional<std::string> stat = try_read_file(fmt::format("/proc/{}/stat", process));
    if (!stat) return std::nullopt;
    // The name in "PID (NAME) STATE PPID" may hold spaces and parentheses itself.
    return static_cast<pid_t>(parse_numeric_field(std::string_view(*stat).substr(stat->rfind(')') + 1), 2));
}

// A first thread that has exited shows no memory, though the others still use it.
uint64_t read_resident_pages(pid_t process) {
    const UniqueFd threads(::open(fmt::format("/proc/{}/task", process).c_str(), O_RDONLY | O_CLOEXEC));
    uint64_t pages = 0;
    for_each_number_in(threads.get(), [&](pid_t thread) {
        if (pages != 0) return;
        pages = parse_numeric_field(
            try_read_file(fmt::format("/proc/{}/task/{}/statm", process, thread)).value_or(""), 1);
    });
    return pages;
}

}  // namespace

std::vector<pid_t> list_descendants(pid_t root) {
    if (root <= 1) fail("process {} is not the root of a session's tree", root);
    std::multimap<pid_t, pid_t> children;
    for_each_number_in(open_file("/proc", O_RDONLY | O_DIRECTORY).get(), [&](pid_t process) {
        if (const std::optional<pid_t> parent = read_parent_pid(process)) children.emplace(*parent, process);
    });
    std::vector<pid_t> tree{root};
    for (size_t next = 0; next < tree.size(); ++next)
        while (const auto child = children.extract(tree[next])) tree.push_back(child.mapped());
    tree.erase(tree.begin());
    return tree;
}

uint64_t get_descendant_rss(pid_t root) {
    uint64_t pages = 0;
    for (const pid_t process : list_descendants(root)) pages += read_resident_pages(process);
    return pages * static_cast<uint64_t>(::getpagesize());
}

}  // namespace reprise
