/* Followers that make a result of their source's: map, recover, a change of priority, and shields.
 */
#include "lane/observe.h"
#include "later/later.h"

_Static_assert(sizeof(struct lw_follower) <= LW_MEDIUM_BLOCK_SIZE, "a stage fits its block");

static lw_result input_of(struct lw_task *task)
{
    return lw_later_outcome(lw_follower_input(lw_later_of(task)));
}

bool lw_stage_take_input(struct lw_task *task, lw_result *out)
{
    return lw_take(lw_follower_input(lw_later_of(task)), out);
}

bool lw_follower_has_turn(struct lw_task *task)
{
    lw_later *input = lw_follower_input(lw_later_of(task));
    return lw_unlikely(lw_kind_of(input)->passes_turn) && input->task.lane == task->lane &&
           !lw_later_outcome(input).error;
}

/* A strand keeps its own order, and several workers keep none. */
bool lw_follower_keeps_turn(struct lw_task *task)
{
    return lw_follower_has_turn(task) && !lw_lane_strand(task->lane) &&
           lw_lane_width(task->lane) == 1;
}

static void pass_on(struct lw_step *step, struct lw_worklist *list)
{
    lw_later *later = lw_later_of_step(step);
    struct lw_link *link;
    lw_later_sources(later, lw_load(&later->state, LW_RELAXED), &link);
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a follower always has a link */
    lw_later_pass(later, link->source, list);
}

void lw_follower_pass_on(lw_later *later, struct lw_worklist *list)
{
    lw_worklist_add(list, &later->task.step, pass_on);
}

void lw_stage_dispatch(lw_later *later, struct lw_worklist *list)
{
    if (lw_task_has_lane(&later->task))
        lw_task_enter(&later->task, list);
    else
        lw_task_run_here(&later->task, list);
}

void lw_stage_fire(struct lw_link *link, bool source_has_stopped, bool is_called,
                   struct lw_worklist *list)
{
    lw_later *later = link->target;
    if (!lw_link_take_over(link, source_has_stopped, list))
        return;
    if (is_called)
        lw_stage_dispatch(later, list);
    else
        lw_follower_pass_on(later, list);
}

void lw_stage_fire_to_pass(struct lw_link *link, bool source_has_stopped, struct lw_worklist *list)
{
    lw_stage_fire(link, source_has_stopped, false, list);
}

lw_later *lw_stage_new(const struct lw_later_kind *kind, lw_later *source, lw_lane *lane,
                       union lw_function fn, void *arg, lw_free_fn free_arg, lw_later **failure)
{
    const char *fault = !source                      ? LW_NULL_SOURCE
                        : !fn.run && kind->task.call ? LW_NULL_FUNCTION
                                                     : NULL;
    /* Nothing else bounds what follows a refusal, since it presses on nothing. */
    bool is_refused = source && lw_task_is_refused(&source->task);
    lw_status status = fault ? LW_INVALID : is_refused && lane ? lw_lane_take_refusal(lane) : LW_OK;
    lw_later *stage = status == LW_OK ? lw_follower_new(kind, source, lane, 0) : NULL;
    if (!stage) {
        if (!fault && status != LW_OK)
            lw_observe_unmade(lane, fn, source->task.level, lw_context_or_that_of(&source->task),
                              status);
        lw_later_let_stray(source);
        *failure = lw_later_refuse(status == LW_OK ? LW_NO_MEMORY : status, fault, arg, free_arg);
        if (is_refused)
            lw_later_mark_refused(*failure);
        return NULL;
    }
    stage->task.fn = fn;
    stage->arg = arg;
    stage->free_arg = free_arg;
    return stage;
}

lw_later *lw_stage_subscribe(lw_later *stage)
{
    LW_UNDELIVERED undelivered = stage;
    struct lw_worklist list = {0};
    lw_link_depend_and_subscribe(&lw_follower_of(stage)->input, &list);
    lw_worklist_run(&list);
    return lw_later_deliver(&undelivered);
}

static lw_later *attach_stage(const struct lw_later_kind *kind, lw_later *source, lw_lane *lane,
                              union lw_function fn, void *arg, lw_free_fn free_arg)
{
    lw_later *failure;
    lw_later *stage = lw_stage_new(kind, source, lane, fn, arg, free_arg, &failure);
    return stage ? lw_stage_subscribe(stage) : failure;
}

/* Map */

static lw_result call_map(struct lw_task *task, lw_worker *worker)
{
    (void)worker;
    return task->fn.map(input_of(task).value, lw_later_of(task)->arg);
}

static void fire_map(struct lw_link *link, bool source_has_stopped, struct lw_worklist *list)
{
    lw_stage_fire(link, source_has_stopped, !lw_later_outcome(link->source).error, list);
}

