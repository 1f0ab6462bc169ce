// An exec has two halves. In the old image the stub follows `#!` lines, opens the program and lets the kernel
// replace the process. In the new one it throws away what the kernel laid out at random, and does it again.
#pragma once

#include <cstdint>

namespace reprise::stub {

// The second half. Leaves the program's first registers in frame().
void start_image(const uint64_t* kernel_stack);

}  // namespace reprise::stub
