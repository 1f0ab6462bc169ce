// The gateway for `--network=host` and `--allow-host`: connects the stub's proxy sockets to external
// connections.
#pragma once

#include "detcore/external/external_io.hpp"

namespace reprise {

std::unique_ptr<ExternalSource> make_gateway(SharedState& shared, TaskTable& tasks, ExternalIo& external_io,
                                             const RunOptions& options);

}  // namespace reprise
