/* A domain's timers: a service that keeps tasks until they are due. A task that has a lane then
 * enters it. One that has none is an alarm, and its kind's finish is called.
 *
 * Two threads start on first use: the keeper, which does that and never runs users' code; and the
 * runner, which makes the calls that the keeper may not. */
#ifndef LW_TIMER_TIMERS_H
#define LW_TIMER_TIMERS_H

#include "lane/task.h"

/* Arms a task that the caller holds. On any status but LW_OK the caller still holds it. */
lw_status lw_timers_arm(struct lw_domain *domain, struct lw_task *task, uint64_t due);

enum lw_disarmed {
    LW_DISARMED,
    LW_ALREADY_OUT, /* the keeper has taken it, or it was never armed */
    LW_SHARD_BUSY   /* it is still armed: call lw_timers_leave */
};

/* For a task that has been cancelled. Neither waits for another thread. After true from leave, the
 * timers will drop the task; after false it is already out. */
enum lw_disarmed lw_timers_disarm(struct lw_domain *domain, struct lw_task *task);
bool lw_timers_leave(struct lw_domain *domain, struct lw_task *task);

/* Changes when an armed task is due. False if it is not armed, or shutdown will not wait so long.
 */
bool lw_timers_reschedule(struct lw_domain *domain, struct lw_task *task, uint64_t due);

#endif
