/* A slot's way round its pipeline. */
#include "lane/items.h"
#include "lane/lane.h"
#include "lane/observe.h"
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
    slot->stage = AT_SOURCE;
    slot->number = lw_load(&pipeline->pulled, LW_RELAXED);
    return slot;
}

static struct slot *find_scout(struct pipeline *pipeline)
{
    return needs_scout(pipeline) ? appoint_scout(pipeline, take_free_slot(pipeline)) : NULL;
}

/* For a slot with no item. False if the source is in use, or has ended. */
static inline bool take_source(struct slot *slot)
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

/* The watchdog sees a scout that is owed as work that waits. */
static inline void set_owes_scout(struct slot *slot, bool owes)
{
    if (lw_unlikely(owes != slot->owes_scout))
        lw_item_count_parked(lw_lane_root(own_task(slot->pipeline)->lane), owes ? 1 : -1);
    slot->owes_scout = owes;
}

static inline void leave_source(struct slot *slot, struct lw_worklist *list)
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
    slot->stage = slot->item ? 0 : pipeline->stage_count;
    if (scout)
        launch_now(scout, list);
}

/* The scout that it has put off. */
static struct slot *find_owed_scout(struct slot *slot)
{
    struct pipeline *pipeline = slot->pipeline;
    bool is_owed = slot->owes_scout && slot->stage != pipeline->stage_count;
    set_owes_scout(slot, false);
    if (!is_owed)
        return NULL;
    lw_lock_latch(&pipeline->latch, LW_RANK_LEAF);
    struct slot *scout = find_scout(pipeline);
    lw_unlock_latch(&pipeline->latch, LW_RANK_LEAF);
    return scout;
}

/* For a slot with no item. True if it is to be the scout, which it is only if at least so many
 * others are free; if not, it is free too. */
static bool return_to_source(struct slot *slot, size_t least_free, struct lw_worklist *list)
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
static void stand_by(struct slot *scout, lw_worker *worker)
{
    struct pipeline *pipeline = scout->pipeline;
    lw_store(&pipeline->scout_is_queued, false, LW_RELAXED);
    uint64_t seen = lw_load(&pipeline->pulled, LW_RELAXED);
    if (seen == scout->number || !worker || !lw_domain_may_spin(lw_task_domain(&scout->task)))
        return;
    /* Watching is no part of the source's time. */
    lw_worker_end_timing(worker);
    lw_worker_show_function(worker, (union lw_function){0});
    for (uint64_t ns = FIRST_LOOK_NS;
         lw_worker_rivals(worker, scout->task.level, 0) == LW_NO_RIVALS;
         ns += ns < LONGEST_LOOK_NS ? ns : 0) {
        lw_spin(ns);
        uint64_t before = seen;
        seen = lw_load(&pipeline->pulled, LW_RELAXED);
        if ((seen - before) * LW_BRIEF_TASK_NS < ns)
            break;
    }
    lw_worker_show_function(worker, scout->task.fn);
}

/* Gates */

static bool may_go_in(const struct slot *slot)
{
    struct gate *gate = gate_ahead(slot);
    /* Acquire: pairs with open_gate(), so the stage has done with the item before. */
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
        gate->parked[slot->number & slot->pipeline->park_mask] = slot;
        count_parked(slot, 1);
    }
    lw_unlock_latch(&gate->latch, LW_RANK_LEAF);
    return parks;
}

/* For a slot that has passed an ordered stage. */
static void open_gate(struct slot *slot, struct gate *gate, struct lw_worklist *list)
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
    if (slot->stage == slot->pipeline->stage_count) {
        slot->stage = next->stage;
        slot->number = next->number;
        slot->item = next->item;
        slot->free_item = next->free_item;
        next->item = NULL;
        next->free_item = NULL;
        /* To refill a full window item by item would wake a worker for each. This slot will come to
         * the source in any case. */
        if (!return_to_source(next, slot->pipeline->window / 2, list))
            return;
    }
    launch_now(next, list);
}

/* Running */

static inline void replace_item(struct slot *slot, void *item, lw_free_fn free_item)
{
    void *old = slot->item;
    lw_free_fn free_old = slot->free_item;
    slot->item = item;
    slot->free_item = free_item;
    if (free_old)
        free_old(old);
}

static inline void keep_result(struct slot *slot, const lw_result *result, struct lw_worklist *list)
{
    if (lw_unlikely(result->error)) {
        lw_scope_fail(&slot->pipeline->scope, *result, list);
        return;
    }
    bool is_new_ref = lw_unlikely(lw_this_thread.fresh_ref) && lw_result_is_new_ref(*result);
    if (is_new_ref || !slot->free_item || result->value != slot->item)
        replace_item(slot, result->value, result->free_value);
}

