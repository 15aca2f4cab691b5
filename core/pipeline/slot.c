/* A slot as a task: where it goes between its stints on threads. */
#include "pipeline/state.h"

static const struct lw_task_kind slot_kind;

/* Its items are first work in a drain, however long they take: there are only so many. */
static void aim_slot(struct slot *slot, lw_lane *lane)
{
    struct lw_task *own = own_task(slot->pipeline);
    lw_job_leave(&slot->task);
    lw_task_init(&slot->task, &slot_kind, lane ? lane : lw_domain_no_lane(lw_task_domain(own)),
                 own->level);
    lw_task_borrow_context(&slot->task, own);
    lw_task_set_generation(&slot->task, 0);
    lw_job_inherit(&slot->task, own, false);
    slot->task.fn = slot->step->fn;
}

static void launch_slot(struct slot *slot, struct lw_worklist *list)
{
    lw_lane *lane = lw_scope_is_over(&slot->pipeline->scope) ? NULL : slot->step->lane;
    aim_slot(slot, lane);
    if (lane)
        lw_task_enter(&slot->task, list);
    else
        lw_task_run_here(&slot->task, list);
}

void lw_slot_launch_now(struct slot *slot, struct lw_worklist *list)
{
    struct lw_worklist own = {.keeps_calls = true};
    launch_slot(slot, &own);
    lw_worklist_run(&own);
    lw_steps_take_over(&list->calls, &own.calls);
}

static enum lw_readiness slot_readiness(struct lw_task *task)
{
    return lw_scope_is_over(&slot_of(task)->pipeline->scope) ? LW_UNWANTED : LW_READY;
}

static bool slot_keeps_turn(struct lw_task *task)
{
    return slot_of(task)->slice.is_interrupted;
}

static void drop_slot(struct lw_task *task, int error, struct lw_worklist *list)
{
    struct slot *slot = slot_of(task);
    if (lw_task_is_refused(task))
        lw_job_inherit(own_task(slot->pipeline), task, true);
    lw_scope_fail(&slot->pipeline->scope, (lw_result){.error = error}, list);
    launch_slot(slot, list);
}

/* Only now has the lane done with the slot, so only now may another thread be given it. */
static void finish_slot(struct lw_task *task, lw_result result, struct lw_worklist *list)
{
    struct slot *slot = slot_of(task);
    if (lw_domain_is_forked(lw_task_domain(task)))
        return;
    if (slot->is_in_call) /* an exception has left it */
        lw_scope_fail(&slot->pipeline->scope, result, list);
    struct slot *scout = lw_source_find_owed_scout(slot);
    if (is_done(slot) ? lw_source_take_back(slot, 0, list) : may_go_in(slot) || !lw_gate_park(slot))
        launch_slot(slot, list);
    if (scout)
        launch_slot(scout, list);
}

static struct lw_task *pipeline_of_slot(struct lw_task *task)
{
    return own_task(slot_of(task)->pipeline);
}

static bool take_item(struct lw_task *task, lw_result *out)
{
    struct slot *slot = slot_of(task);
    if (is_at_source(slot))
        return false;
    *out = lw_ok(slot->item, slot->free_item);
    slot->item = NULL;
    slot->free_item = NULL;
    return true;
}

static const struct lw_task_kind slot_kind = {.readiness = slot_readiness,
                                              .keeps_turn = slot_keeps_turn,
                                              .call = lw_slot_call,
                                              .finish = finish_slot,
                                              .drop = drop_slot,
                                              .subject = pipeline_of_slot,
                                              .take_input = take_item,
                                              .has_steps = true};

void lw_pipeline_start(struct pipeline *pipeline)
{
    struct slot *first = lw_source_first_scout(pipeline);
    aim_slot(first, own_task(pipeline)->lane);
    struct lw_worklist list = {0};
    lw_status status = lw_task_submit(&first->task, false, &list);
    if (status != LW_OK)
        drop_slot(&first->task, status, &list);
    lw_worklist_run(&list);
}
