/* Shares a loop that was kept on its caller, as too short to share, and has turned out long. The
 * caller cannot do that from inside a slow item, so a thread that runs no users' code looks at the
 * kept loops every few milliseconds. It sleeps for good once the pool has been idle for a while.
 *
 * While the caller runs one piece, its level's `kept` holds the call's number and `rest` the job
 * that remains. To take the rest back, the caller clears `kept` and then reads `request`. To take
 * it away, the monitor sets `request` and then reads `kept`. Uneven fences, where the system has
 * them, leave the cost of that to the monitor. */
#ifndef LW_SCATTER_MONITOR_H
#define LW_SCATTER_MONITOR_H

#include "base/thread.h"

#include <laneway/atomics.h>
#include <laneway/clock.h>
#include <laneway/scatter.h>

/* Between looks. A call is shared if two in a row find it kept. At 1, 2 and 16 ms, the
 * monitor uses 1.5%, 0.7% and 0.2% of a CPU, and a cheap loop's rare call of 80 ms takes 41, 43 and
 * 53. */
#define LW_MONITOR_NAP_NS LW_MS(2)

/* Values of `kept`. Those from LW_KEPT_FIRST_CALL on are calls. */
enum { LW_KEPT_NOTHING, LW_KEPT_FIRST_CALL };

/* Only the caller ends LW_REST_OFFERED, and only the monitor ends the others. */
enum lw_request { LW_REST_UNWANTED, LW_REST_WANTED, LW_REST_OFFERED };

enum lw_monitor_state { LW_MONITOR_ASLEEP, LW_MONITOR_AWAKE, LW_MONITOR_ENDING };

struct lw_monitor {
    LW_ATOMIC(uint32_t) state;
    LW_ATOMIC(uint32_t) looks; /* so far: a coarse clock that costs one load */
    pthread_t thread;
    bool has_started;
};

lw_status lw_monitor_start(lw_scatter *pool, const struct lw_opener *opener, lw_error *error);
void lw_monitor_end(struct lw_monitor *monitor);

void lw_monitor_wake(struct lw_monitor *monitor);

/* Before keeping a loop. Returns the looks so far. */
static inline uint32_t lw_monitor_alert(struct lw_monitor *monitor)
{
    /* Pairs with sleep_unless_called(). Unmodelled: without it, a loop only goes unwatched. */
    if (lw_unlikely(lw_load(&monitor->state, LW_SEQ_CST) == LW_MONITOR_ASLEEP))
        lw_monitor_wake(monitor);
    return lw_load(&monitor->looks, LW_RELAXED);
}

#endif
