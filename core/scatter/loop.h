/* The engine behind every form of parallel loop. */
#ifndef LW_SCATTER_LOOP_H
#define LW_SCATTER_LOOP_H

#include "scatter/round.h"

struct lw_loop {
    /* Of this, set run, arg, assist, start and count. What the caller does alone goes straight to
     * run with arg, without assist. */
    struct lw_job job;
    /* The user's, by which the loop is recognised next time. */
    uintptr_t function;
    /* If set, the caller ends with conclude(job.arg), still inside the loop's activation. Not in
     * the child of a fork, nor while unwinding. */
    void (*conclude)(void *arg);
};

/* May change the job. */
lw_status lw_loop_run(lw_scatter *pool, struct lw_loop *loop, const lw_split *split);

/* Calls assist on the caller and on every thread that comes in time. Its part may be NULL. */
lw_status lw_loop_share(lw_scatter *pool, void (*assist)(const struct lw_part *part, void *arg),
                        void *arg);

/* The stop word of the loop whose run, assist or conclude this thread is in. */
static inline LW_ATOMIC(int) *lw_loop_stop(void)
{
    return lw_nesting.activation->stop;
}

#endif
