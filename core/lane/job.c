#include "lane/job.h"
#include "lane/internal.h"

enum { WANTED_LANES = 2 };

struct job {
    struct lw_origin origin, refusal;
    lw_lane *strand; /* where it began, or NULL */
    LW_ATOMIC(size_t) refs;
    LW_ATOMIC(size_t) waiting; /* submits; written under the latch */
    struct lw_dlist held_back; /* leaders */
    /* For the guard: lanes and strands that so many of those submits name, at the least. */
    lw_lane *wanted[WANTED_LANES];
    uint32_t wanted_by[WANTED_LANES];
    struct lw_latch latch;
};

_Static_assert(sizeof(struct job) <= LW_SMALL_BLOCK_SIZE, "a job fits its block");

struct lw_origin lw_refused;

static struct job *job_of(struct lw_origin *origin)
{
    if (!origin || !origin->is_on_heap)
        return NULL;
    return origin->lane ? LW_CONTAINER(origin, struct job, origin)
                        : LW_CONTAINER(origin, struct job, refusal);
}

lw_lane *lw_task_origin_strand(struct lw_task *task)
{
    struct lw_origin *origin = lw_task_origin(task);
    return job_of(origin) && origin->lane ? job_of(origin)->strand : NULL;
}

void lw_job_unref(struct lw_origin *job)
{
    struct job *whole = job_of(job);
    /* Acq_rel: pairs with every other unref, so the last sees all use of the job. Unmodelled: no
     * check has a last unref that the hand-over of a Later has not ordered too. */
    if (lw_fetch_sub(&whole->refs, 1, LW_ACQ_REL) != 1)
        return;
    LW_CHECK(!whole->held_back.first && !lw_load(&whole->waiting, LW_RELAXED));
    lw_lane *named = whole->strand ? whole->strand : whole->origin.lane;
    lw_block_free(whole, LW_SMALL_BLOCK);
    lw_lane_unref(named);
}

void lw_job_begin(struct lw_task *task)
{
    lw_store(&task->origin, &lw_lane_root(task->lane)->origin, LW_RELAXED);
}

static bool is_admitted(const struct lw_origin *origin)
{
    return origin && origin->lane;
}

void lw_job_inherit_slowly(struct lw_task *task, struct lw_origin *theirs, bool refusal_too)
{
    struct lw_origin *mine = lw_task_origin(task);
    /* Past its lane's limit, what follows an evicted job stays accepted work, and so bounded. */
    bool is_overruled = refusal_too && !theirs->lane &&
                        !(lw_task_has_lane(task) && lw_lane_is_full_of_refusals(task->lane));
    struct job *job = job_of(mine);
    bool is_news = job ? (theirs->lane ? !mine->lane : is_overruled && theirs == &job->refusal)
                       : (theirs->is_on_heap && theirs->lane) || !is_admitted(mine) || is_overruled;
    if (!is_news)
        return;
    if (job)
        theirs = theirs->lane ? &job->origin : &job->refusal;
    else if (!theirs->lane)
        theirs = &lw_refused;
    else if (theirs->is_on_heap)
        lw_fetch_add(&job_of(theirs)->refs, 1, LW_RELAXED);
    else if (lw_lane_domain(theirs->lane) != lw_task_domain(task))
        theirs = lw_task_has_lane(task) ? &lw_lane_root(task->lane)->origin : NULL;
    /* Release: passes on what lw_task_origin() acquired. Unmodelled: in every check, the thread
     * that reads it is ordered after the job's making by some other hand-over too. */
    lw_store(&task->origin, theirs, LW_RELEASE);
}

/* The items of a parallel loop may do this for one leader at once. Without memory the job goes on
 * as it was, only not slowed. */
static void move_to_heap(struct lw_task *leader, lw_lane *named)
{
    struct lw_origin *before = lw_task_origin(leader);
    struct job *job = job_of(before) ? NULL : lw_block_alloc(LW_SMALL_BLOCK);
    if (!job)
        return;
    *job = (struct job){.origin = {lw_lane_root(named), true},
                        .refusal = {NULL, true},
                        .strand = lw_lane_strand(named) ? named : NULL,
                        .refs = 1};
    lw_lane_ref(named);
    /* Release: pairs with lw_task_origin(). Unmodelled: as in lw_job_inherit_slowly(). */
    if (!lw_cas(&leader->origin, &before, &job->origin, LW_RELEASE, LW_RELAXED))
        lw_job_unref(&job->origin);
}

void lw_job_note_strand(struct lw_task *task)
{
    move_to_heap(task, task->lane);
}

void lw_job_refuse(struct lw_task *task)
{
    struct job *job = job_of(lw_task_origin(task));
    /* Release: as in lw_job_inherit_slowly(). Unmodelled: as there. */
    lw_store(&task->origin, job ? &job->refusal : &lw_refused, LW_RELEASE);
}

