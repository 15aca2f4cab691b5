/* A ticket is all that a task of a load knows about itself, packed into its argument so that no
 * memory goes with it and no cache line moves between its producer and its worker. */
#ifndef LW_LOAD_TICKET_H
#define LW_LOAD_TICKET_H

#include <laneway/status.h>

/* From the lowest bit up:
 *   serial    43  a timed task's stamp, in ticks; otherwise its place in its producer's sequence
 *   producer  10
 *   level      3  counted from 1, so that no ticket is NULL
 *   exponent   4  a timed task stands for 2^exponent - 1 tasks; 0 if it is not timed
 *   slot       4  which load
 * A script's task needs more than fits. Its exponent is LW_TICKET_SCRIPTED, and its serial is the
 * number of its cue (cue.h). */
enum {
    LW_TICKET_PRODUCER_SHIFT = 43,
    LW_TICKET_LEVEL_SHIFT = 53,
    LW_TICKET_EXPONENT_SHIFT = 56,
    LW_TICKET_SLOT_SHIFT = 60,
    LW_TICKET_SLOTS = 16,
    LW_TICKET_SCRIPTED = 15
};

#define LW_TICKET_SERIAL_MASK ((UINT64_C(1) << LW_TICKET_PRODUCER_SHIFT) - 1)

static inline unsigned lw_ticket_producer(uint64_t ticket)
{
    return (ticket >> LW_TICKET_PRODUCER_SHIFT) & 1023;
}

static inline unsigned lw_ticket_level(uint64_t ticket)
{
    return ((ticket >> LW_TICKET_LEVEL_SHIFT) & 7) - 1;
}

static inline unsigned lw_ticket_exponent(uint64_t ticket)
{
    return (ticket >> LW_TICKET_EXPONENT_SHIFT) & 15;
}

/* Odd, so that a sample does not keep step with batches and capacities, which seldom are. */
static inline uint64_t lw_ticket_weight(unsigned exponent)
{
    return (UINT64_C(1) << exponent) - 1;
}

/* later - earlier, in serials. Right up to 2^42 either way: over 20 minutes at 3 GHz. */
static inline int64_t lw_ticket_distance(uint64_t later, uint64_t earlier)
{
    uint64_t half = LW_TICKET_SERIAL_MASK / 2 + 1;
    return (int64_t)((later - earlier + half) & LW_TICKET_SERIAL_MASK) - (int64_t)half;
}

#endif