/* A slot's time on one thread. */
struct stint {
    struct slot *slot;
    lw_worker *worker; /* NULL if it has none */
    struct lw_domain *domain;
    lw_context *context; /* the pipeline's, which each call is to leave current */
    struct lw_lookout lookout;
    lw_lane *calm_lane; /* its own, while the lookout stands for an answer of "stay" */
    bool is_counting;   /* a step that the lane does not count is under way */
    bool is_timed, has_asked;
    struct lw_worklist list;
};

static inline void end_stint(struct stint *stint)
{
    if (stint->is_counting) /* an exception has left that step */
        lw_item_end(stint->worker, LW_CANCELLED);
    lw_worklist_run(&stint->list);
}

/* The source is not asked again once shutdown has begun. */
static inline bool may_call_source(struct stint *stint)
{
    struct pipeline *pipeline = stint->slot->pipeline;
    struct lw_domain *domain = lw_lane_domain(own_task(pipeline)->lane);
    if (lw_likely(lw_domain_phase(domain) == LW_PHASE_RUNNING))
        return true;
    pipeline->is_cut_short = true;
    lw_domain_count_discard(domain);
    return false;
}

/* Only the first step of a call has waited. */
__attribute__((noinline)) static lw_result call_ahead_observed(struct slot *slot, void *arg)
{
    struct lw_task *task = &slot->task;
    lw_lane *lane = lane_ahead(slot) ? lane_ahead(slot) : lw_domain_no_lane(lw_task_domain(task));
    bool begins_job = task->time && task->flags & LW_TASK_BEGINS_JOB;
    union lw_function fn = function_ahead(slot);
    __attribute__((cleanup(lw_observe_end))) struct lw_run run;
    lw_observe_start(&run, lane, fn, task->level, begins_job ? LW_EVENT_BEGINS_JOB : 0, task->time);
    task->time = 0;
    lw_result result = slot->stage == AT_SOURCE ? fn.task(arg) : fn.map(slot->item, arg);
    lw_observe_return(&run, own_task(slot->pipeline), result.error);
    return result;
}

/* These two make one call, and move the slot past it. They return the error, if it failed. */
static inline int call_source(struct stint *stint)
{
    struct slot *slot = stint->slot;
    struct pipeline *pipeline = slot->pipeline;
    int error = LW_OK;
    if (!lw_scope_is_over(&pipeline->scope) && may_call_source(stint)) {
        void *arg = lw_later_arg(lw_scope_later(&pipeline->scope));
        lw_result result = lw_domain_is_observed(stint->domain) ? call_ahead_observed(slot, arg)
                                                                : pipeline->next(arg);
        lw_this_thread.role.context = stint->context;
        error = result.error;
        if (lw_domain_is_forked(stint->domain))
            return error;
        keep_result(slot, &result, &stint->list);
    }
    leave_source(slot, &stint->list);
    if (slot->stage == pipeline->stage_count)
        replace_item(slot, NULL, NULL);
    return error;
}

static inline int call_stage(struct stint *stint)
{
    struct slot *slot = stint->slot;
    struct pipeline *pipeline = slot->pipeline;
    struct gate *gate = &pipeline->gates[slot->stage];
    int error = LW_OK;
    if (lw_likely(!lw_scope_is_over(&pipeline->scope))) {
        void *arg = lw_later_arg(lw_scope_later(&pipeline->scope));
        lw_result result = lw_domain_is_observed(stint->domain) ? call_ahead_observed(slot, arg)
                                                                : gate->stage.fn(slot->item, arg);
        lw_this_thread.role.context = stint->context;
        error = result.error;
        if (lw_domain_is_forked(stint->domain))
            return error;
        keep_result(slot, &result, &stint->list);
    }
    if (slot->stage + 1 == pipeline->stage_count)
        replace_item(slot, NULL, NULL);
    slot->stage++;
    if (gate->stage.in_order)
        open_gate(slot, gate, &stint->list);
    return error;
}

/* The scout is no rival, if another worker can take it. */
static bool is_only_rival_the_scout(struct pipeline *pipeline, lw_lane *lane)
{
    return lw_lane_width(lane) > 1 && lane == own_task(pipeline)->lane &&
           lw_load(&pipeline->scout_is_queued, LW_RELAXED) && lw_lane_has_only_one_task(lane);
}

