/* The strands that a lane has to be able to find: those on which somebody waits for a place, and
 * under DROP_LOWEST those that have listed tasks which it may evict. Strands keep it up to date. */
#ifndef LW_LANE_ROSTER_H
#define LW_LANE_ROSTER_H

#include "base/annotated_atomics.h"
#include "base/latch.h"
#include "lane/head.h"

struct lw_roster {
    /* Taken under a strand's latch. Under this one, a strand's may only be tried. */
    struct lw_latch latch;
    struct lw_dlist waited_on;
    struct lw_dlist evictable[LW_PRIORITY_COUNT]; /* the rest, by their lowest level */
    unsigned holding[LW_PRIORITY_COUNT];          /* how many of either sort have that lowest */

    /* Written under the latch. */
    LW_ATOMIC(const struct lw_strand_kind *) kind;
    LW_ATOMIC(size_t) waited_on_count;
    LW_ATOMIC(uint32_t) levels;     /* a bit for each that some strand is holding */
    LW_ATOMIC(int64_t) room_wanted; /* with less free, none of them gains a place; 0 for never */
};

struct lw_roster *lw_lane_roster(lw_lane *lane);

#endif
