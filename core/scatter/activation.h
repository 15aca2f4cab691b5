/* The scatter-gather calls that a thread is inside, as a list through its stack. A loop has an
 * activation, as does help with another thread's call. A join has one only if it is the first to
 * need a slot, or has none. */
#ifndef LW_SCATTER_ACTIVATION_H
#define LW_SCATTER_ACTIVATION_H

#include "base/thread.h"

#include <laneway/atomics.h>
#include <laneway/scatter.h>

struct lw_activation {
    struct lw_activation *outer;
    lw_scatter *pool;     /* NULL once this is the child of a fork that was made inside */
    struct lw_slot *slot; /* the thread's in that pool, or NULL if this call runs without one */
    LW_ATOMIC(int) *stop; /* why the innermost loop is ending early, or LW_OK; NULL if no loop */
    unsigned outer_index;
};

struct lw_nesting {
    struct lw_activation *activation; /* the innermost */
    unsigned index;                   /* for lw_scatter_thread_index */
    unsigned slot_hint;               /* the guest slot that this thread last found free */
};

extern LW_THREAD_LOCAL struct lw_nesting lw_nesting;

static inline void lw_activation_enter(struct lw_activation *activation, lw_scatter *pool,
                                       struct lw_slot *slot, LW_ATOMIC(int) *stop, unsigned index)
{
    activation->outer = lw_nesting.activation;
    activation->pool = pool;
    activation->slot = slot;
    activation->stop = stop;
    activation->outer_index = lw_nesting.index;
    lw_nesting.activation = activation;
    lw_nesting.index = index;
}

/* Must also run when the stack unwinds, so call it from a cleanup. */
static inline void lw_activation_leave(const struct lw_activation *activation)
{
    lw_nesting.activation = activation->outer;
    lw_nesting.index = activation->outer_index;
}

/* The stop word carries nothing but itself, and the end of the loop orders it for the caller. */
static inline lw_status lw_stop_reason(LW_ATOMIC(int) *stop)
{
    return (lw_status)lw_load(stop, LW_RELAXED);
}

/* The first reason stands, except that a failure replaces LW_CANCELLED. */
void lw_stop_with(LW_ATOMIC(int) *stop, lw_status reason);

/* How many forks lie between this process and the one that loaded the library. */
extern LW_ATOMIC(unsigned) lw_scatter_generation;

#endif
