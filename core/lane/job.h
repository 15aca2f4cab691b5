/* A job is what a lane admitted once, with all that it leads to. A task's origin names its job:
 *
 *     NULL               no lane has admitted its chain yet
 *     lw_refused         a lane refused or dropped it, so what follows presses on nothing
 *     a lane's own       admitted there, and nothing else need be known
 *     one on the heap    as that, for a job that began on a strand, has rounds, or has submits
 *                        that wait for room; it has a twin, for when the job is refused
 *
 * A task never leaves a job on the heap, so its origin can be copied without a lock. A lane's own
 * is given only to tasks of the same domain, which keep it alive. */
#ifndef LW_LANE_JOB_H
#define LW_LANE_JOB_H

#include "base/annotated_atomics.h"
#include "base/latch.h"
#include "lane/task.h"

struct lw_origin {
    lw_lane *lane; /* where the job began; NULL if it was refused */
    bool is_on_heap;
};

extern struct lw_origin lw_refused;

static inline struct lw_origin *lw_task_origin(struct lw_task *task)
{
    /* Acquire: pairs with the compare-and-set in job.c, which publishes a new job. */
    return lw_load(&task->origin, LW_ACQUIRE);
}

/* Where its job began, or NULL. */
static inline lw_lane *lw_task_origin_lane(struct lw_task *task)
{
    struct lw_origin *origin = lw_task_origin(task);
    return origin ? origin->lane : NULL;
}

static inline bool lw_task_is_refused(struct lw_task *task)
{
    struct lw_origin *origin = lw_task_origin(task);
    return origin && !origin->lane;
}

/* The strand on which its job began, or NULL. The task keeps it alive. */
lw_lane *lw_task_origin_strand(struct lw_task *task);

/* It uses no room anywhere, and presses on nothing. */
static inline bool lw_task_is_weightless(struct lw_task *task)
{
    return task->kind->is_guest || lw_task_is_refused(task);
}

/* The running task, if what this thread submits is part of its job. */
static inline struct lw_task *lw_job_leader(void)
{
    struct lw_task *running = lw_this_thread.role.task;
    return running && running->kind->leads_job ? running : NULL;
}

/* The caller holds task in all of these. */

/* Its job begins at the lane that it names. */
void lw_job_begin(struct lw_task *task);
/* Joins the job of the leader, which has made it. */
void lw_job_join(struct lw_task *task, struct lw_task *leader);

void lw_job_inherit_slowly(struct lw_task *task, struct lw_origin *theirs, bool refusal_too);

/* Takes over from source what it does not yet know of its job. A refusal overrides an admission
 * only if refusal_too. */
static inline void lw_job_inherit(struct lw_task *task, struct lw_task *source, bool refusal_too)
{
    struct lw_origin *theirs = lw_task_origin(source);
    if (theirs && theirs != lw_task_origin(task))
        lw_job_inherit_slowly(task, theirs, refusal_too);
}

void lw_job_unref(struct lw_origin *job);

/* As the task is freed. */
static inline void lw_job_leave(struct lw_task *task)
{
    struct lw_origin *origin = lw_task_origin(task);
    if (lw_unlikely(origin && origin->is_on_heap))
        lw_job_unref(origin);
}

/* For a task that no other thread can see. */
static inline void lw_job_forget(struct lw_task *task)
{
    lw_job_leave(task);
    lw_store(&task->origin, NULL, LW_RELAXED);
}

/* For the guard, of any task that it keeps alive. If that is a leader which cannot start until a
 * stuck lane or strand takes a submit of its job, returns the lane; otherwise NULL. */
lw_lane *lw_job_find_hindrance(struct lw_task *task, bool (*is_stuck)(const lw_lane *));

/* The rest is for the lane. */

/* For a task that has just begun a job on a strand, and that stages may follow. */
void lw_job_note_strand(struct lw_task *task);
/* The policy has refused or dropped the task that begins the job. */
void lw_job_refuse(struct lw_task *task);
/* The leader's chain, which no lane had admitted, has begun its job at a lane or strand. */
void lw_job_adopt(struct lw_task *leader, lw_lane *named);
/* Before a submit that slows its job is listed: the job must be on the heap to count it. */
void lw_job_prepare_to_wait(struct lw_task *task);
void lw_job_submit_waits(struct lw_task *task);
void lw_job_submit_enters(struct lw_task *task, struct lw_worklist *list);
/* Lists a leader that was about to run, if submits of its job are waiting for room. */
enum lw_passage lw_job_pass(struct lw_task *leader);
bool lw_job_is_held_back(struct lw_task *leader);
void lw_job_withdraw(struct lw_task *leader);

#endif
