/* A group's members that have yet to run, in a ring that grows. Its owner pushes and pops the
 * newest, and any thread steals the oldest.
 *
 * This is Cilk-5's THE protocol (Frigo, Leiserson and Randall, 1998). The owner lowers end and then
 * reads oldest; a thief, holding the latch, raises oldest and then reads end. So when both want the
 * last member at least one sees the other. A thief then backs down, and an owner asks again under
 * the latch. A busy owner needs no fence for that but at its oldest few members: see base/fence.h.
 */
#ifndef LW_GROUP_DEQUE_H
#define LW_GROUP_DEQUE_H

#include "base/annotated_atomics.h"
#include "base/fence.h"
#include "base/latch.h"

#include <laneway/later.h>

/* A kernel that is short of memory may refuse a heavy fence once. A sandbox always does. */
enum { LW_REFUSALS_TO_BAR = 16 };

struct lw_member {
    lw_task_fn run;
    void *arg;
    lw_free_fn free_arg;
    uint64_t tag; /* its generation, and a stamp from lw_item_stamp if it is timed */
};

struct lw_deque {
    LW_ATOMIC(size_t) end;

    /* Written under the latch; the ring only by the owner. */
    struct lw_latch latch;
    LW_ATOMIC(size_t) oldest; /* one more while a thief decides */
    LW_ATOMIC(size_t) fenced;
    LW_ATOMIC(unsigned) refusals; /* of the heavy fence to thieves, in a row */
    struct lw_member *ring;
    size_t mask;
};

/* For zeroed memory. */
static inline void lw_deque_init(struct lw_deque *deque)
{
    lw_store(&deque->fenced, SIZE_MAX, LW_RELAXED);
}

/* Leaves the oldest if its tag has any of those bits. */
bool lw_deque_steal(struct lw_deque *deque, uint64_t unless, struct lw_member *member);
void lw_deque_free(struct lw_deque *deque);

/* Until its fences are restored. */
static inline bool lw_deque_is_barred(struct lw_deque *deque)
{
    return lw_load(&deque->refusals, LW_RELAXED) >= LW_REFUSALS_TO_BAR;
}

/* What a thief could take. A barred deque has an active owner, and shows none: or runners would
 * keep coming back for what they cannot have, even on a thread that is discarding them. */
static inline size_t lw_deque_size(struct lw_deque *deque)
{
    /* First, and seq_cst: pairs with lw_deque_steal(), so that we see any light push that came
     * before the thief's heavy fence. Unmodelled: in the model, the next load is enough. */
    size_t oldest = lw_load_unannotated(&deque->oldest, LW_SEQ_CST);
    /* Seq_cst: pairs with lw_deque_announce(). */
    size_t end = lw_load_unannotated(&deque->end, LW_SEQ_CST);
    return end > oldest && !lw_deque_is_barred(deque) ? end - oldest : 0;
}

/* The rest are for the owner. */

/* False without memory. */
bool lw_deque_grow(struct lw_deque *deque);
void lw_deque_lighten(struct lw_deque *deque);
/* For an owner that leaves its members to thieves, who may by then be refused a heavy fence. */
void lw_deque_restore_fences(struct lw_deque *deque);
/* True if the member that a thief also wanted is the owner's. */
bool lw_deque_settle(struct lw_deque *deque);

/* One cell stays spare, for the member that a thief may be deciding on. */
static inline bool lw_deque_has_cell(struct lw_deque *deque)
{
    /* Acquire: pairs with lw_deque_steal(), which has read a cell before we reuse it. */
    return lw_load(&deque->end, LW_RELAXED) <
           lw_load_unannotated(&deque->oldest, LW_ACQUIRE) + deque->mask;
}

/* Makes sure that the next push has a cell. False without memory. */
static inline bool lw_deque_reserve(struct lw_deque *deque)
{
    return lw_deque_has_cell(deque) || lw_deque_grow(deque);
}

/* True if older members are sure to keep thieves coming. If not, announce it. */
static inline bool lw_deque_push(struct lw_deque *deque, const struct lw_member *member)
{
    size_t end = lw_load(&deque->end, LW_RELAXED);
    deque->ring[end & deque->mask] = *member;
    /* Release: pairs with lw_deque_steal(). */
    lw_store(&deque->end, end + 1, LW_RELEASE);
    return lw_fences_are_light(&deque->fenced, end);
}

static inline void lw_deque_announce(struct lw_deque *deque)
{
    /* Seq_cst: pairs with lw_deque_size(), so a runner that is leaving sees the member, or the
     * owner sees it gone. */
    lw_store_unannotated(&deque->end, lw_load(&deque->end, LW_RELAXED), LW_SEQ_CST);
}

/* NULL if there is none. The next push may overwrite it. */
static inline const struct lw_member *lw_deque_pop(struct lw_deque *deque)
{
    size_t end = lw_load(&deque->end, LW_RELAXED);
    if (lw_unlikely(lw_load(&deque->oldest, LW_RELAXED) >= end))
        return NULL;
    size_t newest = end - 1;
    /* Release: passes on that of lw_deque_push(). Unmodelled: in the model a thread's relaxed store
     * carries its earlier release on. */
    lw_store_unannotated(&deque->end, newest, LW_RELEASE);
    if (!lw_fences_are_light(&deque->fenced, newest)) {
        /* Seq_cst, both: pair with lw_deque_steal(). */
        lw_store_unannotated(&deque->end, newest, LW_SEQ_CST);
        if (lw_load_unannotated(&deque->oldest, LW_SEQ_CST) > newest && !lw_deque_settle(deque))
            return NULL;
    }
    return &deque->ring[newest & deque->mask];
}

#endif
