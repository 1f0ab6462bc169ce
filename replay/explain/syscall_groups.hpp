// Groups of syscalls that an explanation treats alike.
#pragma once

#include <sys/syscall.h>

#include <cstdint>

namespace reprise {

constexpr bool is_stat_syscall(uint16_t number) {
    return number == SYS_stat || number == SYS_lstat || number == SYS_fstat || number == SYS_newfstatat ||
           number == SYS_statx || number == SYS_statfs || number == SYS_fstatfs;
}

constexpr bool is_rename_syscall(uint16_t number) {
    return number == SYS_rename || number == SYS_renameat || number == SYS_renameat2;
}

// Their twelve numbers are consecutive.
constexpr bool is_xattr_syscall(uint16_t number) {
    return number >= SYS_setxattr && number <= SYS_fremovexattr;
}

}  // namespace reprise
