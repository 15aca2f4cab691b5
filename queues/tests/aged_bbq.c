#define LW_MODULE_SYMBOL young_bbq
#include "../bbq.c" // NOLINT(bugprone-suspicious-include): aging needs its insides

#include "aged.h"

/* To the last lap before the cursors wrap. The heads would take centuries. */
static void age(struct bbq *queue)
{
    for (struct block *block = queue->blocks; block < queue->blocks + queue->block_count; block++) {
        lw_fetch_sub(&block->allocated, LAP, LW_RELAXED);
        lw_fetch_sub(&block->committed, LAP, LW_RELAXED);
        lw_fetch_sub(&block->reserved, LAP, LW_RELAXED);
        lw_fetch_sub(&block->consumed, LAP, LW_RELAXED);
    }
    lw_store(&queue->producers_head, (LAP - 1) * queue->block_count, LW_RELAXED);
    lw_store(&queue->consumers_head, (LAP - 1) * queue->block_count, LW_RELAXED);
}

REGISTER_AGED(bbq_backend, age)
