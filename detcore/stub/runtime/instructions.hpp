// Emulation of the instructions that would expose the host. They operate on get_frame().
#pragma once

namespace reprise::stub {

void emulate_cpuid();
void emulate_timestamp(bool with_cpu_number);

}  // namespace reprise::stub
