// Prints docs/syscalls.md.
#include <cstdio>

#include "detcore/api/syscall_table.hpp"

int main() { return std::fputs(reprise::format_syscall_reference().c_str(), stdout) < 0 ? 1 : 0; }
