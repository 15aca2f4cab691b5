/* Making a pipeline, and its Later. */
#include "pipeline/state.h"

enum { MOST_STAGES = 1024, WIDEST_WINDOW = 1 << 20 };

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
    for (struct step *stage = pipeline->steps + 1; stage < pipeline->end; stage++)
        if (stage->lane)
            lw_lane_unref(stage->lane);
}

static lw_lane *lane_of_pipeline(lw_later *later, uint64_t state, size_t index)
{
    (void)state;
    struct pipeline *pipeline = pipeline_of(later);
    if (index >= (size_t)(pipeline->end - pipeline->steps))
        return NULL;
    lw_lane *lane = pipeline->steps[index].lane;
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

/* One allocation: the pipeline, its steps, its slots, and the places to park at ordered stages. */
static struct pipeline *new_pipeline(lw_lane *lane, const lw_stage *stages, size_t count,
                                     size_t window, void *arg, lw_free_fn free_arg)
{
    size_t places_at_gate = 1;
    while (places_at_gate < window)
        places_at_gate *= 2;
    size_t size =
        sizeof(struct pipeline) + (1 + count) * sizeof(struct step) + window * sizeof(struct slot);
    for (size_t i = 0; i < count; i++)
        size += stages[i].in_order ? places_at_gate * sizeof(struct slot *) : 0;
    struct pipeline *pipeline =
        lw_scope_new(&pipeline_kind, size, lane, lw_level_of(LW_NORMAL), arg, free_arg);
    if (!pipeline)
        return NULL;
    pipeline->end = pipeline->steps + 1 + count;
    pipeline->window = window;
    pipeline->park_mask = places_at_gate - 1;
    pipeline->slots = (struct slot *)(void *)pipeline->end;
    struct slot **places = (struct slot **)(void *)&pipeline->slots[window];
    for (size_t i = 0; i < count; i++) {
        struct step *step = &pipeline->steps[1 + i];
        step->lane = stages[i].lane;
        step->fn.map = stages[i].fn;
        step->is_in_order = stages[i].in_order;
        step->gate.parked = places;
        places += stages[i].in_order ? places_at_gate : 0;
        if (stages[i].lane)
            lw_lane_ref(stages[i].lane);
    }
    return pipeline;
}

lw_later *lw_pipeline(lw_lane *lane, lw_task_fn next, const lw_stage *stages, size_t count,
                      size_t window, void *arg, lw_free_fn free_arg)
{
    if (!lane || !next)
        return lw_later_refuse(LW_INVALID, lane ? LW_NULL_FUNCTION : LW_NULL_LANE, arg, free_arg);
    if (!window || window > WIDEST_WINDOW)
        return lw_later_refuse(LW_INVALID, "the window is 0, or too wide", arg, free_arg);
    if (!are_valid_stages(stages, count))
        return lw_later_refuse(LW_INVALID, "a stage has no function, or there are too many", arg,
                               free_arg);
    if (lw_domain_is_forked(lw_lane_domain(lane)))
        return lw_later_refuse(LW_CLOSED, NULL, arg, free_arg);
    struct pipeline *pipeline = new_pipeline(lane, stages, count, window, arg, free_arg);
    if (!pipeline)
        return lw_later_refuse(LW_NO_MEMORY, NULL, arg, free_arg);
    pipeline->steps[0].lane = lane;
    pipeline->steps[0].fn.task = next;
    lw_pipeline_start(pipeline);
    return lw_scope_later(&pipeline->scope);
}
