// A real system call with no C library, for code that the stub shares with the tracer.
#pragma once

#include "detcore/abi/syscall_types.hpp"

namespace reprise {

template <typename T>
uint64_t to_word(T argument) {
    if constexpr (std::is_pointer_v<T> || std::is_null_pointer_v<T>) {
        return reinterpret_cast<uint64_t>(argument);
    } else {
        return static_cast<uint64_t>(argument);
    }
}

// Returns -errno on failure.
inline long raw_syscall(long number, const SyscallArgs& args) {
    register uint64_t r10 asm("r10") = args[3];
    register uint64_t r8 asm("r8") = args[4];
    register uint64_t r9 asm("r9") = args[5];
    asm volatile("syscall"
                 : "+a"(number)
                 : "D"(args[0]), "S"(args[1]), "d"(args[2]), "r"(r10), "r"(r8), "r"(r9)
                 : "rcx", "r11", "memory");
    return number;
}

}  // namespace reprise
