/* What the files that run work share: run.c, call.c and items.c. No other includes this. */
#ifndef LW_LANE_RUN_H
#define LW_LANE_RUN_H

#include "lane/internal.h"

/* Timing and counting */

static inline void lw_timing_begin(lw_worker *worker, bool is_timed)
{
    if (lw_unlikely(is_timed))
        lw_store(&worker->started, lw_ticks(), LW_RELAXED);
}

/* Before the start or the context is taken down, so that nobody sees the task without them. */
static inline void lw_worker_show_return(lw_worker *worker)
{
    uintptr_t function = lw_load(&worker->meter.function, LW_RELAXED);
    lw_store(&worker->meter.function, function | LW_HAS_RETURNED, LW_RELAXED);
}

static inline uint64_t lw_timing_record_run(lw_worker *worker, uint64_t weight, uint64_t ended)
{
    uint64_t started = lw_load(&worker->started, LW_RELAXED);
    uint64_t ran = (int64_t)(ended - started) > 0 ? ended - started : 0;
    lw_count_alone(&worker->run_times[lw_histogram_bucket(ran)], weight);
    if (lw_unlikely((started ^ ended) >= LW_PROFILE_PERIOD))
        lw_worker_charge(worker, ran, weight);
    lw_store(&worker->started, 0, LW_RELAXED);
    return started;
}

/* The wait and the run of worker->entry. */
void lw_timing_record(lw_worker *worker, uint64_t ended);

static inline void lw_timing_end(lw_worker *worker)
{
    if (lw_unlikely(lw_entry_is_timed(&worker->entry)))
        lw_timing_record(worker, lw_ticks());
}

/* worker is NULL on a caller. */
static inline void lw_count_ending(lw_lane *lane, lw_worker *worker, bool late, int error)
{
    if (lw_likely(worker && !late)) {
        lw_count_alone(error ? &worker->failed : &worker->meter.completed, 1);
        return;
    }
    struct lw_tally *tally = lw_tally_of(lane, late);
    lw_count(error ? &tally->failed : &tally->completed);
}

/* call.c */

/* For a task that has moved to LW_RUNNING. worker is NULL unless it has taken the task, and
 * counted_on if the task has no lane. */
void lw_task_call(struct lw_task *task, lw_worker *worker, lw_lane *counted_on,
                  struct lw_worklist *list);
bool lw_task_passes_its_job_slowly(struct lw_task *task, struct lw_worklist *list);

/* False if the task has been listed until its job's submits have room, or dropped. */
static inline bool lw_task_passes_its_job(struct lw_task *task, struct lw_worklist *list)
{
    return lw_likely(!task->kind->leads_job || !lw_job_is_held_back(task)) ||
           lw_task_passes_its_job_slowly(task, list);
}

#endif
