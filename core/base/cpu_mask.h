/* A set of CPUs, as the kernel's affinity calls take it. */
#ifndef LW_BASE_CPU_MASK_H
#define LW_BASE_CPU_MASK_H

#include <sched.h>
#include <stdbool.h>

/* The most that a Linux kernel can be built for; cpu_set_t alone stops at 1,024. */
#define LW_MOST_CPUS 8192

/* Use it through the CPU_*_S macros, with sizeof the whole. */
struct lw_cpu_mask {
    cpu_set_t sets[LW_MOST_CPUS / CPU_SETSIZE];
};

static inline unsigned lw_cpu_mask_count(const struct lw_cpu_mask *mask)
{
    return (unsigned)CPU_COUNT_S(sizeof *mask, mask->sets);
}

static inline bool lw_cpu_mask_equal(const struct lw_cpu_mask *left,
                                     const struct lw_cpu_mask *right)
{
    return CPU_EQUAL_S(sizeof *left, left->sets, right->sets);
}

#endif
