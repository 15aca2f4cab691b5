/* Who may call a pipeline's source, and which slot is to come to it next. */
#include "lane/items.h"
#include "lane/lane.h"
#include "pipeline/state.h"

/* How long a scout watches the pace at a time. With 4 us, empty items would take 3% less, and those
 * with stages of 100 ns 6% more. An item passes a source and a sink, so it is brief for as long as
 * two tasks are. */
enum { BRIEF_ITEM_NS = 2 * LW_BRIEF_TASK_NS, LOOK_NS = 3 * BRIEF_ITEM_NS };

/* Hold the latch. NULL if the window is full. */
static struct slot *take_free_slot(struct pipeline *pipeline)
{
    if (pipeline->slots_out == pipeline->window)
        return NULL;
    struct slot *slot = pipeline->free_slots;
    if (slot)
        pipeline->free_slots = slot->next_free;
    else
        slot = &pipeline->slots[pipeline->slots_used++];
    pipeline->slots_out++;
    slot->pipeline = pipeline;
    return slot;
}

/* Hold the latch, for these three. */
static bool needs_scout(const struct pipeline *pipeline)
{
    return !pipeline->is_pulling && !pipeline->has_scout && !pipeline->has_ended;
}

static struct slot *appoint_scout(struct pipeline *pipeline, struct slot *slot)
{
    if (!slot)
        return NULL;
    pipeline->has_scout = slot->is_scout = true;
    lw_store(&pipeline->scout_is_queued, true, LW_RELAXED);
    slot->step = pipeline->steps;
    slot->number = lw_load(&pipeline->pulled, LW_RELAXED);
    return slot;
}

static inline struct slot *find_scout(struct pipeline *pipeline)
{
    return needs_scout(pipeline) ? appoint_scout(pipeline, take_free_slot(pipeline)) : NULL;
}

bool lw_source_take(struct slot *slot)
{
    struct pipeline *pipeline = slot->pipeline;
    lw_lock_latch(&pipeline->latch, LW_RANK_LEAF);
    bool pulls = !pipeline->is_pulling && !pipeline->has_ended;
    pipeline->is_pulling |= pulls;
    pipeline->has_scout &= !slot->is_scout;
    lw_unlock_latch(&pipeline->latch, LW_RANK_LEAF);
    slot->is_scout = false;
    slot->step = pulls ? pipeline->steps : pipeline->end;
    return pulls;
}

struct slot *lw_source_first_scout(struct pipeline *pipeline)
{
    return find_scout(pipeline);
}

bool lw_source_take_if_alone(struct slot *slot, struct gate *gate)
{
    struct pipeline *pipeline = slot->pipeline;
    uint64_t next = slot->number + 1;
    if (lw_load(&pipeline->pulled, LW_RELAXED) != next)
        return false;
    lw_lock_latch(&pipeline->latch, LW_RANK_LEAF);
    bool pulls = !pipeline->is_pulling && lw_load(&pipeline->pulled, LW_RELAXED) == next;
    if (pulls) {
        pipeline->is_pulling = true;
        /* Relaxed: every later item comes by way of this latch, and none is parked yet. */
        lw_store(&gate->next, next, LW_RELAXED);
        slot->step = pipeline->steps;
    }
    lw_unlock_latch(&pipeline->latch, LW_RANK_LEAF);
    return pulls;
}

/* The watchdog sees a scout that is owed as work that waits. */
static inline void set_owes_scout(struct slot *slot, bool owes)
{
    if (lw_unlikely(owes != slot->owes_scout))
        lw_item_count_parked(lw_lane_root(own_task(slot->pipeline)->lane), owes ? 1 : -1);
    slot->owes_scout = owes;
}

void lw_source_leave(struct slot *slot, struct lw_worklist *list)
{
    struct pipeline *pipeline = slot->pipeline;
    /* On a lane of one worker, a scout could only wait for this slot to leave. */
    set_owes_scout(slot, slot->item && pipeline->window > 1 &&
                             lw_lane_width(own_task(pipeline)->lane) == 1);
    lw_lock_latch(&pipeline->latch, LW_RANK_LEAF);
    pipeline->is_pulling = false;
    pipeline->has_ended = !slot->item;
    slot->number = lw_load(&pipeline->pulled, LW_RELAXED);
    lw_store(&pipeline->pulled, slot->number + 1, LW_RELAXED);
    struct slot *scout = slot->owes_scout ? NULL : find_scout(pipeline);
    lw_unlock_latch(&pipeline->latch, LW_RANK_LEAF);
    slot->step = slot->item ? slot->step + 1 : pipeline->end;
    if (scout)
        lw_slot_launch_now(scout, list);
}

struct slot *lw_source_find_owed_scout(struct slot *slot)
{
    struct pipeline *pipeline = slot->pipeline;
    bool is_owed = slot->owes_scout && !is_done(slot);
    set_owes_scout(slot, false);
    if (!is_owed)
        return NULL;
    lw_lock_latch(&pipeline->latch, LW_RANK_LEAF);
    struct slot *scout = find_scout(pipeline);
    lw_unlock_latch(&pipeline->latch, LW_RANK_LEAF);
    return scout;
}

bool lw_source_take_back(struct slot *slot, size_t least_free, struct lw_worklist *list)
{
    struct pipeline *pipeline = slot->pipeline;
    bool is_last = false;
    lw_lock_latch(&pipeline->latch, LW_RANK_LEAF);
    bool scouts = pipeline->window - pipeline->slots_out >= least_free && needs_scout(pipeline) &&
                  appoint_scout(pipeline, slot);
    if (!scouts) {
        lw_job_forget(&slot->task);
        slot->next_free = pipeline->free_slots;
        pipeline->free_slots = slot;
        is_last = --pipeline->slots_out == 0;
    }
    lw_unlock_latch(&pipeline->latch, LW_RANK_LEAF);
    if (is_last && pipeline->is_cut_short)
        lw_scope_fail(&pipeline->scope, (lw_result){.error = LW_CANCELLED}, list);
    if (is_last)
        lw_scope_leave(&pipeline->scope, list);
    return scouts;
}

/* Items this brief go several times faster on one worker than on two, which would pass the source
 * and the gates back and forth. So a scout that has been overtaken watches the pace, and joins in
 * only when that drops or its worker is wanted. */
void lw_scout_stand_by(struct slot *scout, lw_worker *worker)
{
    struct pipeline *pipeline = scout->pipeline;
    lw_store(&pipeline->scout_is_queued, false, LW_RELAXED);
    uint64_t seen = lw_load(&pipeline->pulled, LW_RELAXED);
    if (seen == scout->number || !worker || !lw_domain_may_spin(lw_task_domain(&scout->task)))
        return;
    /* Watching is no part of the source's time. */
    lw_worker_end_timing(worker);
    lw_worker_show_function(worker, (union lw_function){0});
    while (lw_worker_rivals(worker, scout->task.level, 0) == LW_NO_RIVALS) {
        lw_spin(LOOK_NS);
        uint64_t before = seen;
        seen = lw_load(&pipeline->pulled, LW_RELAXED);
        if ((seen - before) * BRIEF_ITEM_NS < LOOK_NS)
            break;
    }
    lw_worker_show_function(worker, scout->task.fn);
}
