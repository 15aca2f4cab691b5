/* Calling a task's function: for a worker, on a caller under CALLER_RUNS, or wherever a task
 * without a lane is set off. What follows the call is a cleanup, so it is the same when a C++
 * exception or pthread_exit leaves users' code; the task has then failed, as cancelled. */
#include "lane/run.h"

/* In place of worker->task while shutdown is cancelling it. */
static struct lw_task borrowed_task;

struct call {
    struct lw_task *task;
    lw_worker *worker;   /* NULL unless it has taken the task */
    lw_lane *counted_on; /* NULL if the task has no lane, or counts its own items */
    struct lw_worklist *list;
    struct lw_role outer;
    lw_result result;
    bool has_returned; /* if not, the compiler may have left anything in result */
    bool is_shown;     /* in worker->task, unless a visit to its strand is */
};

void lw_worker_stop_showing(lw_worker *worker, struct lw_task *task)
{
    unsigned attempts = 0;
    /* Acquire: pairs with the store in lw_lane_cancel_running(). */
    for (struct lw_task *expected = task;
         !lw_cas(&worker->task, &expected, NULL, LW_ACQUIRE, LW_RELAXED) &&
         !lw_domain_is_forked(worker->lane->head.domain);
         expected = task)
        lw_back_off(&attempts);
}

static void take_down_context(lw_worker *worker)
{
    lw_worker_show_return(worker);
    lw_worker_show_context(worker, NULL);
}

static inline void end_call(struct call *call)
{
    struct lw_task *task = call->task;
    if (lw_unlikely(!call->has_returned))
        call->result = (lw_result){.error = LW_CANCELLED};
    if (call->worker && call->counted_on)
        lw_timing_end(call->worker);
    if (call->worker && lw_unlikely(call->worker->meter.context))
        take_down_context(call->worker);
    if (call->worker && call->is_shown)
        lw_worker_stop_showing(call->worker, task);
    /* Counted first, so that whoever the result wakes finds it in the metrics. */
    if (call->counted_on)
        lw_count_ending(call->counted_on, call->worker, lw_task_is_late(task), call->result.error);
    lw_this_thread.role = call->outer;
    task->kind->finish(task, call->result, call->list);
}

__attribute__((noinline)) static lw_result call_observed(struct lw_task *task, lw_worker *worker,
                                                         bool is_on_caller)
{
    uint64_t stamp = worker && lw_entry_is_timed(&worker->entry) ? worker->entry.word[2] : 0;
    if (task->kind->has_steps)
        task->time = stamp;
    /* Without a stamp it arrived before the observing began. */
    if (task->kind->has_steps || task->kind->is_guest || (worker && !stamp))
        return task->kind->call(task, worker);
    __attribute__((cleanup(lw_observe_end))) struct lw_run run;
    lw_observe_start(&run, task->lane, task->fn, task->level,
                     (task->flags & LW_TASK_BEGINS_JOB ? LW_EVENT_BEGINS_JOB : 0) |
                         (is_on_caller ? LW_EVENT_ON_CALLER : 0),
                     stamp);
    lw_result result = task->kind->call(task, worker);
    lw_observe_return(&run, lw_task_subject(task), result.error);
    return result;
}

void lw_task_call(struct lw_task *task, lw_worker *worker, lw_lane *counted_on,
                  struct lw_worklist *list)
{
    LW_CHECK(lw_holds_no_lock());
    struct lw_role *role = &lw_this_thread.role;
    __attribute__((cleanup(end_call))) struct call call = {
        .task = task,
        .worker = worker,
        .counted_on = task->kind->is_guest ? NULL : counted_on,
        .list = list,
        .outer = *role,
        .is_shown =
            worker && (task->kind->cancel || task->kind->subject ||
                       (task->lane != worker->lane && !lw_load(&worker->task, LW_RELAXED)))};
    lw_role_take_on(task);
    role->task = task;
    if (worker && role->lane)
        role->lane = task->lane;
    /* Release: pairs with the compare-and-set in lw_lane_cancel_running(). Unmodelled: in every
     * check, shutdown's look at the worker's activity has already ordered the same writes. */
    if (call.is_shown)
        lw_store(&worker->task, task, LW_RELEASE);
    if (worker && lw_unlikely(role->context))
        lw_worker_show_context(worker, role->context);
    if (worker && call.counted_on) {
        lw_timing_begin(worker, lw_entry_is_timed(&worker->entry));
        lw_worker_show_function(worker, task->fn);
    }
    if (counted_on)
        lw_this_thread.own_function = (uintptr_t)task->fn.run;
    lw_this_thread.fresh_ref = NULL;
    call.result = task->lane && lw_domain_is_observed(lw_lane_domain(task->lane))
                      ? call_observed(task, worker, counted_on && !worker)
                      : task->kind->call(task, worker);
    call.has_returned = true;
}

void lw_task_call_free(const struct lw_task *task, lw_free_fn fn, void *pointer)
{
    LW_CHECK(lw_holds_no_lock());
    if (!fn)
        return;
    LW_RESTORE_ROLE_AFTER_SCOPE;
    lw_role_take_on(task);
    fn(pointer);
}

