/* When a timer that is armed now falls due. Reading the monotonic clock stalls the processor, and
 * would be a quarter of the cost of a timer. So a thread that arms many counts ticks from its last
 * reading. The result is never early, never goes backwards, and is late by tens of nanoseconds; or,
 * if the thread was interrupted while it took that reading, by LW_DUE_RECKONED_NS at most. */
#ifndef LW_TIMER_DUE_H
#define LW_TIMER_DUE_H

#include "base/thread_state.h"

#include <laneway/clock.h>

enum { LW_DUE_RECKONED_NS = 10000 };

static inline uint64_t lw_due_in(uint64_t ns)
{
    struct lw_reckoning *own = &lw_this_thread.reckoning;
    if (lw_unlikely(!own->span)) {
        /* Rounded up by more than its error. */
        own->ns_per_tick = lw_ns_per_tick() * 1.005;
        own->span = (uint64_t)(LW_DUE_RECKONED_NS / own->ns_per_tick);
        own->ticks = lw_ticks() - own->span;
    }
    uint64_t ticks = lw_ticks();
    if (ticks - own->ticks >= own->span) {
        own->ticks = ticks;
        own->time = lw_now();
    }
    uint64_t now =
        own->time + (uint64_t)(int64_t)((double)(int64_t)(ticks - own->ticks) * own->ns_per_tick);
    own->latest = now = now > own->latest ? now : own->latest;
    return ns < LW_FOREVER - now ? now + ns : LW_FOREVER;
}

#endif