static const struct lw_later_kind map_kind = {.task = {LW_LATER_TASK, .call = call_map,
                                                       .finish = lw_later_finish_task,
                                                       .take_input = lw_stage_take_input},
                                              .size = LW_MEDIUM_BLOCK,
                                              .is_follower = true,
                                              .fire = fire_map};

lw_later *lw_map(lw_later *source, lw_lane *lane, lw_map_fn fn, void *arg, lw_free_fn free_arg)
{
    return attach_stage(&map_kind, source, lane, (union lw_function){.map = fn}, arg, free_arg);
}

/* Recover */

static lw_result call_recover(struct lw_task *task, lw_worker *worker)
{
    (void)worker;
    return task->fn.recover(input_of(task), lw_later_of(task)->arg);
}

static void fire_recover(struct lw_link *link, bool source_has_stopped, struct lw_worklist *list)
{
    int error = lw_later_outcome(link->source).error;
    lw_stage_fire(link, source_has_stopped, error && error != LW_CANCELLED, list);
}

/* Until its source has failed, it may never have to run. */
static lw_lane *lane_of_recover(lw_later *later, uint64_t state, size_t index)
{
    return !index && state & (LW_IN_FIFO | LW_ON_LIST) ? later->task.lane : NULL;
}

static const struct lw_later_kind recover_kind = {.task = {LW_LATER_TASK, .call = call_recover,
                                                           .finish = lw_later_finish_task,
                                                           .take_input = lw_stage_take_input},
                                                  .size = LW_MEDIUM_BLOCK,
                                                  .is_follower = true,
                                                  .fire = fire_recover,
                                                  .needed_lane = lane_of_recover};

lw_later *lw_recover(lw_later *source, lw_lane *lane, lw_recover_fn fn, void *arg,
                     lw_free_fn free_arg)
{
    return attach_stage(&recover_kind, source, lane, (union lw_function){.recover = fn}, arg,
                        free_arg);
}

/* Priority */

static const struct lw_later_kind priority_kind = {.task = {LW_LATER_TASK},
                                                   .size = LW_MEDIUM_BLOCK,
                                                   .is_follower = true,
                                                   .fire = lw_stage_fire_to_pass};

lw_later *lw_with_priority(lw_later *source, lw_priority priority)
{
    if (!lw_priority_is_valid(priority)) {
        lw_later_let_stray(source);
        return lw_later_failed(LW_INVALID, LW_BAD_PRIORITY);
    }
    lw_later *failure;
    lw_later *stage =
        lw_stage_new(&priority_kind, source, NULL, (union lw_function){0}, NULL, NULL, &failure);
    if (!stage)
        return failure;
    stage->task.level = (unsigned)lw_level_of(priority) & 7;
    return lw_stage_subscribe(stage);
}

/* Shields */

static const struct lw_later_kind shield_kind;

static bool is_dead_shield(struct lw_link *link)
{
    return lw_kind_of(link->target) == &shield_kind && lw_later_is_claimed(link->target);
}

/* A shared source may outlive any number of cancelled shields, so their links cannot wait for it to
 * settle. */
static bool withdraw_shield(lw_later *later, uint64_t state, struct lw_worklist *list)
{
    (void)state;
    lw_later *source = lw_follower_input(later);
    lw_later_lose_follower(source);
    lw_later_sweep_links(source, is_dead_shield, list);
    return true;
}

static uint64_t no_deadline(lw_later *later)
{
    (void)later;
    return LW_FOREVER;
}

static const struct lw_later_kind shield_kind = {.task = {LW_LATER_TASK},
                                                 .size = LW_MEDIUM_BLOCK,
                                                 .is_follower = true,
                                                 .fire = lw_stage_fire_to_pass,
                                                 .withdraw = withdraw_shield,
                                                 .deadline_for_sources = no_deadline,
                                                 .frees_followers = true};

lw_later *lw_shield(lw_later *source)
{
    lw_later *failure;
    lw_later *shield =
        lw_stage_new(&shield_kind, source, NULL, (union lw_function){0}, NULL, NULL, &failure);
    if (!shield)
        return failure;
    /* Work that a flat_map function has just made, and shields, may borrow from it all the same. */
    if (lw_job_leader() && lw_later_has_one_ref(source))
        lw_later_let_stray(lw_ref(source));
    struct lw_worklist list = {0};
    /* A dependent that never loses interest. */
    lw_later_add_dependent(source, &list);
    lw_link_subscribe(&lw_follower_of(shield)->input, &list);
    lw_worklist_run(&list);
    return shield;
}
