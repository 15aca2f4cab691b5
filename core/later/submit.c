/* Laters that begin as a task on a lane. */
#include "later/later.h"

#include <laneway/foreign.h>

lw_result lw_later_call_task(struct lw_task *task, lw_worker *worker)
{
    (void)worker;
    return task->fn.task(lw_later_of(task)->arg);
}

static const struct lw_later_kind submit_kind = {
    .task = {LW_LATER_TASK, .call = lw_later_call_task, .finish = lw_later_finish_task},
    .size = LW_SMALL_BLOCK};

static const char *fault_of_work(lw_lane *lane, lw_priority priority, union lw_function fn)
{
    if (!lane)
        return LW_NULL_LANE;
    return !fn.run ? LW_NULL_FUNCTION : !lw_priority_is_valid(priority) ? LW_BAD_PRIORITY : NULL;
}

lw_later *lw_later_refuse_work(lw_lane *lane, lw_priority priority, union lw_function fn, void *arg,
                               lw_free_fn free_arg)
{
    const char *fault = fault_of_work(lane, priority, fn);
    return lw_later_refuse(fault ? LW_INVALID : LW_NO_MEMORY, fault, arg, free_arg);
}

lw_later *lw_later_new_work(const struct lw_later_kind *kind, lw_lane *lane, lw_priority priority,
                            union lw_function fn, void *arg, lw_free_fn free_arg)
{
    if (fault_of_work(lane, priority, fn))
        return NULL;
    lw_later *later = lw_later_new(kind, lane, lw_level_of(priority), LW_OWNED);
    if (!later)
        return NULL;
    later->task.flags |= LW_TASK_UNSEEN;
    later->task.fn = fn;
    later->arg = arg;
    later->free_arg = free_arg;
    lw_job_begin(&later->task);
    return later;
}

static inline lw_later *submit_as(const struct lw_later_kind *kind, lw_lane *lane,
                                  lw_priority priority, lw_task_fn run, void *arg,
                                  lw_free_fn free_arg)
{
    union lw_function fn = {.task = run};
    lw_later *later = lw_later_new_work(kind, lane, priority, fn, arg, free_arg);
    if (!later)
        return lw_later_refuse_work(lane, priority, fn, arg, free_arg);
    LW_UNDELIVERED undelivered = later;
    struct lw_worklist list = {0};
    lw_status status = lw_task_submit(&later->task, true, &list);
    if (lw_unlikely(status != LW_OK))
        lw_later_finish(later, (lw_result){.error = status}, &list);
    lw_worklist_run(&list);
    return lw_later_deliver(&undelivered);
}

lw_later *lw_submit(lw_lane *lane, lw_priority priority, lw_task_fn run, void *arg,
                    lw_free_fn free_arg)
{
    return submit_as(&submit_kind, lane, priority, run, arg, free_arg);
}

static const struct lw_later_kind move_kind = {
    .task = {LW_LATER_TASK, .call = lw_later_call_task, .finish = lw_later_finish_task},
    .size = LW_SMALL_BLOCK,
    .passes_turn = true};

static lw_result begin_move(void *caller)
{
    return lw_ok(caller == &lw_this_thread ? caller : NULL, NULL);
}

lw_later *lw_coroutine_move(lw_lane *lane, lw_priority priority)
{
    return submit_as(&move_kind, lane, priority, begin_move, &lw_this_thread, NULL);
}

lw_status lw_try_submit(lw_lane *lane, lw_priority priority, lw_task_fn run, void *arg,
                        lw_free_fn free_arg, lw_later **out)
{
    union lw_function fn = {.task = run};
    if (!out || fault_of_work(lane, priority, fn))
        return LW_INVALID;
    lw_later *later = lw_later_new_work(&submit_kind, lane, priority, fn, arg, free_arg);
    if (!later)
        return LW_NO_MEMORY;
    struct lw_worklist list = {0};
    lw_status status = lw_task_offer(&later->task, false, &list);
    if (status == LW_OK)
        *out = later;
    else
        lw_later_unmake(later);
    lw_worklist_run(&list);
    return status;
}

static struct lw_task *running_subject(void)
{
    return lw_this_thread.role.task ? lw_task_subject(lw_this_thread.role.task) : NULL;
}

bool lw_cancelled(void)
{
    struct lw_task *task = running_subject();
    if (task && task->kind->is_repeat && lw_domain_phase(lw_task_domain(task)) != LW_PHASE_RUNNING)
        return true;
    return task && task->kind->is_cancelled && task->kind->is_cancelled(task);
}

uint64_t lw_time_left(void)
{
    struct lw_task *task = running_subject();
    return lw_time_until(task ? lw_load(&task->deadline, LW_RELAXED) : LW_FOREVER);
}
