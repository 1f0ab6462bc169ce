// The node types that define the guest's /proc and /sys trees.
#pragma once

#include <string>
#include <vector>

#include "detcore/procfs/sources.hpp"

namespace reprise::procfs {

// What the path components resolved so far have selected.
struct LookupContext {
    const Sources* sources;
    Thread* reader;
    Process* process = nullptr;
    Thread* thread = nullptr;  // null if the process has ended
    bool is_task = false;      // the thread alone is meant
    int number = 0;            // of a descriptor, a CPU or an ancestor
    int cache = 0;

    const HostInfo& get_host_info() const { return sources->options.host; }
    bool is_real_timing() const { return sources->options.timing == Timing::real; }
    bool is_corrected(Correction correction) const {
        return sources->shared.settings.corrections.contains(correction);
    }
    uint32_t get_cpu_count() const { return sources->shared.get_cpu_count(); }
};

using Generator = std::string (*)(const LookupContext&);

// Nodes that differ only in the number that ends their name.
struct NumberedNodes {
    std::vector<int> (*list)(const LookupContext&);
    bool (*select)(LookupContext&, int number);
};

struct Node {
    enum class Kind : uint8_t {
        directory,
        text,
        link,
        terminal,
        passthrough,  // the host's file of this name for the same thread; it reveals no host state
        magic_link,   // a host magic link to an open file
    };

    std::string_view name;
    Kind kind;
    std::string_view fixed_text{};
    Generator generate = nullptr;
    std::vector<Node> children{};
    bool falls_back_to_host = false;  // names that it lacks are looked up on the host, uncontrolled
    const NumberedNodes* family = nullptr;
    bool (*exists)(const LookupContext&) = nullptr;

    std::string get_text(const LookupContext& context) const {
        return generate != nullptr ? generate(context) : std::string(fixed_text);
    }
};

inline Node make_text_node(std::string_view name, std::string_view fixed) {
    return {name, Node::Kind::text, fixed};
}
inline Node make_text_node(std::string_view name, Generator generate) {
    return {name, Node::Kind::text, {}, generate};
}
inline Node make_link_node(std::string_view name, std::string_view target) {
    return {name, Node::Kind::link, target};
}
inline Node make_link_node(std::string_view name, Generator target) {
    return {name, Node::Kind::link, {}, target};
}
inline Node make_passthrough_node(std::string_view name) { return {name, Node::Kind::passthrough}; }
inline Node make_magic_link_node(std::string_view name, Generator target) {
    return {name, Node::Kind::magic_link, {}, target};
}

inline Node make_directory_node(std::string_view name, std::vector<Node> children) {
    return {.name = name, .kind = Node::Kind::directory, .children = std::move(children)};
}

inline Node make_overlay_directory(std::string_view name, std::vector<Node> children) {
    return {.name = name,
            .kind = Node::Kind::directory,
            .children = std::move(children),
            .falls_back_to_host = true};
}

inline Node make_numbered_node(const NumberedNodes& family, Node node) {
    node.family = &family;
    return node;
}

inline Node make_conditional_node(bool (*exists)(const LookupContext&), Node node) {
    node.exists = exists;
    return node;
}

constexpr int64_t clock_tick = 10 * millisecond;

// The subtrees, each defined in its own file.
Node make_proc_directory();
Node make_process_directories();
Node make_ancestor_directories();
Node make_sysctl_directory();
Node make_sys_directory();
Node make_dev_directory();
Node make_block_directory();

std::string format_diskstats(const LookupContext& context);
std::string format_partitions(const LookupContext& context);

// As the kernel writes a set of CPUs: 0,2-3.
std::string format_cpu_list(const CpuSet& members);

// The same set as a mask of `cpu_count` bits, in groups of 32: 00,0000000d.
std::string format_cpu_mask(const CpuSet& members, uint32_t cpu_count);

}  // namespace reprise::procfs
