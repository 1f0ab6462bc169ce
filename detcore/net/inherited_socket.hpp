// Connects a socket that the command inherits to the caller's. Like stdin, it is read on demand and saved for
// later runs; like an external connection, it ends at a proxy.
#pragma once

#include <memory>

#include "detcore/external/passed_descriptors.hpp"

namespace reprise {

std::unique_ptr<ExternalSource> make_inherited_socket_source(const RunOptions& options, SharedState& shared,
                                                             TaskTable& tasks, Scheduler& scheduler,
                                                             HostQueries& host_queries,
                                                             ExternalIo& external_io, PassedSocket socket);

}  // namespace reprise
