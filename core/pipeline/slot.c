/* A slot's way round its pipeline. */
#include "lane/lane.h"
#include "lane/observe.h"
#include "lane/worker.h"
#include "pipeline/state.h"

enum { FIRST_LOOK_NS = 3 * LW_BRIEF_TASK_NS, LONGEST_LOOK_NS = 16 * FIRST_LOOK_NS };

static const struct lw_task_kind slot_kind;

static struct slot *slot_of(struct lw_task *task)
{
    return LW_CONTAINER(task, struct slot, task);
}

static struct gate *gate_ahead(const struct slot *slot)
{
    struct pipeline *pipeline = slot->pipeline;
    return slot->stage < pipeline->stage_count ? &pipeline->gates[slot->stage] : NULL;
}

/* NULL for a stage that runs wherever its item is. */
static lw_lane *lane_ahead(const struct slot *slot)
{
    return slot->stage == AT_SOURCE ? own_task(slot->pipeline)->lane : gate_ahead(slot)->stage.lane;
}

static union lw_function function_ahead(const struct slot *slot)
{
    return slot->stage == AT_SOURCE ? (union lw_function){.task = slot->pipeline->next}
                                    : (union lw_function){.map = gate_ahead(slot)->stage.fn};
}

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
    slot->task.fn = function_ahead(slot);
}

static void launch_slot(struct slot *slot, struct lw_worklist *list)
{
    lw_lane *lane = lw_scope_is_over(&slot->pipeline->scope) ? NULL : lane_ahead(slot);
    aim_slot(slot, lane);
    if (lane)
        lw_task_enter(&slot->task, list);
    else
        lw_task_run_here(&slot->task, list);
}

/* For a slot other than the one that is running. */
static void launch_now(struct slot *slot, struct lw_worklist *list)
{
    struct lw_worklist own = {.keeps_calls = true};
    launch_slot(slot, &own);
    lw_worklist_run(&own);
    lw_steps_take_over(&list->calls, &own.calls);
}

/* The source */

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

/* Hold the latch, for these two. */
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
    slot->stage = AT_SOURCE;
    slot->number = lw_load(&pipeline->pulled, LW_RELAXED);
    return slot;
}

/* For a slot with no item. False if the source is in use, or has ended. */
static bool take_source(struct slot *slot)
{
    struct pipeline *pipeline = slot->pipeline;
    lw_lock_latch(&pipeline->latch, LW_RANK_LEAF);
    bool pulls = !pipeline->is_pulling && !pipeline->has_ended;
    pipeline->is_pulling |= pulls;
    pipeline->has_scout &= !slot->is_scout;
    lw_unlock_latch(&pipeline->latch, LW_RANK_LEAF);
    slot->is_scout = false;
    slot->stage = pulls ? AT_SOURCE : pipeline->stage_count;
    return pulls;
}

static void leave_source(struct slot *slot, struct lw_worklist *list)
{
    struct pipeline *pipeline = slot->pipeline;
    lw_lock_latch(&pipeline->latch, LW_RANK_LEAF);
    pipeline->is_pulling = false;
    pipeline->has_ended = !slot->item.value;
    slot->number = lw_load(&pipeline->pulled, LW_RELAXED);
    lw_store(&pipeline->pulled, slot->number + 1, LW_RELAXED);
    struct slot *scout =
        needs_scout(pipeline) ? appoint_scout(pipeline, take_free_slot(pipeline)) : NULL;
    lw_unlock_latch(&pipeline->latch, LW_RANK_LEAF);
    slot->stage = slot->item.value ? 0 : pipeline->stage_count;
    if (scout)
        launch_now(scout, list);
}

