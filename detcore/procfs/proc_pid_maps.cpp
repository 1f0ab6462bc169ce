// maps and smaps: the real mappings, with the paths, devices and inodes that the guest knows.
#include "detcore/abi/inode_table.hpp"
#include "detcore/procfs/proc_pid_files.hpp"
#include "tracer/mappings.hpp"

namespace reprise::procfs {
namespace {

struct MappedFile {
    std::string name;
    uint32_t device = 0;
    uint64_t inode = 0;
};

MappedFile resolve_mapped_file(const Sources& sources, std::string_view host_name) {
    MappedFile file{sources.paths.to_guest(host_name)};
    if (!host_name.starts_with('/')) return file;
    const std::optional<FileStatus> host =
        sources.host_queries.stat_file(AT_FDCWD, std::string(host_name), 0);
    Inode* inode = host ? find_or_add_inode(sources.shared.inodes, *host) : nullptr;
    if (inode == nullptr) return {file.name, 0, make_inode_number(hash_text(0, file.name))};
    return {file.name, get_device_minor(sources.shared, get_device(*host)),
            assign_inode_number(sources.shared, *inode, file.name)};
}

// Calls visit(mapping, line) for each mapping. The stub's code is shown as [vdso], which it also implements.
template <typename Visit>
void for_each_mapping(const LookupContext& context, Visit visit) {
    const std::string real = read_host_proc_file(context, "maps");
    std::string_view last_name;
    MappedFile file;
    for (const MapsLine& mapping : parse_mappings(real)) {
        if (mapping.name == "[vsyscall]") continue;
        const bool is_stub = mapping.begin - STUB_BASE < context.get_host_info().stub_segment_size ||
                             mapping.begin == STUB_LOW_POOL;
        const std::string_view name = mapping.begin == STUB_BASE ? "[vdso]" : is_stub ? "" : mapping.name;
        if (std::exchange(last_name, name) != name) file = resolve_mapped_file(*context.sources, name);
        const std::string start =
            fmt::format("{:08x}-{:08x} {} {:08x} 00:{:02x} {} ", mapping.begin, mapping.end, mapping.access,
                        mapping.offset, file.device, file.inode);
        visit(mapping, name.empty() ? start + "\n" : fmt::format("{:<72} {}\n", start, file.name));
    }
}

uint64_t get_resident_kib(const LookupContext& context) {
    const bool is_measured = context.is_real_timing() && context.thread != nullptr;
    return static_cast<uint64_t>(is_measured ? measure_resident_sizes(*context.thread).get_total()
                                             : virtual_resident_kib);
}

std::string format_usage_lines(uint64_t resident) {
    std::string lines;
    for (const std::string_view label : {"Rss:", "Pss:", "Private_Dirty:", "Referenced:", "Anonymous:"})
        lines += fmt::format("{:<16}{:>8} kB\n", label, resident);
    for (const std::string_view label : {"Shared_Clean:", "Shared_Dirty:", "Private_Clean:", "AnonHugePages:",
                                         "Swap:", "SwapPss:", "Locked:"})
        lines += fmt::format("{:<16}{:>8} kB\n", label, 0);
    return lines;
}

}  // namespace

std::string format_process_maps(const LookupContext& context) {
    std::string text;
    for_each_mapping(context, [&](const MapsLine& /*mapping*/, const std::string& line) { text += line; });
    return text;
}

std::string format_process_smaps(const LookupContext& context) {
    std::string text;
    uint64_t resident_left = get_resident_kib(context);
    for_each_mapping(context, [&](const MapsLine& mapping, const std::string& line) {
        const uint64_t size = (mapping.end - mapping.begin) >> 10;
        const uint64_t resident = mapping.access.starts_with('r') ? std::min(size, resident_left) : 0;
        resident_left -= resident;
        text += fmt::format("{}Size:           {:>8} kB\nKernelPageSize:        4 kB\n{}VmFlags: mr mw me \n",
                            line, size, format_usage_lines(resident));
    });
    return text;
}

std::string format_process_smaps_rollup(const LookupContext& context) {
    return fmt::format("{:<72} [rollup]\n{}", "00010000-7ffffffff000 ---p 00000000 00:00 0",
                       format_usage_lines(get_resident_kib(context)));
}

}  // namespace reprise::procfs
