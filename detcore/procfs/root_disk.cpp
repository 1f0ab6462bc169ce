// The guest's one block device, /dev/root of the mount table. It has no traffic, which would depend on the
// host's page cache.
#include <fmt/format.h>

#include "detcore/abi/clock.hpp"
#include "detcore/abi/inode_table.hpp"
#include "detcore/procfs/node.hpp"

namespace reprise::procfs {
namespace {

constexpr std::string_view zero_disk_counters = "0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0\n";

bool has_root_disk(const LookupContext& context) { return context.is_corrected(Correction::usage_counters); }

// That of stat("/"), whose major number is zero.
uint32_t get_root_disk_minor(const LookupContext& context) {
    const auto root = context.sources->host_queries.stat_file(AT_FDCWD, "/", 0);
    return get_device_minor(context.sources->shared, get_device(root.value_or(FileStatus{})));
}

}  // namespace

std::string format_diskstats(const LookupContext& context) {
    return has_root_disk(context)
               ? fmt::format("   0 {:7} root {}", get_root_disk_minor(context), zero_disk_counters)
               : "";
}

std::string format_partitions(const LookupContext& context) {
    return "major minor  #blocks  name\n\n" +
           (has_root_disk(context)
                ? fmt::format("   0  {:7} {:10} root\n", get_root_disk_minor(context), disk_size >> 10)
                : "");
}

Node make_block_directory() {
    const auto format_number = [](const LookupContext& context) {
        return fmt::format("0:{}\n", get_root_disk_minor(context));
    };
    const auto format_sector_count = [](const LookupContext& /*context*/) {
        return fmt::format("{}\n", disk_size >> 9);
    };
    Node disk = make_directory_node(
        "root", {make_text_node("dev", format_number), make_text_node("size", format_sector_count),
                 make_text_node("stat", zero_disk_counters)});
    return make_directory_node("block", {make_conditional_node(has_root_disk, std::move(disk))});
}

}  // namespace reprise::procfs
