/* Callbacks: followers that nothing refers to, so nothing can cancel or follow them. They need no
 * atomic operation of their own unless their source is still running. */
#include "lane/lane.h"
#include "later/later.h"

static lw_result input_of_callback(struct lw_task *task)
{
    return lw_later_outcome(lw_follower_input(lw_later_of(task)));
}

static lw_result call_with_value(struct lw_task *task, lw_worker *worker)
{
    (void)worker;
    task->fn.on_value(input_of_callback(task).value, lw_later_of(task)->arg);
    return lw_ok(NULL, NULL);
}

static lw_result call_with_result(struct lw_task *task, lw_worker *worker)
{
    (void)worker;
    task->fn.on_done(input_of_callback(task), lw_later_of(task)->arg);
    return lw_ok(NULL, NULL);
}

static lw_result call_with_arg(struct lw_task *task, lw_worker *worker)
{
    (void)worker;
    task->fn.run(lw_later_of(task)->arg);
    return lw_ok(NULL, NULL);
}

static void finish_callback(struct lw_task *task, lw_result result, struct lw_worklist *list)
{
    (void)result;
    lw_later *later = lw_later_of(task);
    if (lw_likely(lw_holds_in(lw_later_state(later)) == 1 && lw_worklist_may_call(list))) {
        lw_later_release_work(later, list);
        lw_later_unmake(later);
    } else {
        lw_later_drop_hold(later, list);
    }
}

/* Its lane has closed. It runs here instead, unless it belongs on the main thread. */
static void drop_callback(struct lw_task *task, int error, struct lw_worklist *list)
{
    (void)error;
    struct lw_domain *domain = lw_task_domain(task);
    if (lw_callback_may_run_here(task)) {
        lw_task_run_here(task, list);
        return;
    }
    /* Shutdown reports those that it drops itself. */
    uint64_t withheld;
    if (lw_domain_phase(domain) == LW_PHASE_STOPPED && !lw_domain_is_forked(domain) &&
        lw_log_limit_allows(lw_domain_failure_log(domain), &withheld))
        lw_log(LW_LOG_WARNING,
               "a callback for the main lane will not run: the runtime has stopped");
    lw_later_drop_hold(lw_later_of(task), list);
}

static void fire_callback(struct lw_link *link, bool source_has_stopped, bool is_called,
                          struct lw_worklist *list)
{
    lw_later *later = link->target;
    lw_job_inherit(&later->task, &link->source->task, true);
    if (lw_likely(source_has_stopped))
        lw_store(&later->state, lw_load(&later->state, LW_RELAXED) - LW_HOLD, LW_RELAXED);
    else
        lw_link_retire(link, false, list);
    if (is_called)
        lw_stage_dispatch(later, list);
    else
        lw_later_drop_hold(later, list);
}

static void fire_on_value(struct lw_link *link, bool has_stopped, struct lw_worklist *list)
{
    fire_callback(link, has_stopped, !lw_later_outcome(link->source).error, list);
}

static void fire_on_error(struct lw_link *link, bool has_stopped, struct lw_worklist *list)
{
    int error = lw_later_outcome(link->source).error;
    fire_callback(link, has_stopped, error && error != LW_CANCELLED, list);
}

static void fire_on_cancel(struct lw_link *link, bool has_stopped, struct lw_worklist *list)
{
    fire_callback(link, has_stopped, lw_later_outcome(link->source).error == LW_CANCELLED, list);
}

static void fire_on_done(struct lw_link *link, bool has_stopped, struct lw_worklist *list)
{
    fire_callback(link, has_stopped, true, list);
}

#define CALLBACK_KIND(call_fn, fire_fn, ignores)                                                   \
    {                                                                                              \
        .task = {.goes_first = lw_follower_has_turn,                                               \
                 .keeps_turn = lw_follower_keeps_turn,                                             \
                 .call = (call_fn),                                                                \
                 .finish = finish_callback,                                                        \
                 .drop = drop_callback,                                                            \
                 .take_input = lw_stage_take_input,                                                \
                 .is_callback = true},                                                             \
        .size = LW_MEDIUM_BLOCK, .is_follower = true, .fire = (fire_fn),                           \
        .ignores_failure = (ignores)                                                               \
    }

static const struct lw_later_kind on_value = CALLBACK_KIND(call_with_value, fire_on_value, true);
static const struct lw_later_kind on_error = CALLBACK_KIND(call_with_result, fire_on_error, false);
static const struct lw_later_kind on_cancel = CALLBACK_KIND(call_with_arg, fire_on_cancel, true);
static const struct lw_later_kind on_done = CALLBACK_KIND(call_with_result, fire_on_done, false);

/* Returns a failed Later, or else source with a further reference if keeps_source, or NULL. */
static lw_later *add_callback(const struct lw_later_kind *kind, lw_later *source, lw_lane *lane,
                              union lw_function fn, void *arg, lw_free_fn free_arg,
                              bool keeps_source)
{
    lw_later *returned = NULL;
    lw_later *callback = lw_stage_new(kind, source, lane, fn, arg, free_arg, &returned);
    if (!callback)
        return returned;
    /* It has no outcome to speak of, so it is born with one. */
    lw_store(&callback->state,
             2 * LW_HOLD | LW_UNSTOPPED | LW_CLAIMED | LW_FORCED | LW_OWNED | LW_PUBLISHED |
                 LW_OBSERVED,
             LW_RELAXED);
    if (keeps_source)
        returned = lw_ref(source);
    struct lw_worklist list = {0};
    lw_link_subscribe(&lw_follower_of(callback)->input, &list);
    lw_worklist_run(&list);
    return returned;
}

lw_later *lw_on_value(lw_later *source, lw_lane *lane, lw_value_fn fn, void *arg,
                      lw_free_fn free_arg)
{
    return add_callback(&on_value, source, lane, (union lw_function){.on_value = fn}, arg, free_arg,
                        true);
}

lw_later *lw_on_error(lw_later *source, lw_lane *lane, lw_done_fn fn, void *arg,
                      lw_free_fn free_arg)
{
    return add_callback(&on_error, source, lane, (union lw_function){.on_done = fn}, arg, free_arg,
                        true);
}

lw_later *lw_on_cancel(lw_later *source, lw_lane *lane, lw_run_fn fn, void *arg,
                       lw_free_fn free_arg)
{
    return add_callback(&on_cancel, source, lane, (union lw_function){.run = fn}, arg, free_arg,
                        true);
}

lw_later *lw_on_done(lw_later *source, lw_lane *lane, lw_done_fn fn, void *arg, lw_free_fn free_arg)
{
    return add_callback(&on_done, source, lane, (union lw_function){.on_done = fn}, arg, free_arg,
                        true);
}

void lw_finally(lw_later *source, lw_lane *lane, lw_done_fn fn, void *arg, lw_free_fn free_arg)
{
    /* If it could not be added, that is logged as a failure that nobody observed. */
    lw_unref(add_callback(&on_done, source, lane, (union lw_function){.on_done = fn}, arg, free_arg,
                          false));
}