void lw_job_adopt(struct lw_task *leader, lw_lane *named)
{
    struct job *job = job_of(lw_task_origin(leader));
    if (job)
        lw_job_inherit_slowly(leader, &job->origin, false);
    else
        move_to_heap(leader, named);
}

void lw_job_join(struct lw_task *task, struct lw_task *leader)
{
    lw_lane *began = lw_task_origin_lane(leader);
    if (!began)
        return;
    lw_job_forget(task);
    /* A further round must know of the submits that its leader has yet to make. */
    if (task->kind->leads_job)
        move_to_heap(leader, began);
    lw_job_inherit(task, leader, false);
}

void lw_job_prepare_to_wait(struct lw_task *task)
{
    struct lw_task *leader = lw_job_leader();
    if (!(task->flags & LW_TASK_UNSEEN) || !leader)
        return;
    move_to_heap(leader, lw_task_origin_lane(leader));
    lw_job_inherit(task, leader, false);
}

static void count_waiting(struct job *job, size_t change)
{
    lw_store(&job->waiting, lw_load(&job->waiting, LW_RELAXED) + change, LW_RELAXED);
}

static void note_wanted(struct job *job, lw_lane *lane)
{
    int place = -1;
    for (int i = 0; i < WANTED_LANES; i++)
        if (job->wanted[i] == lane || (place < 0 && !job->wanted[i]))
            place = i;
    if (place < 0)
        return;
    job->wanted[place] = lane;
    job->wanted_by[place]++;
}

static void forget_wanted(struct job *job, const lw_lane *lane)
{
    for (int i = 0; i < WANTED_LANES; i++)
        if (job->wanted[i] == lane && !--job->wanted_by[i])
            job->wanted[i] = NULL;
}

void lw_job_submit_waits(struct lw_task *task)
{
    struct job *job = job_of(lw_task_origin(task));
    if (!job)
        return;
    lw_lock_latch(&job->latch, LW_RANK_LEAF);
    count_waiting(job, 1);
    note_wanted(job, task->lane);
    lw_unlock_latch(&job->latch, LW_RANK_LEAF);
}

void lw_job_submit_enters(struct lw_task *task, struct lw_worklist *list)
{
    struct job *job = job_of(lw_task_origin(task));
    if (!job)
        return;
    lw_lock_latch(&job->latch, LW_RANK_LEAF);
    LW_CHECK(lw_load(&job->waiting, LW_RELAXED) > 0);
    count_waiting(job, (size_t)-1);
    forget_wanted(job, task->lane);
    while (!lw_load(&job->waiting, LW_RELAXED) && job->held_back.first) {
        struct lw_task *leader = lw_task_of_node(job->held_back.first);
        lw_dlist_remove(&job->held_back, &leader->node);
        lw_task_resume(leader, list);
    }
    lw_unlock_latch(&job->latch, LW_RANK_LEAF);
}

bool lw_job_is_held_back(struct lw_task *leader)
{
    struct job *job = job_of(lw_task_origin(leader));
    return job && lw_load(&job->waiting, LW_RELAXED);
}

lw_lane *lw_job_find_hindrance(struct lw_task *task, bool (*is_stuck)(const lw_lane *))
{
    if (!task->kind->leads_job || lw_load(&task->mark, LW_RELAXED) || !lw_job_is_held_back(task))
        return NULL;
    struct job *job = job_of(lw_task_origin(task));
    lw_lane *found = NULL;
    lw_lock_latch(&job->latch, LW_RANK_LEAF);
    for (int i = 0; i < WANTED_LANES; i++)
        if (job->wanted[i] && is_stuck(job->wanted[i]))
            found = lw_lane_root(job->wanted[i]);
    lw_unlock_latch(&job->latch, LW_RANK_LEAF);
    return found;
}

enum lw_passage lw_job_pass(struct lw_task *leader)
{
    struct job *job = job_of(lw_task_origin(leader));
    enum lw_passage passage = LW_PASSED;
    lw_lock_latch(&job->latch, LW_RANK_LEAF);
    if (lw_load(&job->waiting, LW_RELAXED))
        passage = lw_task_list(leader, &job->held_back, LW_ON_JOB_LIST) ? LW_STOPPED : LW_TOO_LATE;
    lw_unlock_latch(&job->latch, LW_RANK_LEAF);
    return passage;
}

void lw_job_withdraw(struct lw_task *leader)
{
    struct job *job = job_of(lw_task_origin(leader));
    lw_lock_latch(&job->latch, LW_RANK_LEAF);
    (void)lw_dlist_remove_if_there(&job->held_back, &leader->node);
    lw_unlock_latch(&job->latch, LW_RANK_LEAF);
}
