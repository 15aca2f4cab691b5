/* A task: anything but a plain post that a lane can run. A Later embeds one, as do a group's
 * members and runners and a pipeline's slots. The lane knows it only through its kind.
 *
 * At any moment a task has one keeper: a thread that holds it, a FIFO, a list or the timers. Only
 * the keeper moves it on. A cancel makes the next move fail; a task that was queued, listed or
 * armed then belongs to the canceller, who withdraws it. */
#ifndef LW_LANE_TASK_H
#define LW_LANE_TASK_H

#include "lane/domain.h"

#include <laneway/later.h>

enum lw_place { LW_HELD, LW_RUNNING, LW_QUEUED, LW_LISTED, LW_ARMED };

enum { LW_DEEPEST_STRAND = 64 };

/* Which list has a listed task. */
enum lw_list_name {
    LW_ON_WAITING_LIST,
    LW_ON_DISPLACED_LIST,
    LW_ON_GUEST_LIST,
    LW_ON_REFUSAL_LIST,
    LW_ON_JOB_LIST,
    /* Watchers. */
    LW_IN_LINE,
    LW_ON_IDLE_LIST,
    LW_ON_STRAND_IDLE_LIST,
    /* These two, plus how many parents up from the task's own lane that strand is. */
    LW_ON_STRAND_LINE,
    LW_ON_STRAND_LIST = LW_ON_STRAND_LINE + LW_DEEPEST_STRAND
};

enum {
    /* Generation 0 was there before shutdown began, and 1 is what that submitted since. Both are
     * first work, which the drain finishes. All else is late. */
    LW_TASK_GENERATION = 3,
    LW_LATE = 2,

    LW_TASK_BEGINS_JOB = 1 << 2, /* it met the lane's policy, and may be evicted or shed early */
    LW_TASK_SLOWS_JOB = 1 << 3,  /* while it waits for room, its job starts no further round */
    LW_TASK_COUNTED = 1 << 4,    /* as offered to its lane */
    LW_TASK_UNSEEN = 1 << 5,     /* by any other thread, so its first move cannot fail */
    LW_TASK_KINDS_FLAG = 1 << 6  /* this bit and the next are the kind's */
};

/* Set before any other thread sees the task. */
enum lw_whose_context { LW_NO_CONTEXT, LW_OWN_CONTEXT, LW_SUBJECTS_CONTEXT };

union lw_function {
    lw_run_fn run;
    lw_task_fn task;
    lw_map_fn map;
    lw_flat_map_fn flat_map;
    lw_recover_fn recover;
    lw_value_fn on_value;
    lw_done_fn on_done;
};

struct lw_task {
    union {
        struct lw_node node; /* while listed or armed */
        struct lw_step step; /* for whoever holds it */
    };
    const struct lw_task_kind *kind;
    lw_lane *lane;                        /* any of the three sorts; NULL outside any runtime */
    LW_ATOMIC(struct lw_origin *) origin; /* see job.h */
    LW_ATOMIC(uint64_t) deadline;         /* LW_FOREVER if it has none */
    union {
        struct {
            union lw_function fn;
            uint64_t time; /* while armed, when it is due; while queued or listed, its stamp */
        };
        /* Once it has run for the last time, its kind may keep the outcome here. */
        struct {
            void *value;
            union {
                lw_free_fn free_value;
                lw_later *value_owner;
            };
        };
    };
    int32_t error;
    uint8_t level : 6, whose_context : 2;
    uint8_t flags;
    uint8_t list;            /* an lw_list_name; written before the move */
    LW_ATOMIC(uint8_t) mark; /* the timers'; of a leader, 1 once its job cannot hold it back */
};

/* What a worker is to do with a task that it has taken. */
enum lw_readiness {
    LW_READY,
    LW_UNWANTED, /* drop it, as cancelled */
    LW_NOT_YET   /* send it to the back, as accepted work */
};

/* Only call, finish and drop are required; a watcher needs only drop. */
struct lw_task_kind {
    /* False if it has been cancelled. NULL if nothing can cancel it before it runs. */
    bool (*move)(struct lw_task *, enum lw_place to);
    /* For a task that was cancelled in a FIFO. refund marks its room as given back, and is false if
     * it has been popped. forget is for whoever pops it, and says whether it was marked. */
    bool (*refund)(struct lw_task *);
    bool (*forget)(struct lw_task *, struct lw_worklist *);

    enum lw_readiness (*readiness)(struct lw_task *);
    /* Should it go ahead of those that wait in a strand? */
    bool (*goes_first)(struct lw_task *);
    /* Should it go ahead of its equals in the lane, as it enters? It then takes no room. */
    bool (*keeps_turn)(struct lw_task *);

