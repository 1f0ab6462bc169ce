#include "detcore/net/unreachable.hpp"

#include "base/text.hpp"
#include "detcore/abi/segment_state.hpp"

namespace reprise {
namespace {

std::string describe_unreachable(const SocketName& name) {
    const std::string text = escape_line(format_socket_name(name));
    if (!name.path.view().empty())
        return fmt::format("the socket {}, which is an external address; use --network=host to allow it",
                           text);
    if (name.port == dns_port)
        return fmt::format(
            "the name server at {}, which is an external address; --allow-host NAME:PORT or --network=host "
            "lets it "
            "resolve a name",
            text);
    return fmt::format("{0}, which is an external address; --allow-host {1} or --network=host allows that",
                       text, shell_quote(text));
}

}  // namespace

void hint_at_unreachable(SharedState& shared, Diagnostics& diagnostics) {
    for (const SocketName& name : locate_socket_table(shared).unreachable)
        diagnostics.hint("the guest tried to reach " + describe_unreachable(name));
}

}  // namespace reprise
