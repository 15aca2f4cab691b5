#include "group/deque.h"
#include "base/annotated_atomics.h"

#include <stdlib.h>

enum { LEAST_CELLS = 32 };

struct lw_member_ring *lw_deque_grow(struct lw_deque *deque)
{
    struct lw_member_ring *old = lw_load(&deque->ring, LW_RELAXED);
    int64_t cells = old ? 2 * (old->mask + 1) : LEAST_CELLS;
    struct lw_member_ring *ring = calloc(1, sizeof *ring + (size_t)cells * sizeof *ring->cells);
    if (!ring)
        return NULL;
    ring->outgrown = old;
    ring->mask = cells - 1;
    int64_t end = lw_load(&deque->end, LW_RELAXED);
    for (int64_t i = lw_load(&deque->oldest, LW_RELAXED); old && i < end; i++) {
        struct lw_member member = lw_cell_read(&old->cells[i & old->mask]);
        lw_cell_write(&ring->cells[i & ring->mask], &member);
    }
    /* Release: pairs with lw_deque_steal(). Unmodelled: a thief so seldom meets a ring that has
     * just grown that the checks do not always find its loss. */
    lw_store(&deque->ring, ring, LW_RELEASE);
    return ring;
}

bool lw_deque_steal(struct lw_deque *deque, uintptr_t latest, struct lw_member *member)
{
    for (;;) {
        /* Seq_cst: pairs with lw_deque_pop(). Unmodelled: a stale value only fails the swap below,
         * and in the model the next load sees every seq_cst write that has run. */
        int64_t oldest = lw_load(&deque->oldest, LW_SEQ_CST);
        /* Seq_cst: pairs with lw_deque_pop(), and acquires from lw_deque_push(). */
        if (oldest >= lw_load(&deque->end, LW_SEQ_CST))
            return false;
        /* Acquire: pairs with lw_deque_grow(). Unmodelled: as there. */
        struct lw_member_ring *ring = lw_load(&deque->ring, LW_ACQUIRE);
        *member = lw_cell_read(&ring->cells[oldest & ring->mask]);
        if (member->generation > latest)
            return false;
        /* Seq_cst: as above. It also releases the cell to lw_deque_reserve(). */
        if (lw_cas(&deque->oldest, &oldest, oldest + 1, LW_SEQ_CST, LW_RELAXED))
            return true;
    }
}

void lw_deque_free(struct lw_deque *deque)
{
    for (struct lw_member_ring *ring = lw_load(&deque->ring, LW_RELAXED), *older; ring;
         ring = older) {
        older = ring->outgrown;
        free(ring);
    }
    lw_store(&deque->ring, NULL, LW_RELAXED);
}
