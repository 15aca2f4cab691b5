/* How long a group or a pipeline keeps its worker while work of its own level waits. See slice.c.
 * Times are in ticks, and zeroed memory is a fresh start. */
#ifndef LW_LANE_SLICE_H
#define LW_LANE_SLICE_H

#include "lane/worker.h"

/* One for the whole group or pipeline. Relaxed: a race only blurs the sharing. */
struct lw_head_start {
    LW_ATOMIC(uint64_t) used;
    LW_ATOMIC(bool) is_spent; /* as of the last slice to end */
};

/* One for each of its tasks. */
struct lw_slice {
    uint64_t ends; /* unless the head start has more to give; 0 until it has met a rival */
    uint64_t charged_until, head_start;
    bool is_interrupted; /* it gives way to what may be more urgent, and is owed the rest */
};

/* For a task that has rivals. is_first if it has only just got the worker. */
bool lw_slice_has_time(struct lw_slice *slice, struct lw_head_start *head_start, lw_worker *worker,
                       bool is_first);

/* At the start and the end of the task's call, if slice->ends is set. */
void lw_slice_resume(struct lw_slice *slice, lw_worker *worker);
void lw_slice_pause(struct lw_slice *slice, struct lw_head_start *head_start);

#endif
