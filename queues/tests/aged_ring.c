#define LW_MODULE_SYMBOL young_ring
#include "../ring.c" // NOLINT(bugprone-suspicious-include): aging needs its insides

#include "aged.h"

static void age(struct ring *ring)
{
    uint64_t first = 0 - (uint64_t)PUSHES_BEFORE_WRAP * TICKET;
    for (uint64_t ticket = first - ring->lap; ticket != first; ticket += TICKET)
        lw_store(&cell_at(ring, ticket, ENTRY_WORDS)->stamp, ticket | READY, LW_RELAXED);
    lw_store(&ring->head, first, LW_RELAXED);
    lw_store(&ring->tail, first, LW_RELAXED);
    lw_store(&ring->limit, first, LW_RELAXED);
}

REGISTER_AGED(ring_backend, age)