    /* Runs users' code. worker is NULL unless a lane's own thread is running it. */
    lw_result (*call)(struct lw_task *, lw_worker *worker);
    /* Each of these two takes a task that the caller holds. drop is for one that has not run, and
     * calls users' code only as the list allows. Hold no lock. */
    void (*finish)(struct lw_task *, lw_result, struct lw_worklist *);
    void (*drop)(struct lw_task *, int error, struct lw_worklist *);

    /* For a running task: the task whose cancellation and deadline it goes by, if not its own. */
    struct lw_task *(*subject)(struct lw_task *);
    /* Of a subject, on any thread. cancel is true if it cut work short. */
    bool (*cancel)(struct lw_task *, struct lw_worklist *);
    bool (*is_cancelled)(struct lw_task *);
    bool (*take_input)(struct lw_task *, lw_result *out);

    bool is_callback; /* it runs even when shutdown discards the rest */
    bool is_repeat;   /* shutdown ends it, and that is no loss */
    bool is_guest;    /* it takes no room, and counts for itself the items that it runs */
    bool has_steps;   /* one call may run several functions, and it observes each for itself */
    bool is_post;     /* a plain post in a box */
    bool leads_job;   /* what it submits is accepted work, and it waits for that to get room */
};

static inline bool lw_priority_is_valid(lw_priority priority)
{
    return priority >= LW_IDLE && priority <= LW_CRITICAL;
}

/* Level 0 is LW_IDLE. */
static inline int lw_level_of(lw_priority priority)
{
    return priority - LW_IDLE;
}

/* Of work that this thread makes now. */
static inline uint8_t lw_generation_now(struct lw_domain *domain)
{
    if (lw_likely(!domain || lw_domain_phase(domain) == LW_PHASE_RUNNING))
        return 0;
    return lw_thread_works_for(domain) && lw_this_thread.role.generation == 0 ? 1 : LW_LATE;
}

/* A task that the caller holds, and that no job has claimed. */
static inline void lw_task_init(struct lw_task *task, const struct lw_task_kind *kind,
                                lw_lane *lane, int level)
{
    task->kind = kind;
    task->lane = lane;
    lw_store(&task->origin, NULL, LW_RELAXED);
    lw_store(&task->deadline, LW_FOREVER, LW_RELAXED);
    task->level = (unsigned)level & 7;
    task->whose_context = LW_NO_CONTEXT;
    task->flags = lw_generation_now(lane ? lw_lane_domain(lane) : NULL);
}

static inline struct lw_task *lw_task_of_node(struct lw_node *node)
{
    return LW_CONTAINER(node, struct lw_task, node);
}

static inline struct lw_task *lw_task_of_step(struct lw_step *step)
{
    return LW_CONTAINER(step, struct lw_task, step);
}

/* NULL outside any runtime. */
static inline struct lw_domain *lw_task_domain(const struct lw_task *task)
{
    return task->lane ? lw_lane_domain(task->lane) : NULL;
}

/* False if it runs wherever it is set off. */
static inline bool lw_task_has_lane(const struct lw_task *task)
{
    return task->lane && lw_lane_root(task->lane);
}

static inline bool lw_task_is_late(const struct lw_task *task)
{
    return task->flags & LW_LATE;
}

static inline void lw_task_set_generation(struct lw_task *task, unsigned generation)
{
    task->flags = (uint8_t)((task->flags & ~LW_TASK_GENERATION) | generation);
}

/* For a task that has run, and is to enter a lane again. */
static inline void lw_task_renew(struct lw_task *task)
{
    task->flags &= (uint8_t) ~(LW_TASK_COUNTED | LW_TASK_BEGINS_JOB | LW_TASK_SLOWS_JOB);
}

static inline bool lw_task_move(struct lw_task *task, enum lw_place to)
{
    return !task->kind->move || task->kind->move(task, to);
}

static inline struct lw_task *lw_task_subject(struct lw_task *task)
{
    return task->kind->subject ? task->kind->subject(task) : task;
}

/* task_context.c. A task with a context of its own starts its block, is at most LW_LARGEST_TASK,
 * and is made in three steps: lw_task_alloc or lw_task_calloc, lw_task_init, lw_task_keep_context.
 */

enum { LW_LARGEST_TASK = LW_LARGE_BLOCK_SIZE - sizeof(lw_context *) };

void *lw_task_alloc_with_context(enum lw_block_class size);
void *lw_task_calloc(size_t size, const lw_context *context);
void lw_task_take_context(struct lw_task *task, lw_context *context);
lw_context *lw_task_find_context(const struct lw_task *task);
void lw_task_free_with_context(struct lw_task *task, enum lw_block_class size);
/* As lw_task_free, after lw_task_calloc. */
void lw_task_free_large(struct lw_task *task);

