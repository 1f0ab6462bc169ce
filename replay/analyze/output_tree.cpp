#include "replay/analyze/output_tree.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "base/error.hpp"
#include "base/file_tree.hpp"
#include "base/files.hpp"
#include "base/sha256.hpp"

namespace reprise {
namespace {

void add_output_entry(OutputTree& tree, const std::string& path, const struct stat& status) {
    std::string& entry = tree[path] = fmt::format("{:o} ", status.st_mode);
    if (S_ISLNK(status.st_mode)) entry += try_read_link(path).value_or("");
    if (S_ISREG(status.st_mode)) {
        const std::optional<Sha256Digest> digest = sha256_of_file(try_open_to_read(path).get());
        if (!digest) fail("--target-output: cannot read {}", path);
        entry += to_hex(*digest);
    }
    if (!S_ISDIR(status.st_mode)) return;
    const std::optional<std::vector<std::string>> names = try_list_directory(path);
    if (!names) fail_errno("--target-output: cannot list {}", path);
    for (const std::string& name : *names) {
        const std::string child = fmt::format("{}/{}", path, name);
        if (struct stat child_status{}; ::lstat(child.c_str(), &child_status) == 0)
            add_output_entry(tree, child, child_status);
    }
}

}  // namespace

OutputTree read_output_tree(const std::string& root) {
    OutputTree tree;
    if (struct stat status{}; ::stat(root.c_str(), &status) == 0) add_output_entry(tree, root, status);
    return tree;
}

std::vector<std::string> list_differences(const OutputTree& left, const OutputTree& right) {
    OutputTree different;
    std::ranges::set_symmetric_difference(left, right, std::inserter(different, different.end()));
    return different | std::views::keys | std::ranges::to<std::vector>();
}

}  // namespace reprise