/* For a slot with no item. True if it is to be the scout; if not, it is free. */
static bool return_to_source(struct slot *slot, struct lw_worklist *list)
{
    struct pipeline *pipeline = slot->pipeline;
    bool is_last = false;
    lw_lock_latch(&pipeline->latch, LW_RANK_LEAF);
    bool scouts = needs_scout(pipeline) && appoint_scout(pipeline, slot);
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
static void stand_by(struct slot *scout, lw_worker *worker)
{
    struct pipeline *pipeline = scout->pipeline;
    lw_store(&pipeline->scout_is_queued, false, LW_RELAXED);
    uint64_t seen = lw_load(&pipeline->pulled, LW_RELAXED);
    if (seen == scout->number || !worker || !lw_domain_may_spin(lw_task_domain(&scout->task)))
        return;
    for (uint64_t ns = FIRST_LOOK_NS;
         lw_worker_rivals(worker, scout->task.level, 0) == LW_NO_RIVALS;
         ns += ns < LONGEST_LOOK_NS ? ns : 0) {
        lw_spin(ns);
        uint64_t before = seen;
        seen = lw_load(&pipeline->pulled, LW_RELAXED);
        if ((seen - before) * LW_BRIEF_TASK_NS < ns)
            return;
    }
}

/* Gates */

static bool may_go_in(const struct slot *slot)
{
    struct gate *gate = gate_ahead(slot);
    /* Acquire: pairs with leave_stage(), so the stage has done with the item before. */
    return !gate || !gate->stage.in_order || lw_load(&gate->next, LW_ACQUIRE) == slot->number;
}

/* For the watchdog, on the lane where the item ahead of it is likely to be. */
static void count_parked(const struct slot *slot, int change)
{
    lw_lane *lane = lw_lane_root(lane_ahead(slot) ? lane_ahead(slot) : slot->task.lane);
    if (lane)
        lw_item_count_parked(lane, change);
}

/* False if its turn has come after all. */
static bool park_slot(struct slot *slot)
{
    struct gate *gate = gate_ahead(slot);
    lw_lock_latch(&gate->latch, LW_RANK_LEAF);
    bool parks = lw_load(&gate->next, LW_RELAXED) != slot->number;
    if (parks) {
        gate->parked[slot->number % slot->pipeline->window] = slot;
        count_parked(slot, 1);
    }
    lw_unlock_latch(&gate->latch, LW_RANK_LEAF);
    return parks;
}

static void leave_stage(struct slot *slot, struct lw_worklist *list)
{
    struct gate *gate = gate_ahead(slot);
    slot->stage++;
    if (!gate->stage.in_order)
        return;
    struct slot **place = &gate->parked[(slot->number + 1) % slot->pipeline->window];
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
    if (slot->stage == slot->pipeline->stage_count) {
        slot->stage = next->stage;
        slot->number = next->number;
        slot->item = next->item;
        next->item = lw_ok(NULL, NULL);
        if (!return_to_source(next, list))
            return;
    }
    launch_now(next, list);
}

/* Running */

static void replace_item(struct slot *slot, lw_result item)
{
    lw_result old = slot->item;
    slot->item = item;
    if (old.free_value)
        old.free_value(old.value);
}

static void keep_result(struct slot *slot, lw_result result, struct lw_worklist *list)
{
    bool is_passed_on =
        !lw_result_is_new_ref(result) && slot->item.free_value && result.value == slot->item.value;
    if (result.error)
        lw_scope_fail(&slot->pipeline->scope, result, list);
    else if (!is_passed_on)
        replace_item(slot, result);
}

/* The source is not asked again once shutdown has begun. */
static bool is_to_call(struct slot *slot)
{
    struct pipeline *pipeline = slot->pipeline;
    struct lw_domain *domain = lw_task_domain(own_task(pipeline));
    if (lw_scope_is_over(&pipeline->scope))
        return false;
    if (slot->stage != AT_SOURCE || lw_domain_phase(domain) == LW_PHASE_RUNNING)
        return true;
    pipeline->is_cut_short = true;
    lw_domain_count_discard(domain);
    return false;
}

static inline lw_result call_ahead(struct slot *slot)
{
    void *arg = lw_later_arg(lw_scope_later(&slot->pipeline->scope));
    return slot->stage == AT_SOURCE ? slot->pipeline->next(arg)
                                    : gate_ahead(slot)->stage.fn(slot->item.value, arg);
}

/* Only the first step of a call has waited. */
__attribute__((noinline)) static lw_result call_ahead_observed(struct slot *slot)
{
    struct lw_task *task = &slot->task;
    lw_lane *lane = lane_ahead(slot) ? lane_ahead(slot) : lw_domain_no_lane(lw_task_domain(task));
    bool begins_job = task->time && task->flags & LW_TASK_BEGINS_JOB;
    __attribute__((cleanup(lw_observe_end))) struct lw_run run;
    lw_observe_start(&run, lane, function_ahead(slot), task->level,
                     begins_job ? LW_EVENT_BEGINS_JOB : 0, task->time);
    task->time = 0;
    lw_result result = call_ahead(slot);
    run.event.error = result.error;
    return result;
}

/* Calls the source or one stage, and moves the slot past it. Returns the error, if it failed. */
static int take_one_step(struct slot *slot, struct lw_worklist *list)
{
    bool is_at_source = slot->stage == AT_SOURCE;
    lw_result result = {0};
    if (is_to_call(slot)) {
        struct lw_domain *domain = lw_lane_domain(slot->task.lane);
        result = lw_domain_is_observed(domain) ? call_ahead_observed(slot) : call_ahead(slot);
        if (lw_domain_is_forked(domain))
            return result.error;
        keep_result(slot, result, list);
    }
    if (!is_at_source && slot->stage + 1 == slot->pipeline->stage_count)
        replace_item(slot, lw_ok(NULL, NULL));
    if (is_at_source)
        leave_source(slot, list);
    else
        leave_stage(slot, list);
    if (slot->stage == slot->pipeline->stage_count)
        replace_item(slot, lw_ok(NULL, NULL));
    return result.error;
}

static bool may_stay_for(struct slot *slot, lw_worker *worker, lw_lane *lane, bool is_new_item)
{
    struct pipeline *pipeline = slot->pipeline;
    if (!lane || lw_scope_is_over(&pipeline->scope))
        return true;
    if (!worker || lane != slot->task.lane || lw_lane_strand(lane))
        return false;
    /* An item goes on ahead of its equals, but a new one takes its turn. */
    enum lw_rivals rivals = lw_worker_rivals(worker, slot->task.level, 0);
    if (lw_likely(rivals == LW_NO_RIVALS) || (!is_new_item && rivals < LW_URGENT_RIVALS))
        return true;
    /* The scout is no rival, if another worker can take it. */
    return rivals == LW_QUEUED_RIVALS && lw_lane_width(lane) > 1 &&
           lane == own_task(pipeline)->lane && lw_load(&pipeline->scout_is_queued, LW_RELAXED) &&
           lw_lane_has_only_one_task(lane);
}

/* May the slot take its next step on this thread, with no trip through a queue? */
static bool may_stay(struct slot *slot, lw_worker *worker, size_t last_stage)
{
    if (lw_domain_is_forked(lw_task_domain(&slot->task)))
        return false;
    if (slot->stage == slot->pipeline->stage_count)
        return may_stay_for(slot, worker, own_task(slot->pipeline)->lane, true) &&
               take_source(slot);
    return may_go_in(slot) &&
           may_stay_for(slot, worker, lane_ahead(slot), slot->stage == last_stage);
}

struct item_run {
    lw_worker *worker; /* NULL if the step is not counted */
    int error;
};

static void end_item_run(struct item_run *run)
{
    if (run->worker)
        lw_item_end(run->worker, run->error);
}

/* The lane counts the first step, and this the others. */
static void take_further_step(struct slot *slot, lw_worker *worker, struct lw_worklist *list)
{
    bool counts = worker && lane_ahead(slot) && !lw_scope_is_over(&slot->pipeline->scope);
    __attribute__((cleanup(end_item_run))) struct item_run run = {counts ? worker : NULL,
                                                                  LW_CANCELLED};
    if (counts) {
        lw_item_offer(worker, slot->task.lane, false);
        lw_item_begin(worker, function_ahead(slot), 0, false);
    } else if (worker) {
        lw_worker_show_function(worker, function_ahead(slot));
    }
    run.error = take_one_step(slot, list);
}

static lw_result call_slot(struct lw_task *task, lw_worker *worker)
{
    struct slot *slot = slot_of(task);
    __attribute__((cleanup(lw_worklist_run))) struct lw_worklist list = {0};
    if (slot->is_scout) {
        stand_by(slot, worker);
        if (!take_source(slot))
            return lw_ok(NULL, NULL);
    }
    slot->is_in_call = true;
    size_t stage = slot->stage;
    int error = take_one_step(slot, &list);
    while (!list.steps.first && !list.calls.first && may_stay(slot, worker, stage)) {
        stage = slot->stage;
        take_further_step(slot, worker, &list);
    }
    slot->is_in_call = false;
    return (lw_result){.error = error};
}

static enum lw_readiness slot_readiness(struct lw_task *task)
{
    return lw_scope_is_over(&slot_of(task)->pipeline->scope) ? LW_UNWANTED : LW_READY;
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
    if (slot->stage == slot->pipeline->stage_count ? return_to_source(slot, list)
                                                   : may_go_in(slot) || !park_slot(slot))
        launch_slot(slot, list);
}

static struct lw_task *pipeline_of_slot(struct lw_task *task)
{
    return own_task(slot_of(task)->pipeline);
}

static bool take_item(struct lw_task *task, lw_result *out)
{
    struct slot *slot = slot_of(task);
    if (slot->stage == AT_SOURCE)
        return false;
    *out = slot->item;
    slot->item = lw_ok(NULL, NULL);
    return true;
}

static const struct lw_task_kind slot_kind = {.readiness = slot_readiness,
                                              .call = call_slot,
                                              .finish = finish_slot,
                                              .drop = drop_slot,
                                              .subject = pipeline_of_slot,
                                              .take_input = take_item,
                                              .has_steps = true};

void lw_pipeline_start(struct pipeline *pipeline)
{
    struct slot *first = appoint_scout(pipeline, take_free_slot(pipeline));
    aim_slot(first, own_task(pipeline)->lane);
    struct lw_worklist list = {0};
    lw_status status = lw_task_submit(&first->task, false, &list);
    if (status != LW_OK)
        drop_slot(&first->task, status, &list);
    lw_worklist_run(&list);
}
