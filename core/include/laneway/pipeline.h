/* A pipeline pulls items from a source and carries each through the same stages, with a bound on
 * how many are alive. It blocks no thread, and allocates nothing for an item. */
#ifndef LANEWAY_PIPELINE_H
#define LANEWAY_PIPELINE_H

#include <laneway/later.h>

LW_BEGIN_DECLS

typedef struct lw_stage {
    lw_lane *lane; /* NULL: wherever the item is */
    lw_map_fn fn;  /* gets the item and the pipeline's arg, and owns and lends as in lw_map */
    bool in_order; /* one item at a time, in the source's order; otherwise side by side */
} lw_stage;

/* Calls next(arg) on lane, one call at a time, until it gives a NULL value, and passes each value
 * through the count stages (at most 1,024), which it copies. What the last gives is freed. At most
 * window items (1 to 1,048,576) are alive. Any thread; the first call of next meets the lane's
 * policy as a submit does, and all that follows is accepted work.
 *
 * The first failure, or a cancel, stops the rest. The Later settles when every function has
 * returned and every item and arg have been freed. Shutdown stops the calls of next, lets the live
 * items finish, and settles it with LW_CANCELLED. */
LW_API LW_MUST_USE lw_later *lw_pipeline(lw_lane *lane, lw_task_fn next, const lw_stage *stages,
                                         size_t count, size_t window, void *arg,
                                         lw_free_fn free_arg);

LW_END_DECLS
#endif