__attribute__((noinline)) static bool ask_to_stay(struct stint *stint, lw_lane *lane,
                                                  bool is_new_item)
{
    struct slot *slot = stint->slot;
    if (!lane || lw_scope_is_over(&slot->pipeline->scope))
        return true;
    if (!stint->worker || lane != slot->task.lane || lw_lane_strand(lane))
        return false;
    lw_lookout_mark(&stint->lookout, stint->worker);
    enum lw_rivals rivals = lw_worker_rivals(stint->worker, slot->task.level, 0);
    bool is_calm = rivals == LW_NO_RIVALS ||
                   (rivals == LW_QUEUED_RIVALS && is_only_rival_the_scout(slot->pipeline, lane));
    stint->calm_lane = is_calm ? lane : NULL;
    bool is_first = !stint->has_asked;
    stint->has_asked = true;
    if (is_calm)
        return true;
    bool has_time =
        lw_slice_has_time(&slot->slice, &slot->pipeline->head_start, stint->worker, is_first);
    slot->slice.is_interrupted = has_time && rivals == LW_URGENT_RIVALS;
    return rivals < LW_URGENT_RIVALS && (has_time || !is_new_item);
}

static inline bool may_stay_for(struct stint *stint, lw_lane *lane, bool is_new_item)
{
    return (lane && lane == stint->calm_lane && lw_lookout_sees_no_change(&stint->lookout)) ||
           ask_to_stay(stint, lane, is_new_item);
}

/* May the slot take its next step on this thread, with no trip through a queue? */
static inline bool may_stay(struct stint *stint, size_t last_stage)
{
    struct slot *slot = stint->slot;
    if (lw_unlikely(stint->list.steps.first || stint->list.calls.first) ||
        lw_domain_is_forked(stint->domain))
        return false;
    if (slot->stage != slot->pipeline->stage_count)
        return may_go_in(slot) && may_stay_for(stint, lane_ahead(slot), slot->stage == last_stage);
    if (may_stay_for(stint, own_task(slot->pipeline)->lane, true))
        return take_source(slot);
    /* With the source in hand, it comes back itself, and leaves nothing to the scout. */
    slot->slice.is_interrupted = slot->slice.is_interrupted && take_source(slot);
    return false;
}

/* The lane counts the first step, and this the others. */
static inline void begin_further_step(struct stint *stint)
{
    struct slot *slot = stint->slot;
    if (!stint->worker)
        return;
    stint->is_counting = lane_ahead(slot) && !lw_scope_is_over(&slot->pipeline->scope);
    if (lw_likely(stint->is_counting)) {
        uint64_t number = lw_items_offered_here(stint->worker);
        lw_item_offer_here(stint->worker);
        lw_item_begin(stint->worker, function_ahead(slot), 0);
        stint->is_timed = lw_item_is_timed(number);
        if (lw_unlikely(stint->is_timed))
            lw_item_begin_timing(stint->worker, number);
    } else {
        lw_worker_show_function(stint->worker, function_ahead(slot));
    }
}

static inline void end_step(struct stint *stint, int error)
{
    if (lw_likely(stint->is_counting && !stint->is_timed && !error))
        lw_item_end_plainly(stint->worker);
    else if (stint->is_counting)
        lw_item_end(stint->worker, error);
    stint->is_counting = false;
}

static lw_result call_slot(struct lw_task *task, lw_worker *worker)
{
    struct slot *slot = slot_of(task);
    if (slot->is_scout) {
        stand_by(slot, worker);
        if (!take_source(slot))
            return lw_ok(NULL, NULL);
    }
    __attribute__((cleanup(end_stint))) struct stint stint = {.slot = slot,
                                                              .worker = worker,
                                                              .domain = lw_lane_domain(task->lane),
                                                              .context =
                                                                  lw_this_thread.role.context};
    if (lw_unlikely(slot->slice.ends))
        lw_slice_resume(&slot->slice, worker);
    slot->is_in_call = true;
    int first_error = LW_OK;
    for (bool is_first = true;; is_first = false) {
        size_t stage = slot->stage;
        int error = stage == AT_SOURCE ? call_source(&stint) : call_stage(&stint);
        first_error = is_first ? error : first_error;
        end_step(&stint, error);
        if (!may_stay(&stint, stage))
            break;
        if (is_first && worker)
            lw_worker_end_timing(worker);
        begin_further_step(&stint);
    }
    slot->is_in_call = false;
    if (lw_unlikely(slot->slice.ends))
        lw_slice_pause(&slot->slice, &slot->pipeline->head_start);
    return (lw_result){.error = first_error};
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
    struct slot *scout = find_owed_scout(slot);
    if (slot->stage == slot->pipeline->stage_count ? return_to_source(slot, 0, list)
                                                   : may_go_in(slot) || !park_slot(slot))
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
    if (slot->stage == AT_SOURCE)
        return false;
    *out = lw_ok(slot->item, slot->free_item);
    slot->item = NULL;
    slot->free_item = NULL;
    return true;
}

static const struct lw_task_kind slot_kind = {.readiness = slot_readiness,
                                              .keeps_turn = slot_keeps_turn,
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
