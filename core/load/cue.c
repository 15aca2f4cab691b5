#include "load/cue.h"
#include "base/lock.h"

#include <laneway/memory.h>

#define FIRST_BLOCK UINT64_C(1024)

static unsigned block_of(uint64_t number)
{
    return 63 - (unsigned)__builtin_clzll(number / FIRST_BLOCK + 1);
}

static size_t block_size(unsigned block)
{
    return (FIRST_BLOCK << block) * sizeof(struct lw_cue);
}

struct lw_cue *lw_cue_at(const struct lw_cues *cues, uint64_t number)
{
    unsigned block = block_of(number);
    return &cues->blocks[block][number + FIRST_BLOCK - (FIRST_BLOCK << block)];
}

static struct lw_cue *new_cue(struct lw_cues *cues)
{
    unsigned block = block_of(cues->made);
    if (!cues->blocks[block])
        cues->blocks[block] = lw_pages_alloc(block_size(block));
    if (!cues->blocks[block])
        return NULL;
    struct lw_cue *cue = lw_cue_at(cues, cues->made);
    cue->number = cues->made++;
    return cue;
}

static struct lw_cue *spare_or_new_cue(struct lw_cues *cues)
{
    /* Acquire: pairs with the release in lw_cue_return(), so the last task has read its cue. */
    struct lw_cue *cue = cues->spare ? cues->spare : lw_exchange(&cues->returned, NULL, LW_ACQUIRE);
    if (!cue)
        return new_cue(cues);
    cues->spare = cue->next;
    return cue;
}

struct lw_cue *lw_cue_take(struct lw_cues *cues)
{
    lw_lock_latch(&cues->latch, LW_RANK_LEAF);
    struct lw_cue *cue = spare_or_new_cue(cues);
    lw_unlock_latch(&cues->latch, LW_RANK_LEAF);
    return cue;
}

void lw_cue_return(struct lw_cues *cues, struct lw_cue *cue)
{
    struct lw_cue *first = lw_load(&cues->returned, LW_RELAXED);
    do
        cue->next = first;
    /* Release: pairs with the acquire in spare_or_new_cue(). */
    while (!lw_cas(&cues->returned, &first, cue, LW_RELEASE, LW_RELAXED));
}

void lw_cues_free(struct lw_cues *cues)
{
    for (unsigned block = 0; block < LW_CUE_BLOCKS && cues->blocks[block]; block++)
        lw_pages_free(cues->blocks[block], block_size(block));
}
