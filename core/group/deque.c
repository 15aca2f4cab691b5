#include "group/deque.h"

#include <stdlib.h>

enum { LEAST_CELLS = 32 };

bool lw_deque_grow(struct lw_deque *deque)
{
    struct lw_member *old = deque->ring;
    size_t cells = old ? 2 * (deque->mask + 1) : LEAST_CELLS;
    struct lw_member *ring = malloc(cells * sizeof *ring);
    if (!ring)
        return false;
    size_t end = lw_load(&deque->end, LW_RELAXED);
    /* Thieves only read cells, so they need not wait for the copy. */
    for (size_t i = end > deque->mask ? end - deque->mask - 1 : 0; old && i < end; i++)
        ring[i & (cells - 1)] = old[i & deque->mask];
    lw_latch_enter(&deque->latch);
    deque->ring = ring;
    deque->mask = cells - 1;
    lw_latch_leave(&deque->latch);
    free(old);
    return true;
}

void lw_deque_lighten(struct lw_deque *deque)
{
    if (lw_deque_is_barred(deque))
        lw_deque_restore_fences(deque);
    /* A trial, since a sandbox may refuse the fence that thieves would then need. */
    if (lw_load(&deque->fenced, LW_RELAXED) == SIZE_MAX && !lw_heavy_fence())
        return;
    lw_latch_enter(&deque->latch);
    lw_fences_lighten(&deque->fenced, lw_load(&deque->oldest, LW_RELAXED));
    lw_latch_leave(&deque->latch);
}

void lw_deque_restore_fences(struct lw_deque *deque)
{
    /* Even if they seem to be in force: a thief that is trying the heavy fence may undo that. */
    lw_latch_enter(&deque->latch);
    lw_store(&deque->fenced, SIZE_MAX, LW_RELAXED);
    lw_store(&deque->refusals, 0, LW_RELAXED);
    lw_latch_leave(&deque->latch);
}

bool lw_deque_settle(struct lw_deque *deque)
{
    size_t newest = lw_load(&deque->end, LW_RELAXED);
    lw_latch_enter(&deque->latch);
    bool is_ours = lw_load(&deque->oldest, LW_RELAXED) <= newest;
    if (!is_ours)
        lw_store(&deque->end, newest + 1, LW_RELAXED);
    lw_latch_leave(&deque->latch);
    return is_ours;
}

static bool take_oldest(struct lw_deque *deque, uint64_t unless, struct lw_member *member)
{
    size_t oldest = lw_load(&deque->oldest, LW_RELAXED);
    bool is_covered = lw_fences_cover_next(&deque->fenced, oldest);
    unsigned refusals = is_covered ? 0 : lw_load(&deque->refusals, LW_RELAXED) + 1;
    lw_store(&deque->refusals, refusals, LW_RELAXED);
    if (!is_covered)
        return false;
    /* Seq_cst, both: pair with lw_deque_pop(). The load also acquires from lw_deque_push(). */
    lw_store(&deque->oldest, oldest + 1, LW_SEQ_CST);
    if (lw_load(&deque->end, LW_SEQ_CST) > oldest) {
        *member = deque->ring[oldest & deque->mask];
        if (!(member->tag & unless))
            return true;
    }
    /* Release: pairs with lw_deque_pop(), so that we have finished looking. */
    lw_store(&deque->oldest, oldest, LW_RELEASE);
    return false;
}

bool lw_deque_steal(struct lw_deque *deque, uint64_t unless, struct lw_member *member)
{
    if (!lw_deque_size(deque))
        return false;
    lw_latch_enter(&deque->latch);
    bool is_taken = take_oldest(deque, unless, member);
    lw_latch_leave(&deque->latch);
    return is_taken;
}

void lw_deque_free(struct lw_deque *deque)
{
    free(deque->ring);
    deque->ring = NULL;
}
