/* The way from an annotation to ThreadSanitizer on x86-64. It takes the key in r11, and keeps every
 * other register, so the code around an annotation is compiled as if there were no call. */
#include "base/sanitizer.h"

#if !defined(LW_ORDERINGS_ARE_VISIBLE) && defined(__x86_64__)

#define KEEPING_REGISTERS(name)                                                                    \
    ".pushsection .text.unlikely, \"ax\", @progbits\n"                                             \
    ".weak __tsan_" name "\n"                                                                      \
    ".globl lw_tsan_" name "_keeping_registers\n"                                                  \
    ".hidden lw_tsan_" name "_keeping_registers\n"                                                 \
    ".type lw_tsan_" name "_keeping_registers, @function\n"                                        \
    "lw_tsan_" name "_keeping_registers:\n"                                                        \
    "push %rbp; mov %rsp, %rbp\n"                                                                  \
    "push %rax; push %rcx; push %rdx; push %rsi; push %rdi; push %r8; push %r9; push %r10\n"       \
    "sub $512, %rsp; and $-16, %rsp; fxsave (%rsp)\n"                                              \
    "mov %r11, %rdi; call *__tsan_" name "@GOTPCREL(%rip)\n"                                       \
    "fxrstor (%rsp); lea -64(%rbp), %rsp\n"                                                        \
    "pop %r10; pop %r9; pop %r8; pop %rdi; pop %rsi; pop %rdx; pop %rcx; pop %rax\n"               \
    "pop %rbp; ret\n"                                                                              \
    ".popsection\n"

__asm__(KEEPING_REGISTERS("release") KEEPING_REGISTERS("acquire"));

#endif
