// The part of /dev that is not the host's.
#include "detcore/procfs/node.hpp"
#include "detcore/terminal/terminals.hpp"

namespace reprise::procfs {
namespace {

constexpr NumberedNodes slaves{
    [](const LookupContext& context) { return context.sources->terminals.list_numbers(); },
    [](LookupContext& context, int number) { return context.sources->terminals.has_terminal(number); }};

Node make_terminal_node(std::string_view name) { return {name, Node::Kind::terminal}; }

}  // namespace

Node make_dev_directory() {
    return make_overlay_directory(
        "dev", {make_terminal_node("ptmx"),
                make_directory_node(
                    "pts", {make_numbered_node(slaves, make_terminal_node("")), make_terminal_node("ptmx")}),
                make_terminal_node("tty")});
}

}  // namespace reprise::procfs
