/* A slot's time on one thread, in which it takes as many steps as it may. */
#include "lane/items.h"
#include "lane/lane.h"
#include "lane/observe.h"
#include "pipeline/state.h"

struct stint {
    lw_worker *worker; /* NULL if it has none */
    struct lw_domain *domain;
    lw_context *context; /* the pipeline's, which each call is to leave current */
    struct lw_lookout lookout;
    lw_lane *calm_lane; /* its own, while the lookout stands for an answer of "stay" */
    bool is_counting;   /* a step that the lane does not count is under way */
    bool is_timed, has_asked;
    struct lw_worklist list;
};

/* Is the last answer of "stay" still good for a step on that lane? */
static inline bool is_still_calm(const struct stint *stint, const lw_lane *lane)
{
    return lw_likely(lane == stint->calm_lane && lw_lookout_sees_no_change(&stint->lookout));
}

/* Taking a step */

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

/* The source is not asked again once shutdown has begun. */
static inline bool may_call_source(struct pipeline *pipeline)
{
    struct lw_domain *domain = lw_lane_domain(own_task(pipeline)->lane);
    if (lw_likely(lw_domain_phase(domain) == LW_PHASE_RUNNING))
        return true;
    pipeline->is_cut_short = true;
    lw_domain_count_discard(domain);
    return false;
}

/* Only the first step of a call has waited. */
__attribute__((noinline)) static lw_result call_observed_step(struct slot *slot, void *arg)
{
    struct lw_task *task = &slot->task;
    lw_lane *lane = slot->step->lane ? slot->step->lane : lw_domain_no_lane(lw_task_domain(task));
    bool begins_job = task->time && task->flags & LW_TASK_BEGINS_JOB;
    union lw_function fn = slot->step->fn;
    __attribute__((cleanup(lw_observe_end))) struct lw_run run;
    lw_observe_start(&run, lane, fn, task->level, begins_job ? LW_EVENT_BEGINS_JOB : 0, task->time);
    task->time = 0;
    lw_result result = is_at_source(slot) ? fn.task(arg) : fn.map(slot->item, arg);
    lw_observe_return(&run, own_task(slot->pipeline), result.error);
    return result;
}

/* Makes one call, and moves the slot past it. Returns the error, if it failed. */
__attribute__((always_inline)) static inline int
take_step(struct stint *stint, struct pipeline *pipeline, struct slot *slot, bool is_source)
{
    struct step *step = slot->step;
    int error = LW_OK;
    if (lw_likely(!lw_scope_is_over(&pipeline->scope)) &&
        (!is_source || may_call_source(pipeline))) {
        void *arg = lw_later_arg(lw_scope_later(&pipeline->scope));
        lw_result result = lw_domain_is_observed(stint->domain) ? call_observed_step(slot, arg)
                           : is_source                          ? step->fn.task(arg)
                                                                : step->fn.map(slot->item, arg);
        lw_this_thread.role.context = stint->context;
        error = result.error;
        if (lw_domain_is_forked(stint->domain))
            return error;
        keep_result(slot, &result, &stint->list);
    }
    if (is_source) {
        lw_source_leave(slot, &stint->list);
        if (slot->step == pipeline->end)
            replace_item(slot, NULL, NULL);
        return error;
    }
    /* First, so that if the free function throws, the slot has yet to open the gate. */
    if (step + 1 == pipeline->end)
        replace_item(slot, NULL, NULL);
    slot->step = step + 1;
    if (step->is_in_order &&
        !(step + 1 == pipeline->end && is_still_calm(stint, own_task(pipeline)->lane) &&
          lw_source_take_if_alone(slot, &step->gate)))
        lw_gate_open(slot, &step->gate, &stint->list);
    return error;
}

/* Staying */

/* The scout is no rival, if another worker can take it. */
static bool is_only_rival_the_scout(struct pipeline *pipeline, lw_lane *lane)
{
    return lw_lane_width(lane) > 1 && lane == own_task(pipeline)->lane &&
           lw_load(&pipeline->scout_is_queued, LW_RELAXED) && lw_lane_has_only_one_task(lane);
}

