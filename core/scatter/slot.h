/* A thread's place in a pool, where other threads find the forks and loops that it has on offer.
 * Each worker has one for life. Any other thread is a guest, and holds one during its outermost
 * call. Nothing here is freed before the pool closes, so any of it may be read as a hint. */
#ifndef LW_SCATTER_SLOT_H
#define LW_SCATTER_SLOT_H

#include "scatter/deque.h"
#include "scatter/monitor.h"
#include "scatter/pace.h"
#include "scatter/round.h"

#include <laneway/team.h>

/* One spell of help with another thread's call. The parents lead through every call that the work
 * descends from and that has crossed between threads. They hold still while it is unfinished. */
struct lw_stint {
    LW_ATOMIC(const void *) call; /* the fork or the level */
    LW_ATOMIC(struct lw_stint *)
    parent;                    /* in which the host made that call; NULL for a guest's own */
    LW_ATOMIC(unsigned) depth; /* one more than the parent's */
    struct lw_slot *host;
    struct lw_stint *inner; /* for help that is given while waiting inside this one */
};

/* What a slot needs for its loops at one depth of nesting. */
struct lw_level {
    struct lw_round round;

    /* Set as a loop begins, but only if changed, since helpers read them. */
    alignas(LW_CACHE_LINE) struct lw_environment environment;
    LW_ATOMIC(struct lw_stint *) stint;
    LW_ATOMIC(size_t) older_forks; /* the deque's count of pushes, or 0 if none was pending */
    /* Set once. */
    struct lw_level *inner, *outer;
    unsigned depth;

    /* The owner's, and now and then the monitor's: see monitor.h. */
    alignas(LW_CACHE_LINE) LW_ATOMIC(uint64_t) kept;
    LW_ATOMIC(enum lw_request) request;
    const struct lw_job *rest;
    uint64_t kept_before; /* the monitor's alone */
    uint64_t last_cycles; /* the owner's latest reading of the clock */

    struct lw_seat seats[];
};

struct lw_slot {
    /* Polled by idle threads, and seldom written. */
    alignas(LW_CACHE_LINE) lw_scatter *pool;
    unsigned member;           /* its seat in any round: 0 for every guest */
    const unsigned *victims;   /* the other members, nearest first, if pinned */
    struct lw_level *levels;   /* the outermost */
    LW_ATOMIC(unsigned) reach; /* no deeper level than this many has a round open */

    alignas(LW_CACHE_LINE) struct lw_deque deque;

    /* Written by the owner around a stint, and read by threads that wait. */
    alignas(LW_CACHE_LINE) LW_ATOMIC(struct lw_stint *) stint; /* the innermost, or NULL */
    struct lw_stint first_stint;

    /* Written around a wait. */
    alignas(LW_CACHE_LINE) lw_team waiter;
    LW_ATOMIC(const void *) awaited; /* the call that the owner last waited for */

    /* The owner's, which the monitor reads. */
    alignas(LW_CACHE_LINE) LW_ATOMIC(bool) has_guest;
    LW_ATOMIC(struct lw_level *) level; /* the innermost in use, or NULL */
    LW_ATOMIC(uint64_t) kept_calls;
    struct lw_pace *pace; /* made with the first level */
};

/* NULL without memory. */
struct lw_slot *lw_slot_new(lw_scatter *pool, unsigned member, const unsigned *victims);
void lw_slot_free(struct lw_slot *slot);

/* The owner: makes the level inside outer, or the outermost for NULL. NULL without memory. */
struct lw_level *lw_slot_add_level(struct lw_slot *slot, struct lw_level *outer);

/* The owner: a record for its next stint. NULL without memory. */
struct lw_stint *lw_slot_next_stint(struct lw_slot *slot);

/* The slot that the calling thread already has in pool, or NULL. */
static inline struct lw_slot *lw_slot_held(const lw_scatter *pool)
{
    for (const struct lw_activation *activation = lw_nesting.activation; activation;
         activation = activation->outer)
        if (activation->pool == pool && activation->slot)
            return activation->slot;
    return NULL;
}

static inline bool lw_slot_try_as_guest(struct lw_slot *slot)
{
    /* Acquire: pairs with lw_slot_leave_as_guest. Seq_cst: with the monitor going to sleep.
     *  */
    return !lw_load(&slot->has_guest, LW_RELAXED) &&
           !lw_exchange(&slot->has_guest, true, LW_SEQ_CST);
}

/* For a guest that found the pool's first slot taken. NULL if no other can be had. */
struct lw_slot *lw_slot_for_another_guest(lw_scatter *pool);

static inline void lw_slot_leave_as_guest(struct lw_slot *slot)
{
    /* Release: pairs with lw_slot_try_as_guest. */
    lw_store(&slot->has_guest, false, LW_RELEASE);
}

#endif
