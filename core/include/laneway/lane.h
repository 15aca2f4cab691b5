/* Posting work to a lane.
 *
 * A higher priority always drains first; within one, tasks start in arrival order. A full lane
 * applies its policy (lw_policy). Under CALLER_RUNS and BLOCK the main thread gets
 * LW_MAIN_THREAD_BLOCKED instead, and under BLOCK a wait that could never end gets
 * LW_WOULD_DEADLOCK. A task that posts its own function again, once in a run, is never refused for
 * want of room. Each function here also takes a strand. */
#ifndef LANEWAY_LANE_H
#define LANEWAY_LANE_H

#include <laneway/status.h>

LW_BEGIN_DECLS

typedef enum lw_priority {
    LW_IDLE = -2,
    LW_LOW = -1,
    LW_NORMAL = 0,
    LW_HIGH = 1,
    LW_CRITICAL = 2
} lw_priority;

/* "IDLE", "LOW" and so on, as a static string; NULL for what is no priority. */
LW_API const char *lw_priority_name(lw_priority priority);

#define LW_PRIORITY_COUNT 5

/* Queues run(arg) on the lane. Any thread. Blocks only under BLOCK and CALLER_RUNS.
 * On LW_OK the lane owns arg and calls free_arg once, whether or not run is reached;
 * on any other status the caller keeps it. */
LW_API LW_MUST_USE lw_status lw_post(lw_lane *lane, lw_priority priority, lw_run_fn run, void *arg,
                                     lw_free_fn free_arg);

/* The same as lw_post for args[0] to args[count - 1] in turn, stopping at the first status that is
 * not LW_OK, but much cheaper. The lane owns the first *taken arguments (taken may be NULL); the
 * caller keeps the rest, and the array. */
LW_API LW_MUST_USE lw_status lw_post_batch(lw_lane *lane, lw_priority priority, lw_run_fn run,
                                           void *const *args, size_t count, lw_free_fn free_arg,
                                           size_t *taken);

/* A Later that settles once the lane has nothing queued, waiting or running. Any thread; does not
 * block. The caller unrefs it. */
LW_API LW_MUST_USE lw_later *lw_lane_idle(lw_lane *lane);

/* A Later that settles once the lane would take a post: at once if it would now, with LW_CLOSED if
 * it never will. It stands in line with blocked producers, at LW_NORMAL, and its turn keeps a place
 * from them for at least 60 ms. Any thread; does not block. The caller unrefs it. */
LW_API LW_MUST_USE lw_later *lw_lane_has_room(lw_lane *lane);

/* From inside a task: which of its lane's workers is running it, from 0. -1 on any other thread,
 * the main thread included. */
LW_API int lw_worker_index(void);

/* The lane's name, or a strand's lane's, valid until lw_close. Any thread. */
LW_API const char *lw_lane_name(const lw_lane *lane);

LW_END_DECLS
#endif
