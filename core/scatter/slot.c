#include "scatter/slot.h"
#include "scatter/pool.h"

#include <laneway/memory.h>

#include <stdlib.h>

struct lw_slot *lw_slot_new(lw_scatter *pool, unsigned member, const unsigned *victims)
{
    struct lw_slot *slot = lw_lines_alloc(sizeof *slot);
    if (!slot)
        return NULL;
    slot->pool = pool;
    slot->member = member;
    slot->victims = victims;
    lw_deque_init(&slot->deque, lw_pool_forks_to_earn(pool));
    return slot;
}

void lw_slot_free(struct lw_slot *slot)
{
    if (!slot)
        return;
    for (struct lw_level *level = slot->levels, *inner; level; level = inner) {
        inner = level->inner;
        free(level);
    }
    for (struct lw_stint *stint = slot->first_stint.inner, *inner; stint; stint = inner) {
        inner = stint->inner;
        free(stint);
    }
    free(slot->pace);
    free(slot);
}

struct lw_level *lw_slot_add_level(struct lw_slot *slot, struct lw_level *outer)
{
    const lw_scatter *pool = slot->pool;
    if (!slot->pace) {
        slot->pace = calloc(1, sizeof *slot->pace);
        if (!slot->pace)
            return NULL;
        slot->pace->ns_per_cycle = pool->ns_per_cycle;
    }
    struct lw_level *level = lw_lines_alloc(sizeof *level + pool->members * sizeof *level->seats);
    if (!level)
        return NULL;
    level->round.seats = level->seats;
    level->round.members = pool->members;
    level->round.caller = slot->member;
    level->outer = outer;
    level->depth = outer ? outer->depth + 1 : 0;
    *(outer ? &outer->inner : &slot->levels) = level;
    return level;
}

struct lw_stint *lw_slot_next_stint(struct lw_slot *slot)
{
    struct lw_stint *present = lw_load(&slot->stint, LW_RELAXED);
    if (!present)
        return &slot->first_stint;
    if (!present->inner)
        present->inner = lw_lines_alloc(sizeof *present);
    return present->inner;
}

static struct lw_slot *add_guest_slot(lw_scatter *pool)
{
    struct lw_slot *slot = lw_slot_new(pool, 0, pool->slots[0]->victims);
    if (!slot)
        return NULL;
    lw_store(&slot->has_guest, true, LW_RELAXED);

    lw_latch_enter(&pool->adding_slot);
    unsigned count = lw_load(&pool->slot_count, LW_RELAXED);
    bool fits = count < pool->members + LW_MORE_GUESTS;
    if (fits) {
        pool->slots[count] = slot;
        /* Release: pairs with lw_pool_slot_count. Seq_cst: as the guest's offers are. Unmodelled:
         * as there. */
        lw_store(&pool->slot_count, count + 1, LW_SEQ_CST);
        lw_nesting.slot_hint = count - pool->members;
    }
    lw_latch_leave(&pool->adding_slot);
    if (fits)
        return slot;
    lw_slot_free(slot);
    return NULL;
}

/* Starting from its last one, each of many guests soon keeps to a slot of its own. */
struct lw_slot *lw_slot_for_another_guest(lw_scatter *pool)
{
    unsigned extra = lw_pool_slot_count(pool) - pool->members;
    for (unsigned i = 0; i < extra; i++) {
        unsigned hint = (lw_nesting.slot_hint + i) % extra;
        struct lw_slot *slot = pool->slots[pool->members + hint];
        if (lw_slot_try_as_guest(slot)) {
            lw_nesting.slot_hint = hint;
            return slot;
        }
    }
    return add_guest_slot(pool);
}
