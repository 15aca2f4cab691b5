/* Uneven fences, for a hand-shake in which one side runs all the time and the other seldom (Dice,
 * Huang and Yang, 2001). A light fence and a heavy one order two threads as two seq_cst fences
 * would. The light one costs nothing, and the heavy one interrupts every CPU that is running this
 * process, which takes microseconds. Two light fences order nothing. */
#ifndef LW_SCATTER_FENCE_H
#define LW_SCATTER_FENCE_H

#include <laneway/atomics.h>

#include <stdbool.h>

#ifdef LW_ATOMICS_SHIM
void lw_light_fence(void);
#else
static inline void lw_light_fence(void)
{
    atomic_signal_fence(memory_order_seq_cst);
}
#endif

/* False if the system refuses, as a sandbox may. */
bool lw_heavy_fence(void);

#endif
