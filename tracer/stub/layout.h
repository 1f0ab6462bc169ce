// Where the stub lies in every guest. Macros, because its entry code is assembly.
//
// One shared segment holds, in this order: the stub's image, the trampolines and the stub's state. Above it, each
// address space has a private area: the stub's stack, then its variables.
// Linux never places anything here, and ASan, TSan and MSan all count it as the program's own memory.
#pragma once

#define STUB_BASE 0x550000000000
#define STUB_POOL_OFFSET 0x80000
#define STUB_CODE_SIZE 0x400000  // whole huge pages
#define STUB_POOL_SIZE (STUB_CODE_SIZE - STUB_POOL_OFFSET)
#define STUB_STATE_OFFSET STUB_CODE_SIZE

// ThreadSanitizer refuses to start with anything mapped just below the segment. The top of the stack shares a
// page with the variables, which saves each process a fault.
#define STUB_PRIVATE_OFFSET 0x1fde0000
#define STUB_PRIVATE_SIZE 0x122000
#define STUB_STACK_TOP_OFFSET (STUB_PRIVATE_OFFSET + 0x20800)
#define STUB_AREA_SIZE 0x20000000

// What a function may use below its stack pointer.
#define RED_ZONE_SIZE 128

// A second view of the trampolines, within a jump of programs that are not position-independent.
#define STUB_LOW_POOL 0x7f000000
