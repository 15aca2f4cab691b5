/* A pipeline is a scope with a slot for each item that may be alive. A slot is a task that goes
 * round: it pulls an item from the source, carries it through the stages, and pulls again.
 *
 * The source serves one slot at a time, and numbers the items. An ordered stage has a gate that
 * lets the next number in, and parks slots that come early; they wait there with no thread. A slot
 * stays on its worker while the next stage is on the same lane and nothing more urgent is queued.
 *
 * After a failure, slots go on round without calling anything, so that every gate opens in turn.
 * The pipeline settles when the source has ended and the last slot is back. */
#include "base/lock.h"
#include "lane/worker.h"
#include "later/scope.h"

#include <laneway/pipeline.h>

enum { MOST_STAGES = 1024, WIDEST_WINDOW = 1 << 20 };

/* In place of a stage's index, as is the number of stages once an item has been through them. */
#define AT_SOURCE SIZE_MAX

struct slot {
    struct lw_task task;
    struct pipeline *pipeline;
    struct slot *next_free;
    size_t stage;
    uint64_t number;
    lw_result item;
    bool is_in_call;
};

struct gate {
    lw_stage stage;
    struct lw_latch latch;
    LW_ATOMIC(uint64_t) next; /* the number that may go in; written under the latch */
    struct slot **parked;     /* by number, modulo the window */
    char apart[LW_CACHE_LINE / 2];
};

struct pipeline {
    struct lw_scope scope;
    lw_task_fn next;
    size_t stage_count, window;
    struct slot *slots;

    char apart[LW_CACHE_LINE];
    struct lw_latch latch; /* covers the source */
    bool is_pulling, has_ended, is_cut_short;
    uint64_t pulled;
    size_t slots_out, slots_used;
    struct slot *free_slots;

    char apart_again[LW_CACHE_LINE];
    struct gate gates[];
};

static const struct lw_task_kind slot_kind;

static struct slot *slot_of(struct lw_task *task)
{
    return LW_CONTAINER(task, struct slot, task);
}

static struct lw_task *own_task(struct pipeline *pipeline)
{
    return lw_later_task(lw_scope_later(&pipeline->scope));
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
    slot->stage = AT_SOURCE;
    return slot;
}

static void leave_source(struct slot *slot, struct lw_worklist *list)
{
    struct pipeline *pipeline = slot->pipeline;
    lw_lock_latch(&pipeline->latch, LW_RANK_LEAF);
    pipeline->has_ended = !slot->item.value;
    slot->number = pipeline->pulled++;
    struct slot *puller = pipeline->has_ended ? NULL : take_free_slot(pipeline);
    pipeline->is_pulling = puller != NULL;
    lw_unlock_latch(&pipeline->latch, LW_RANK_LEAF);
    slot->stage = slot->item.value ? 0 : pipeline->stage_count;
    if (puller)
        launch_now(puller, list);
}

/* For a slot whose item is done. True if it is to pull the next; if not, and gives_up, it is free.
 */
