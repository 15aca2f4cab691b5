/* A group's members that have yet to run: the growable work-stealing deque of Chase and Lev (SPAA
 * 2005), with the orderings of Le, Pop, Cohen and Zappa Nardelli (PPoPP 2013). Its owner pushes and
 * pops the newest, and any thread steals the oldest. Zeroed memory is an empty deque. */
#ifndef LW_GROUP_DEQUE_H
#define LW_GROUP_DEQUE_H

#include "base/annotated_atomics.h"

#include <laneway/atomics.h>
#include <laneway/later.h>

struct lw_member {
    lw_task_fn run;
    void *arg;
    lw_free_fn free_arg;
    uintptr_t generation;
};

struct lw_member_cell {
    LW_ATOMIC(lw_task_fn) run;
    LW_ATOMIC(void *) arg;
    LW_ATOMIC(lw_free_fn) free_arg;
    LW_ATOMIC(uintptr_t) generation;
};

/* A thief may still be reading one that has been outgrown, so all stay until the deque goes. */
struct lw_member_ring {
    struct lw_member_ring *outgrown;
    int64_t mask;
    struct lw_member_cell cells[];
};

struct lw_deque {
    LW_ATOMIC(int64_t) oldest, end;
    LW_ATOMIC(struct lw_member_ring *) ring;
};

/* NULL without memory. */
struct lw_member_ring *lw_deque_grow(struct lw_deque *deque);
/* Leaves the oldest if it is of a later generation than latest. */
bool lw_deque_steal(struct lw_deque *deque, uintptr_t latest, struct lw_member *member);
void lw_deque_free(struct lw_deque *deque);

static inline void lw_cell_write(struct lw_member_cell *cell, const struct lw_member *member)
{
    lw_store(&cell->run, member->run, LW_RELAXED);
    lw_store(&cell->arg, member->arg, LW_RELAXED);
    lw_store(&cell->free_arg, member->free_arg, LW_RELAXED);
    lw_store(&cell->generation, member->generation, LW_RELAXED);
}

static inline struct lw_member lw_cell_read(struct lw_member_cell *cell)
{
    return (struct lw_member){lw_load(&cell->run, LW_RELAXED), lw_load(&cell->arg, LW_RELAXED),
                              lw_load(&cell->free_arg, LW_RELAXED),
                              lw_load(&cell->generation, LW_RELAXED)};
}

static inline bool lw_deque_has_cell(struct lw_deque *deque)
{
    struct lw_member_ring *ring = lw_load(&deque->ring, LW_RELAXED);
    /* Acquire: pairs with lw_deque_steal(), which has read a cell before we reuse it. Unmodelled:
     * no load in the model reads a store that has yet to run. */
    return ring &&
           lw_load(&deque->end, LW_RELAXED) - lw_load_unannotated(&deque->oldest, LW_ACQUIRE) <=
               ring->mask;
}

/* Makes sure that the next push has a cell. False without memory. */
static inline bool lw_deque_reserve(struct lw_deque *deque)
{
    return lw_deque_has_cell(deque) || lw_deque_grow(deque);
}

static inline void lw_deque_push(struct lw_deque *deque, const struct lw_member *member)
{
    struct lw_member_ring *ring = lw_load(&deque->ring, LW_RELAXED);
    int64_t end = lw_load(&deque->end, LW_RELAXED);
    lw_cell_write(&ring->cells[end & ring->mask], member);
    /* Release: pairs with lw_deque_steal(). Seq_cst: pairs with lw_deque_size(), so a runner
     * that is leaving sees the member, or the owner sees it gone. */
    lw_store(&deque->end, end + 1, LW_SEQ_CST);
}

static inline int64_t lw_deque_size(struct lw_deque *deque)
{
    int64_t oldest = lw_load(&deque->oldest, LW_RELAXED);
    /* Seq_cst: pairs with lw_deque_push(). */
    int64_t end = lw_load(&deque->end, LW_SEQ_CST);
    return end > oldest ? end - oldest : 0;
}

static inline bool lw_deque_pop(struct lw_deque *deque, struct lw_member *member)
{
    int64_t newest = lw_load(&deque->end, LW_RELAXED) - 1;
    if (lw_load(&deque->oldest, LW_RELAXED) > newest)
        return false;
    struct lw_member_ring *ring = lw_load(&deque->ring, LW_RELAXED);
    *member = lw_cell_read(&ring->cells[newest & ring->mask]);
    /* Seq_cst, here and below: pair with lw_deque_steal(); both cannot have the last member. */
    lw_store_unannotated(&deque->end, newest, LW_SEQ_CST);
    int64_t oldest = lw_load_unannotated(&deque->oldest, LW_SEQ_CST);
    if (lw_likely(oldest < newest))
        return true;
    bool won =
        oldest == newest && lw_cas(&deque->oldest, &oldest, oldest + 1, LW_RELAXED, LW_RELAXED);
    lw_store(&deque->end, newest + 1, LW_RELAXED);
    return won;
}

#endif
