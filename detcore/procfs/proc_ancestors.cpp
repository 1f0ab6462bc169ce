// /proc/PID for the command's parent and for init, which programs ask about but which are no guests.
#include "detcore/host/credentials.hpp"
#include "detcore/procfs/node.hpp"

namespace reprise::procfs {
namespace {

// They are found by their ids, and not listed.
constexpr NumberedNodes ancestors{[](const LookupContext& /*place*/) { return std::vector<int>(); },
                                  [](LookupContext& context, int id) {
                                      context.number = id;
                                      return GuestId{id} == init_pid || GuestId{id} == command_parent_pid;
                                  }};

bool is_init(const LookupContext& context) { return GuestId{context.number} == init_pid; }
std::string get_ancestor_name(const LookupContext& context) { return is_init(context) ? "init" : "reprise"; }
int32_t get_ancestor_parent(const LookupContext& context) { return is_init(context) ? 0 : value(init_pid); }

std::string format_ancestor_stat(const LookupContext& context) {
    constexpr int last_field = 52;
    std::string text = fmt::format("{0} ({1}) S {2} {0} {0} 0 -1 0 0 0 0 0 0 0 0 0 20 0 1", context.number,
                                   get_ancestor_name(context), get_ancestor_parent(context));
    for (int field = 21; field <= last_field; field++) text += " 0";
    return text + "\n";
}

std::string format_ancestor_status(const LookupContext& context) {
    const Credentials credentials =
        is_init(context) ? Credentials{} : context.sources->credentials.get_initial();
    return fmt::format(
        "Name:\t{0}\nState:\tS (sleeping)\nTgid:\t{1}\nPid:\t{1}\nPPid:\t{2}\nTracerPid:\t0\n"
        "Uid:\t{3}\t{3}\t{3}\t{3}\nGid:\t{4}\t{4}\t{4}\t{4}\nThreads:\t1\n",
        get_ancestor_name(context), context.number, get_ancestor_parent(context), credentials.get_euid(),
        credentials.get_egid());
}

}  // namespace

Node make_ancestor_directories() {
    return make_numbered_node(
        ancestors, make_directory_node("", {
                                               make_text_node("cgroup", "0::/\n"),
                                               make_text_node("cmdline",
                                                              [](const LookupContext& context) {
                                                                  return get_ancestor_name(context) + '\0';
                                                              }),
                                               make_text_node("comm",
                                                              [](const LookupContext& context) {
                                                                  return get_ancestor_name(context) + '\n';
                                                              }),
                                               make_text_node("environ", ""),
                                               make_link_node("mountinfo", "../self/mountinfo"),
                                               make_link_node("mounts", "../self/mounts"),
                                               make_link_node("root", "/"),
                                               make_text_node("stat", format_ancestor_stat),
                                               make_text_node("statm", "0 0 0 0 0 0 0\n"),
                                               make_text_node("status", format_ancestor_status),
                                           }));
}

}  // namespace reprise::procfs
