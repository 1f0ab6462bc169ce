// The guest's own sockets and interfaces.
#pragma once

#include "detcore/procfs/node.hpp"

namespace reprise::procfs {

Node make_proc_net_directory();     // /proc/net
Node make_interface_directories();  // /sys/class/net

}  // namespace reprise::procfs
