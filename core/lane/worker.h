/* What may be asked of the worker that is running the caller. The main lane has one worker, which
 * the main thread uses. */
#ifndef LW_LANE_WORKER_H
#define LW_LANE_WORKER_H

#include "lane/task.h"

/* For draining the main lane. */

/* until is when its budget ends, in lw_ticks. */
lw_worker *lw_worker_begin_drain(lw_lane *main_lane, uint64_t until);
lw_pop lw_worker_take(lw_worker *worker);
/* False if what it took had been cancelled. */
bool lw_worker_run(lw_worker *worker);
/* Call after the last run, when no take follows it. */
void lw_worker_rest(lw_worker *worker);

/* For a task that runs many items in one call. See also items.h. */

/* context may be NULL. Keep it alive until the next is shown. */
void lw_worker_show_context(lw_worker *worker, lw_context *context);

enum lw_rivals {
    LW_NO_RIVALS,
    LW_GUEST_RIVALS,  /* other guests of its level want a turn */
    LW_QUEUED_RIVALS, /* so may queued work of its level */
    LW_URGENT_RIVALS  /* there may be more urgent work, or the worker is wanted elsewhere */
};

/* Should the task give its worker up? own_guests of the lane's guests are no rivals. */
enum lw_rivals lw_worker_rivals(lw_worker *worker, int level, unsigned own_guests);

/* For the guard. */

/* False for a thread that a reload has sent away, which no task of its lane can be waiting for. */
bool lw_worker_serves_lane(lw_worker *worker);
/* Under the guard's lock for its lane: adds change to its count of waits, and returns the count
 * before. */
unsigned lw_worker_count_waits(lw_worker *worker, int change);

#endif
