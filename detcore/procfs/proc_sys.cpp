// /proc/sys, with the values that Linux has by default.
#include "detcore/abi/entropy.hpp"
#include "detcore/procfs/node.hpp"

namespace reprise::procfs {
namespace {

// Of version 4.
std::string format_uuid(uint64_t high, uint64_t low) {
    return fmt::format("{:08x}-{:04x}-4{:03x}-{:04x}-{:012x}\n", high >> 32, high >> 16 & 0xffff,
                       high & 0xfff, 0x8000 | low >> 50, low & 0xffff'ffff'ffff);
}

std::string generate_uuid(const LookupContext& context) {
    std::array<uint64_t, 2> words{};
    generate_random_bytes(context.sources->shared, words.data(), sizeof words);
    return format_uuid(words[0], words[1]);
}

std::string format_boot_id(const LookupContext& context) {
    const uint64_t seed = context.sources->options.rng_seed;
    return format_uuid(hash_text(seed, "boot"), hash_text(seed, "id"));
}

std::string format_first_unprivileged_port(const LookupContext& context) {
    return fmt::format(
        "{}\n", context.is_real_timing() ? context.sources->credentials.read_first_unprivileged_port() : 0);
}

Node make_kernel_sysctl_directory() {
    return make_overlay_directory(
        "kernel", {
                      make_text_node("cap_last_cap", "40\n"),
                      make_text_node("core_pattern", "core\n"),
                      make_text_node("core_uses_pid", "0\n"),
                      make_text_node("domainname", "(none)\n"),
                      make_text_node("hostname", "localhost\n"),
                      make_text_node("msgmax", "8192\n"),
                      make_text_node("msgmnb", "16384\n"),
                      make_text_node("msgmni", "32000\n"),
                      make_text_node("ngroups_max", "65536\n"),
                      make_text_node("osrelease",
                                     [](const LookupContext& context) {
                                         return context.get_host_info().kernel_release + "\n";
                                     }),
                      make_text_node("ostype", "Linux\n"),
                      make_text_node("overflowgid", "65534\n"),
                      make_text_node("overflowuid", "65534\n"),
                      make_text_node("perf_event_paranoid", "4\n"),
                      make_text_node("pid_max", "16777216\n"),
                      make_directory_node("random", {make_text_node("boot_id", format_boot_id),
                                                     make_text_node("entropy_avail", "256\n"),
                                                     make_text_node("poolsize", "256\n"),
                                                     make_text_node("uuid", generate_uuid)}),
                      make_text_node("randomize_va_space", "0\n"),
                      make_text_node("sem", "32000\t1024000000\t500\t32000\n"),
                      make_text_node("shmall", "18446744073692774399\n"),
                      make_text_node("shmmax", "18446744073692774399\n"),
                      make_text_node("shmmni", "4096\n"),
                      make_text_node("threads-max",
                                     [](const LookupContext& /*place*/) {
                                         return fmt::format("{}\n", max_threads - 1);
                                     }),
                      make_text_node("version", "#1 SMP\n"),
                  });
}

}  // namespace

Node make_sysctl_directory() {
    return make_overlay_directory(
        "sys",
        {
            make_directory_node("crypto", {make_text_node("fips_enabled", "0\n")}),
            make_overlay_directory(
                "fs", {make_text_node("file-max", "1048576\n"),
                       make_directory_node(
                           "mqueue",
                           {make_text_node("msg_default", "10\n"), make_text_node("msg_max", "10\n"),
                            make_text_node("msgsize_default", "8192\n"),
                            make_text_node("msgsize_max", "8192\n"), make_text_node("queues_max", "256\n")}),
                       make_text_node("nr_open", "1048576\n"), make_text_node("pipe-max-size", "1048576\n")}),
            make_kernel_sysctl_directory(),
            make_overlay_directory(
                "net", {make_overlay_directory("core", {make_text_node("somaxconn", "4096\n")}),
                        make_overlay_directory(
                            "ipv4", {make_text_node("ip_local_port_range", "32768\t65535\n"),
                                     make_conditional_node(
                                         [](const LookupContext& context) {
                                             return context.is_corrected(Correction::socket_features);
                                         },
                                         make_text_node("ip_unprivileged_port_start",
                                                        format_first_unprivileged_port))}),
                        make_overlay_directory("ipv6", {make_text_node("bindv6only", "0\n")})}),
            make_overlay_directory(
                "vm",
                {make_text_node("max_map_count", "65530\n"), make_text_node("min_free_kbytes", "67584\n"),
                 make_text_node("mmap_min_addr", "65536\n"), make_text_node("nr_hugepages", "0\n"),
                 make_text_node("overcommit_memory", "0\n"), make_text_node("overcommit_ratio", "50\n"),
                 make_text_node("swappiness", "60\n")}),
        });
}

}  // namespace reprise::procfs