__attribute__((noinline)) static bool ask_to_stay(struct stint *stint, struct slot *slot,
                                                  lw_lane *lane, bool is_new_item)
{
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

static inline bool may_stay_for(struct stint *stint, struct slot *slot, lw_lane *lane,
                                bool is_new_item)
{
    return (lane && is_still_calm(stint, lane)) || ask_to_stay(stint, slot, lane, is_new_item);
}

/* May the slot take its next step on this thread, with no trip through a queue? */
static inline bool may_stay(struct stint *stint, struct pipeline *pipeline, struct slot *slot,
                            const struct step *last)
{
    if (lw_unlikely(stint->list.steps.first || stint->list.calls.first) ||
        lw_domain_is_forked(stint->domain))
        return false;
    struct step *step = slot->step;
    if (step != pipeline->end)
        return may_go_in(slot) && may_stay_for(stint, slot, step->lane, step == last);
    if (may_stay_for(stint, slot, own_task(pipeline)->lane, true))
        return lw_source_take(slot);
    /* With the source in hand, it comes back itself, and leaves nothing to the scout. */
    slot->slice.is_interrupted = slot->slice.is_interrupted && lw_source_take(slot);
    return false;
}

/* Counting: the lane counts the first step, and these the others. */

static inline void begin_further_step(struct stint *stint, struct pipeline *pipeline,
                                      const struct step *step)
{
    lw_worker *worker = stint->worker;
    if (lw_unlikely(!worker))
        return;
    if (lw_unlikely(!step->lane || lw_scope_is_over(&pipeline->scope))) {
        lw_worker_show_function(worker, step->fn);
        return;
    }
    bool is_timed = lw_next_item_is_timed(worker);
    lw_item_offer_here(worker);
    lw_item_begin(worker, step->fn, 0);
    stint->is_counting = true;
    stint->is_timed = is_timed;
    if (lw_unlikely(is_timed))
        lw_item_begin_timing(worker);
}

static inline void end_step(struct stint *stint, int error)
{
    if (lw_likely(stint->is_counting && !stint->is_timed && !error))
        lw_item_end_plainly(stint->worker);
    else if (stint->is_counting)
        lw_item_end(stint->worker, error);
    stint->is_counting = false;
}

static inline void end_stint(struct stint *stint)
{
    if (stint->is_counting) /* an exception has left that step */
        lw_item_end(stint->worker, LW_CANCELLED);
    lw_worklist_run(&stint->list);
}

lw_result lw_slot_call(struct lw_task *task, lw_worker *worker)
{
    struct slot *slot = slot_of(task);
    struct pipeline *pipeline = slot->pipeline;
    if (slot->is_scout) {
        lw_scout_stand_by(slot, worker);
        if (!lw_source_take(slot))
            return lw_ok(NULL, NULL);
    }
    __attribute__((cleanup(end_stint))) struct stint stint = {.worker = worker,
                                                              .domain = lw_lane_domain(task->lane),
                                                              .context =
                                                                  lw_this_thread.role.context};
    if (lw_unlikely(slot->slice.ends))
        lw_slice_resume(&slot->slice, worker);
    slot->is_in_call = true;
    int first_error = LW_OK;
    for (bool is_first = true;; is_first = false) {
        const struct step *step = slot->step;
        int error = step == pipeline->steps ? take_step(&stint, pipeline, slot, true)
                                            : take_step(&stint, pipeline, slot, false);
        if (lw_unlikely(error) && is_first)
            first_error = error;
        end_step(&stint, error);
        if (!may_stay(&stint, pipeline, slot, step))
            break;
        if (lw_unlikely(is_first) && worker)
            lw_worker_end_timing(worker);
        begin_further_step(&stint, pipeline, slot->step);
    }
    slot->is_in_call = false;
    if (lw_unlikely(slot->slice.ends))
        lw_slice_pause(&slot->slice, &slot->pipeline->head_start);
    return (lw_result){.error = first_error};
}