/* context may be NULL, here and below. */
static inline void *lw_task_alloc(enum lw_block_class size, const lw_context *context)
{
    return lw_unlikely(context) ? lw_task_alloc_with_context(size) : lw_block_alloc(size);
}

static inline void lw_task_keep_context(struct lw_task *task, lw_context *context)
{
    if (lw_unlikely(context))
        lw_task_take_context(task, context);
}

static inline bool lw_task_has_context(const struct lw_task *task)
{
    return lw_unlikely(task->whose_context != LW_NO_CONTEXT);
}

/* After lw_task_init, for a task that its subject outlives. */
static inline void lw_task_borrow_context(struct lw_task *task, const struct lw_task *subject)
{
    if (lw_task_has_context(subject))
        task->whose_context = LW_SUBJECTS_CONTEXT;
}

static inline lw_context *lw_task_context(const struct lw_task *task)
{
    return lw_task_has_context(task) ? lw_task_find_context(task) : NULL;
}

/* For work that is made now, and follows from that task. */
static inline lw_context *lw_context_or_that_of(const struct lw_task *task)
{
    lw_context *current = lw_this_thread.role.context;
    return lw_unlikely(current) ? current : lw_task_context(task);
}

/* After lw_task_alloc. It may run users' code, if the task has a context. */
static inline void lw_task_free(struct lw_task *task, enum lw_block_class size)
{
    if (lw_task_has_context(task))
        lw_task_free_with_context(task, size);
    else
        lw_block_free(task, size);
}

/* Makes this thread act for the task, but not as its function. */
static inline void lw_role_take_on(const struct lw_task *task)
{
    struct lw_role *role = &lw_this_thread.role;
    role->task = NULL;
    role->context = lw_task_context(task);
    role->generation = task->flags & LW_TASK_GENERATION;
    if (task->lane)
        role->works_for = lw_task_domain(task);
}

/* Keeps the memory of any sort of lane, for a task that names it. */
static inline void lw_lane_ref(lw_lane *lane)
{
    if (lw_unlikely(lw_lane_strand(lane)))
        lw_lane_strand(lane)->ref(lane);
    else
        lw_domain_ref(lw_lane_domain(lane));
}

static inline void lw_lane_unref(lw_lane *lane)
{
    if (lw_unlikely(lw_lane_strand(lane)))
        lw_lane_strand(lane)->unref(lane);
    else
        lw_domain_unref(lw_lane_domain(lane));
}

/* Each of the calls below may leave steps on the list. Hold no lock. */

/* offer.c: new work, which the caller holds and no other thread has seen. It meets the lane's
 * policy if may_apply_policy, and otherwise a full lane is LW_REJECTED. The lane has it only on
 * LW_OK. */
lw_status lw_task_offer(struct lw_task *task, bool may_apply_policy, struct lw_worklist *list);
/* The same, but a full or closed lane does not count it as refused. */
lw_status lw_task_offer_if_room(struct lw_task *task, struct lw_worklist *list);
/* As lw_task_offer, unless the running task leads to this one, which is then accepted work. */
lw_status lw_task_submit(struct lw_task *task, bool may_be_repost, struct lw_worklist *list);

/* shed.c: the task's deadline has passed, after work was spent on it or on its job. */
void lw_task_note_waste(struct lw_task *task, bool has_started);

/* accept.c: accepted work, which the caller holds. It is queued or listed, and never blocks. Only a
 * closed lane or a cancel drops it. */
void lw_task_enter(struct lw_task *task, struct lw_worklist *list);
/* For the canceller of a task that was queued or listed. */
void lw_task_withdraw(struct lw_task *task, enum lw_place from, struct lw_worklist *list);
/* Why a callback of a refused job may not be added, which is counted and logged; or LW_OK. */
lw_status lw_lane_take_refusal(lw_lane *lane);

/* close.c and line.c: the watcher is dropped with LW_OK when its moment comes, or with the reason
 * why it never will. */
void lw_task_watch_idle(struct lw_task *watcher, struct lw_worklist *list);
void lw_task_watch_room(struct lw_task *watcher, struct lw_worklist *list);

/* call.c: leaves a call on the list, which runs a task that the caller holds, outside any lane. */
void lw_task_run_here(struct lw_task *task, struct lw_worklist *list);
/* Calls fn(pointer) on the task's behalf, but not as part of its function. */
void lw_task_call_free(const struct lw_task *task, lw_free_fn fn, void *pointer);

#endif
