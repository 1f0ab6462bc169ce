// The stub's entry and exit code. A system call touches neither the guest's stack nor its vector registers.
#include <asm/unistd.h>

#include "tracer/stub/layout.h"

#define STACK_TOP image_start + STUB_STACK_TOP_OFFSET
#define FRAME_SIZE (18 * 8)
#define PROT_READ_WRITE 3
#define MAP_PRIVATE_AREA 0x4032  // MAP_PRIVATE | MAP_FIXED | MAP_ANONYMOUS | MAP_NORESERVE
#define FUTEX_WAIT 0
#define FUTEX_WAKE 1
#define UPCALL_NUMBER 0x3fff  // no system call, so it does nothing once the tracer has seen it

// Builds a StubFrame and calls a handler. `rip` says what goes into that field.
.macro enter handler, rip
    mov %rsp, STACK_TOP - 8(%rip)
    lea STACK_TOP - 8(%rip), %rsp
    push \rip
    pushf
    .irp register, %r15, %r14, %r13, %r12, %r11, %rbp, %rcx, %rbx, %rax, %r9, %r8, %r10, %rdx, %rsi, %rdi
    push \register
    .endr
    cld
    call \handler
.endm

// Loads the frame back, all but rip.
.macro restore
    lea STACK_TOP - FRAME_SIZE(%rip), %rsp
    .irp register, %rdi, %rsi, %rdx, %r10, %r8, %r9, %rax, %rbx, %rcx, %rbp, %r11, %r12, %r13, %r14, %r15
    pop \register
    .endr
    popf
    mov 8(%rsp), %rsp
.endm

    .text
syscall_entry:
    enter on_syscall, %rcx
    .globl leave_stub
    .hidden leave_stub
leave_stub:
    restore
    jmp *STACK_TOP - 16(%rip)

// A trampoline pushes the site's address below the guest's red zone. For a site that trapped, the tracer leaves
// it in the frame and we push it, so that even the stack's garbage is the same either way.
.irp instruction, cpuid, rdtsc, rdtscp
\instruction\()_trap_entry:
    lea -RED_ZONE_SIZE(%rsp), %rsp
    push STACK_TOP - 16(%rip)
\instruction\()_entry:
    enter on_\instruction, $0
    jmp leave_stub
.endr

boot_entry:
    lea image_start + STUB_PRIVATE_OFFSET(%rip), %rdi
    mov $STUB_PRIVATE_SIZE, %esi
    mov $PROT_READ_WRITE, %edx
    mov $MAP_PRIVATE_AREA, %r10d
    mov $-1, %r8
    xor %r9d, %r9d
    mov $__NR_mmap, %eax
    syscall
    lea STACK_TOP - FRAME_SIZE(%rip), %rsp
    mov %rbx, %rdi
    call on_boot
    jmp leave_stub

fault_entry:
    lea STACK_TOP - FRAME_SIZE(%rip), %rsp
    cld
    call on_fault
    jmp leave_stub

// park(own, next): clears and wakes the futex `next` (if null, asks the tracer to resume that thread), then
// sleeps until `own` is cleared. Once the other thread can run, it owns the stub's stack.
    .globl park
    .hidden park
park:
    mov %rdi, %rbx
    test %rsi, %rsi
    jz request_handoff
    mov %rsi, %rdi
    movl $0, (%rdi)
    mov $FUTEX_WAKE, %esi
    mov $1, %edx
    mov $__NR_futex, %eax
    syscall
sleep_parked:
    mov %rbx, %rdi
    mov $FUTEX_WAIT, %esi
    mov $1, %edx
    xor %r10d, %r10d
    mov $__NR_futex, %eax
    cmpl $0, (%rbx)
    je 1f
    syscall
    jmp sleep_parked
1:  lea STACK_TOP - FRAME_SIZE(%rip), %rsp
    mov %rbx, %rdi
    call on_unpark
    jmp leave_stub

inject_entry:
    syscall
    mov %rax, %rdi
    jmp call_tracer

// The filter traps the calls in this section.
    .section .trapping, "ax"
trapping_begin:
request_handoff:
    mov $UPCALL_NUMBER, %eax
    syscall
    jmp sleep_parked

    .globl call_tracer
    .hidden call_tracer
call_tracer:
    mov $UPCALL_NUMBER, %eax
    syscall
    ret
trapping_end:

// The vDSO's functions are call sites that come ready patched.
.macro vdso name, number
    .globl __vdso_\name
    .type __vdso_\name, @function
__vdso_\name:
    .cfi_startproc
    mov $\number, %eax
    lea 1f(%rip), %rcx
    jmp syscall_entry
    syscall
1:  ret
    .cfi_endproc
    .size __vdso_\name, . - __vdso_\name
.endm

    vdso clock_gettime, __NR_clock_gettime
    vdso clock_getres, __NR_clock_getres
    vdso gettimeofday, __NR_gettimeofday
    vdso time, __NR_time
    vdso getcpu, __NR_getcpu

    .section .rodata
    .globl exports
    .hidden exports
    .balign 4
exports:
    .irp symbol, syscall_entry, cpuid_entry, rdtsc_entry, rdtscp_entry, cpuid_trap_entry, rdtsc_trap_entry, rdtscp_trap_entry, boot_entry, fault_entry, inject_entry, trapping_begin, trapping_end, code_begin, code_end, relocations_begin, relocations_end
    .long \symbol - .
    .endr

    .section .note.GNU-stack, "", @progbits