bool lw_task_passes_its_job_slowly(struct lw_task *task, struct lw_worklist *list)
{
    if (lw_load(&task->mark, LW_RELAXED))
        return true;
    enum lw_passage passage = lw_job_pass(task);
    if (passage != LW_TOO_LATE)
        return passage == LW_PASSED;
    if (lw_task_has_lane(task)) {
        lw_count(&lw_tally_of(lw_lane_root(task->lane), lw_task_is_late(task))->cancelled);
        lw_observe_cancel(task);
    }
    task->kind->drop(task, LW_CANCELLED, list);
    return false;
}

static void stop_showing_context(lw_worker *const *worker)
{
    take_down_context(*worker);
}

__attribute__((noinline)) static void call_showing_context(struct lw_task *task, lw_worker *worker)
{
    __attribute__((cleanup(stop_showing_context), unused)) lw_worker *const showing = worker;
    lw_worker_show_context(worker, lw_task_context(task));
    lw_worker_show_function(worker, task->fn);
    lw_task_call(task, NULL, NULL, &worker->left);
}

/* If a worker's task has set it off, the worker is now running this one. */
static inline void call_without_lane(struct lw_task *task, struct lw_worklist *list)
{
    lw_worker *worker = lw_this_thread.role.worker;
    bool is_workers = worker && list == &worker->left;
    if (is_workers && lw_task_has_context(task)) {
        call_showing_context(task, worker);
        return;
    }
    if (is_workers)
        lw_worker_show_function(worker, task->fn);
    lw_task_call(task, NULL, NULL, list);
}

static void call_here(struct lw_step *step, struct lw_worklist *list)
{
    struct lw_task *task = lw_task_of_step(step);
    if (!lw_task_move(task, LW_RUNNING))
        task->kind->drop(task, LW_CANCELLED, list);
    else if (lw_task_passes_its_job(task, list))
        call_without_lane(task, list);
}

void lw_task_run_here(struct lw_task *task, struct lw_worklist *list)
{
    lw_worklist_add_call(list, &task->step, call_here);
}

/* On a caller */

struct caller_run {
    struct lw_offer *offer;
    struct lw_role outer;
    uintptr_t outer_function;
};

static void end_run_on_caller(struct caller_run *run)
{
    lw_lane *lane = run->offer->lane;
    const lw_entry *entry = &run->offer->entry;
    if (!lw_entry_task(entry)) {
        lw_count_ending(lane, NULL, false, LW_OK);
        lw_entry_free_arg(lane, entry);
    }
    lw_count(&lane->counts.caller_ran);
    lw_this_thread.role = run->outer;
    lw_this_thread.own_function = run->outer_function;
    lw_worklist_run(run->offer->list);
    /* Seq_cst: pairs with lw_lane_is_idle(); it sees this, or we see LW_TAKE_IDLE_WANTED. */
    lw_fetch_sub(&lane->counts.on_callers, 1, LW_SEQ_CST);
    lw_lane_check_idle(lane, run->offer->list);
    lw_worklist_run(run->offer->list);
}

void lw_run_on_caller(struct lw_offer *offer)
{
    lw_lane *lane = offer->lane;
    struct lw_task *task = lw_entry_task(&offer->entry);
    lw_fetch_add(&lane->counts.on_callers, 1, LW_RELAXED);
    __attribute__((cleanup(end_run_on_caller), unused)) struct caller_run run = {
        offer, lw_this_thread.role, lw_this_thread.own_function};
    if (task) {
        lw_count_offered(lane, task);
        (void)lw_task_move(task, LW_RUNNING); /* nobody has seen it, to cancel it */
        lw_task_call(task, NULL, lane, offer->list);
        return;
    }
    lw_count(&lane->counts.first.offered);
    lw_this_thread.role.task = NULL;
    lw_this_thread.role.works_for = lane->head.domain;
    lw_this_thread.own_function = offer->entry.word[0];
    union lw_function fn = {.run = lw_entry_function(&offer->entry)};
    if (!lw_domain_is_observed(lane->head.domain)) {
        fn.run(lw_entry_arg(&offer->entry));
        return;
    }
    __attribute__((cleanup(lw_observe_end))) struct lw_run observed;
    lw_observe_start(&observed, lane, fn, offer->level, LW_EVENT_BEGINS_JOB | LW_EVENT_ON_CALLER,
                     0);
    fn.run(lw_entry_arg(&offer->entry));
    observed.event.error = LW_OK;
}

/* For shutdown */

void lw_lane_cancel_running(lw_lane *lane, struct lw_worklist *list)
{
    LW_EACH_WORKER (worker, lane) {
        struct lw_task *task = lw_load(&worker->task, LW_RELAXED);
        /* Acquire: pairs with the store in lw_task_call(). Unmodelled: as there. */
        if (!task || !lw_cas(&worker->task, &task, &borrowed_task, LW_ACQUIRE, LW_RELAXED))
            continue;
        struct lw_task *subject = lw_task_subject(task);
        if (subject->kind->cancel && subject->kind->cancel(subject, list))
            lw_count_cut_off(lane->head.domain, task);
        for (lw_lane *strand = task->lane; strand != lane; strand = lw_lane_parent(strand))
            lw_lane_strand(strand)->discard(strand, list);
        /* Only the running task's slots keep the strands that those steps name. */
        LW_CHECK(list->keeps_calls);
        lw_worklist_run(list);
        /* Release: pairs with lw_worker_stop_showing(), after which the task may be freed. */
        lw_store(&worker->task, task, LW_RELEASE);
    }
}