static bool return_to_source(struct slot *slot, bool gives_up, struct lw_worklist *list)
{
    struct pipeline *pipeline = slot->pipeline;
    bool is_last = false;
    lw_lock_latch(&pipeline->latch, LW_RANK_LEAF);
    bool pulls = !pipeline->is_pulling && !pipeline->has_ended;
    if (pulls) {
        pipeline->is_pulling = true;
        slot->stage = AT_SOURCE;
    } else if (gives_up) {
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
    return pulls;
}

/* Gates */

static bool may_go_in(const struct slot *slot)
{
    struct gate *gate = gate_ahead(slot);
    /* Acquire: pairs with leave_stage(), so the stage has done with the item before. */
    return !gate || !gate->stage.in_order || lw_load(&gate->next, LW_ACQUIRE) == slot->number;
}

/* False if its turn has come after all. */
static bool park_slot(struct slot *slot)
{
    struct gate *gate = gate_ahead(slot);
    lw_lock_latch(&gate->latch, LW_RANK_LEAF);
    bool parks = lw_load(&gate->next, LW_RELAXED) != slot->number;
    if (parks)
        gate->parked[slot->number % slot->pipeline->window] = slot;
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
    if (next)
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

/* Calls the source or one stage, and moves the slot past it. Returns the error, if it failed. */
static int take_one_step(struct slot *slot, struct lw_worklist *list)
{
    void *arg = lw_later_arg(lw_scope_later(&slot->pipeline->scope));
    bool is_at_source = slot->stage == AT_SOURCE;
    lw_result result = {0};
    if (is_to_call(slot)) {
        result = is_at_source ? slot->pipeline->next(arg)
                              : gate_ahead(slot)->stage.fn(slot->item.value, arg);
        if (lw_domain_is_forked(lw_task_domain(&slot->task)))
            return result.error;
        keep_result(slot, result, list);
    }
    if (is_at_source)
        leave_source(slot, list);
    else
        leave_stage(slot, list);
    if (slot->stage == slot->pipeline->stage_count)
        replace_item(slot, lw_ok(NULL, NULL));
    return result.error;
}

/* May the slot take its next step on this thread, with no trip through a queue? */
static bool may_stay(struct slot *slot, lw_worker *worker, struct lw_worklist *list)
{
    if (lw_domain_is_forked(lw_task_domain(&slot->task)) ||
        (slot->stage == slot->pipeline->stage_count && !return_to_source(slot, false, list)) ||
        !may_go_in(slot))
        return false;
    lw_lane *lane = lane_ahead(slot);
    if (!lane || lw_scope_is_over(&slot->pipeline->scope))
        return true;
    if (!worker || lane != slot->task.lane || lw_lane_strand(lane))
        return false;
    /* An item goes on ahead of its equals, but a new one takes its turn. */
    enum lw_rivals rivals = lw_worker_rivals(worker, slot->task.level, 0);
    return slot->stage == AT_SOURCE ? rivals == LW_NO_RIVALS : rivals < LW_URGENT_RIVALS;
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
    slot->is_in_call = true;
    int error = take_one_step(slot, &list);
    while (!list.steps.first && !list.calls.first && may_stay(slot, worker, &list))
        take_further_step(slot, worker, &list);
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
    if (slot->stage == slot->pipeline->stage_count ? return_to_source(slot, true, list)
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
                                              .take_input = take_item};

/* The pipeline */

static struct pipeline *pipeline_of(lw_later *later)
{
    return LW_CONTAINER(lw_scope_of(later), struct pipeline, scope);
}

/* Slots look for themselves whether it is over. */
static bool withdraw_pipeline(lw_later *later, uint64_t state, struct lw_worklist *list)
{
    (void)later, (void)state, (void)list;
    return true;
}

/* Not at the stop, since the guard may be looking at these lanes just then. */
static void destroy_pipeline(lw_later *later)
{
    struct pipeline *pipeline = pipeline_of(later);
    for (size_t i = 0; i < pipeline->stage_count; i++)
        if (pipeline->gates[i].stage.lane)
            lw_lane_unref(pipeline->gates[i].stage.lane);
}

static lw_lane *lane_of_pipeline(lw_later *later, uint64_t state, size_t index)
{
    (void)state;
    struct pipeline *pipeline = pipeline_of(later);
    if (index > pipeline->stage_count)
        return NULL;
    lw_lane *lane = index ? pipeline->gates[index - 1].stage.lane : NULL;
    return lane ? lane : own_task(pipeline)->lane;
}

static const struct lw_later_kind pipeline_kind = {LW_SCOPE_KIND, .withdraw = withdraw_pipeline,
                                                   .destroy = destroy_pipeline,
                                                   .needed_lane = lane_of_pipeline};

static bool are_valid_stages(const lw_stage *stages, size_t count)
{
    if (count > MOST_STAGES || (count && !stages))
        return false;
    for (size_t i = 0; i < count; i++)
        if (!stages[i].fn)
            return false;
    return true;
}

/* One allocation: the pipeline, its gates, its slots, and the places to park at ordered stages. */
static struct pipeline *new_pipeline(lw_lane *lane, const lw_stage *stages, size_t count,
                                     size_t window, void *arg, lw_free_fn free_arg)
{
    size_t size =
        sizeof(struct pipeline) + count * sizeof(struct gate) + window * sizeof(struct slot);
    for (size_t i = 0; i < count; i++)
        size += stages[i].in_order ? window * sizeof(struct slot *) : 0;
    struct pipeline *pipeline =
        lw_scope_new(&pipeline_kind, size, lane, lw_level_of(LW_NORMAL), arg, free_arg);
    if (!pipeline)
        return NULL;
    pipeline->stage_count = count;
    pipeline->window = window;
    pipeline->slots = (struct slot *)(void *)&pipeline->gates[count];
    struct slot **places = (struct slot **)(void *)&pipeline->slots[window];
    for (size_t i = 0; i < count; i++) {
        pipeline->gates[i].stage = stages[i];
        pipeline->gates[i].parked = places;
        places += stages[i].in_order ? window : 0;
        if (stages[i].lane)
            lw_lane_ref(stages[i].lane);
    }
    return pipeline;
}

lw_later *lw_pipeline(lw_lane *lane, lw_task_fn next, const lw_stage *stages, size_t count,
                      size_t window, void *arg, lw_free_fn free_arg)
{
    if (!lane || !next || !window || window > WIDEST_WINDOW || !are_valid_stages(stages, count))
        return lw_later_refuse(LW_INVALID, arg, free_arg);
    if (lw_domain_is_forked(lw_lane_domain(lane)))
        return lw_later_refuse(LW_CLOSED, arg, free_arg);
    struct pipeline *pipeline = new_pipeline(lane, stages, count, window, arg, free_arg);
    if (!pipeline)
        return lw_later_refuse(LW_NO_MEMORY, arg, free_arg);
    pipeline->next = next;
    pipeline->is_pulling = true;
    struct slot *first = take_free_slot(pipeline);
    aim_slot(first, lane);

    struct lw_worklist list = {0};
    lw_status status = lw_task_submit(&first->task, false, &list);
    if (status != LW_OK)
        drop_slot(&first->task, status, &list);
    lw_worklist_run(&list);
    return lw_scope_later(&pipeline->scope);
}
