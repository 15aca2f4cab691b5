/* The order in which locks are taken, and wrappers that check it. */
#ifndef LW_BASE_LOCK_H
#define LW_BASE_LOCK_H

#include "base/annotated_atomics.h"
#include "base/check.h"
#include "base/latch.h"
#include "base/thread_state.h"

#include <pthread.h>

/* A thread takes a lock only if all that it holds come earlier here, so never two of one rank. It
 * holds none while it runs users' code. */
enum lw_rank {
    LW_RANK_RELOAD,
    LW_RANK_SERVICE, /* a service's own: tickables, metrics, promises, starting the timers */
    LW_RANK_PROCESS,
    LW_RANK_GUARD,
    LW_RANK_LANE,
    LW_RANK_STRAND,
    LW_RANK_LEAF /* a job, a group, a pipeline, a timer shard, the main lane's descriptor */
};

static inline void lw_note_locked(enum lw_rank rank)
{
    LW_CHECK(lw_this_thread.ranks_held >> rank == 0);
    if (LW_CHECKING)
        lw_this_thread.ranks_held |= 1U << rank;
}

static inline bool lw_holds(enum lw_rank rank)
{
    return lw_this_thread.ranks_held >> rank & 1;
}

static inline bool lw_holds_no_lock(void)
{
    return lw_this_thread.ranks_held == 0;
}

static inline void lw_note_unlocked(enum lw_rank rank)
{
    LW_CHECK(lw_holds(rank));
    if (LW_CHECKING)
        lw_this_thread.ranks_held &= ~(1U << rank);
}

static inline void lw_lock(pthread_mutex_t *mutex, enum lw_rank rank)
{
    lw_note_locked(rank);
    pthread_mutex_lock(mutex);
}

static inline void lw_unlock(pthread_mutex_t *mutex, enum lw_rank rank)
{
    lw_note_unlocked(rank);
    pthread_mutex_unlock(mutex);
}

static inline void lw_lock_latch(struct lw_latch *latch, enum lw_rank rank)
{
    lw_note_locked(rank);
    lw_latch_enter(latch);
}

static inline bool lw_try_latch(struct lw_latch *latch, enum lw_rank rank)
{
    bool taken = lw_latch_try(latch);
    if (taken)
        lw_note_locked(rank);
    return taken;
}

static inline void lw_unlock_latch(struct lw_latch *latch, enum lw_rank rank)
{
    lw_note_unlocked(rank);
    lw_latch_leave(latch);
}

#endif
