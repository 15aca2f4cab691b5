/* Uneven fences, for a hand-shake in which one side runs all the time and the other seldom (Dice,
 * Huang and Yang, 2001). A light fence and a heavy one order two threads as two seq_cst fences
 * would. The light one costs nothing, and the heavy one interrupts every CPU that is running this
 * process, which takes microseconds. Two light fences order nothing.
 *
 * A work-stealing deque uses them so. Only its oldest few items are ever stolen, so an owner that
 * pushes very often sets a word, `fenced`, and for the items from that index on uses light fences.
 * That is always beyond the next item to be stolen: a thief that would reach it puts every item
 * back under fences, with a heavy one. The owner must then earn the saving again, so heavy fences
 * cost a small part of what light ones save, and coarse items hardly ever cause one. The word
 * starts at SIZE_MAX, and is written under a latch that thieves hold while they steal. */
#ifndef LW_BASE_FENCE_H
#define LW_BASE_FENCE_H

#include <laneway/atomics.h>

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    /* In fib(27), six would cost a tenth more, and three saves nothing. */
    LW_FENCED_ITEMS = 4,
    /* For each CPU that a heavy fence interrupts: fences that cost about ten times as much. */
    LW_PUSHES_TO_EARN = 4096
};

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

/* The owner, with the latch. oldest is the next item to be stolen. */
static inline void lw_fences_lighten(LW_ATOMIC(size_t) *fenced, size_t oldest)
{
    lw_store(fenced, oldest + LW_FENCED_ITEMS, LW_RELAXED);
}

/* The owner, having stored that it pushes or pops that item. True if no thief can want the item
 * before it sees the store. */
static inline bool lw_fences_are_light(LW_ATOMIC(size_t) *fenced, size_t item)
{
    lw_light_fence(); /* pairs with lw_fences_cover_next */
    return lw_likely(item >= lw_load(fenced, LW_RELAXED));
}

/* A thief with the latch, before it takes that item. False if it may not. */
static inline bool lw_fences_cover_next(LW_ATOMIC(size_t) *fenced, size_t item)
{
    if (lw_likely(item + 1 < lw_load(fenced, LW_RELAXED)))
        return true;
    lw_store(fenced, SIZE_MAX, LW_RELAXED);
    if (lw_heavy_fence())
        return true;
    lw_store(fenced, item + 1, LW_RELAXED);
    return false;
}

#endif
