/* Keeping the source's order at a stage: parking the slots that come early, and sending them on. */
#include "lane/items.h"
#include "pipeline/state.h"

/* For the watchdog, on the lane where the item ahead of it is likely to be. */
static void count_parked(const struct slot *slot, int change)
{
    lw_lane *lane = lw_lane_root(slot->step->lane ? slot->step->lane : slot->task.lane);
    if (lane)
        lw_item_count_parked(lane, change);
}

bool lw_gate_park(struct slot *slot)
{
    struct gate *gate = &slot->step->gate;
    lw_lock_latch(&gate->latch, LW_RANK_LEAF);
    bool parks = lw_load(&gate->next, LW_RELAXED) != slot->number;
    if (parks) {
        gate->parked[slot->number & slot->pipeline->park_mask] = slot;
        count_parked(slot, 1);
    }
    lw_unlock_latch(&gate->latch, LW_RANK_LEAF);
    return parks;
}

void lw_gate_open(struct slot *slot, struct gate *gate, struct lw_worklist *list)
{
    struct slot **place = &gate->parked[(slot->number + 1) & slot->pipeline->park_mask];
    lw_lock_latch(&gate->latch, LW_RANK_LEAF);
    /* Release: pairs with may_go_in(). */
    lw_store(&gate->next, slot->number + 1, LW_RELEASE);
    struct slot *next = *place;
    *place = NULL;
    lw_unlock_latch(&gate->latch, LW_RANK_LEAF);
    if (!next)
        return;
    count_parked(next, -1);
    /* A slot that is done takes the item over, which saves that a trip through the queue. */
    if (is_done(slot)) {
        slot->step = next->step;
        slot->number = next->number;
        slot->item = next->item;
        slot->free_item = next->free_item;
        next->item = NULL;
        next->free_item = NULL;
        /* To refill a full window item by item would wake a worker for each. This slot will come to
         * the source in any case. */
        if (!lw_source_take_back(next, slot->pipeline->window / 2, list))
            return;
    }
    lw_slot_launch_now(next, list);
}
