/* The processor's cycle counter, and the kernel's name for it as a clock source. */
#ifndef LW_BASE_COUNTER_H
#define LW_BASE_COUNTER_H

#include "base/thread.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#ifdef __x86_64__
#define LW_COUNTER_CLOCKSOURCE "tsc\n"
static inline uint64_t lw_counter_read(void)
{
    return __builtin_ia32_rdtsc();
}
#else
#define LW_COUNTER_CLOCKSOURCE "arch_sys_counter\n"
static inline uint64_t lw_counter_read(void)
{
    uint64_t count;
    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(count));
    return count;
}
#endif

/* The kernel keeps time by it only if it is steady and the same on every CPU. */
static inline bool lw_counter_is_trusted(void)
{
    LW_NO_CANCEL_IN_SCOPE;
    char name[32] = "";
    int fd = open("/sys/devices/system/clocksource/clocksource0/current_clocksource",
                  O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    bool trusted = read(fd, name, sizeof name - 1) > 0 && strcmp(name, LW_COUNTER_CLOCKSOURCE) == 0;
    (void)close(fd);
    return trusted;
}

#endif
