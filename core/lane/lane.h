/* What the runtime and strands ask of a lane. Tasks come in through task.h. */
#ifndef LW_LANE_LANE_H
#define LW_LANE_LANE_H

#include "lane/job.h"

/* Who may still enter. */
enum lw_lane_phase {
    LW_LANE_OPEN,
    LW_LANE_DRAINING,   /* accepted work, and what it posts */
    LW_LANE_REMOVED,    /* accepted work, until the lane is idle */
    LW_LANE_DISCARDING, /* callbacks */
    LW_LANE_SEALED      /* nothing */
};

/* The main lane comes first, and lanes that a reload removed are included. */
lw_lane *lw_lane_after(struct lw_domain *domain, lw_lane *previous);

#define LW_EACH_LANE(lane, domain)                                                                 \
    for (lw_lane * (lane) = lw_lane_after(domain, NULL); (lane);                                   \
         (lane) = lw_lane_after(domain, lane))

static inline bool lw_lane_is_main(const lw_lane *lane)
{
    return lw_lane_root(lane) == lw_lane_domain(lane)->main_lane;
}

/* For a callback whose lane has closed: false if it belongs on the main thread, and this is
 * another. */
static inline bool lw_callback_may_run_here(const struct lw_task *task)
{
    return !lw_lane_is_main(task->lane) || lw_domain_is_on_main_thread(lw_task_domain(task));
}

/* These take a lane proper, and no strand. Hold no lock. */

/* False once a reload has left it out. */
bool lw_lane_is_configured(lw_lane *lane);
bool lw_lane_has_work(lw_lane *lane);
int64_t lw_lane_depth(lw_lane *lane);
/* Is at most one queued, and none waiting or set aside? */
bool lw_lane_has_only_one_task(lw_lane *lane);
/* Its capacity, less its depth and the pressure on it. */
int64_t lw_lane_free_room(lw_lane *lane);

bool lw_lane_evicts(lw_lane *lane);

/* A lane that is already further closed stays so. */
void lw_lane_close(lw_lane *lane, enum lw_lane_phase phase, struct lw_worklist *list);
/* Gives out whatever room there is, and sees whether the lane is idle. */
void lw_lane_review(lw_lane *lane, struct lw_worklist *list);
/* Cuts off what is queued or listed, callbacks too if nobody will ever run them. */
void lw_lane_discard(lw_lane *lane, bool callbacks_too, struct lw_worklist *list);
void lw_lane_cancel_running(lw_lane *lane, struct lw_worklist *list);
void lw_lane_stop_workers(lw_lane *lane);
void lw_lane_join_workers(lw_lane *lane);

/* How a drain is going. */
struct lw_lane_progress {
    uint64_t refusals; /* callbacks of refused work that are waiting */
    bool is_quiet;     /* nothing is queued, listed or running, or about to be */
    bool is_busy;      /* something is running */
    bool has_listed_work;
    bool is_given_up;    /* it is closed for discarding */
    bool has_first_work; /* see task.h */
    uint64_t stalled_ns; /* for how long it has had some, and none has ended */
    uint64_t ended;      /* rises whenever any work ends */
    uint64_t arrivals;   /* changes whenever work enters */
};

/* For shutdown alone. elapsed_ns is the time since it last asked. */
struct lw_lane_progress lw_lane_progress(lw_lane *lane, uint64_t elapsed_ns);

/* For the guard: would a lane or strand be full if these lanes never took another task? */
bool lw_lane_stays_full(lw_lane *lane, bool passes_pressure, bool (*is_stuck)(const lw_lane *));

/* Of a blocked producer or a watcher for room. Hold the lane's lock for the last. */
bool lw_waiter_is_producer(struct lw_task *waiter);
bool lw_waiter_passes_pressure(struct lw_task *waiter);
bool lw_lane_welcomes_waiter(const lw_lane *lane, struct lw_task *waiter);

/* For strands and jobs, under the lock of the list in question. */

/* Takes room for a new post, unless that takes more than a look. Release it once the post is
 * listed.
 */
bool lw_lane_admit_to_strand(struct lw_task *box);
/* Moves a task that the caller holds onto the list, where it counts as waiting and presses on the
 * lane where its job began. False if it has been cancelled. */
bool lw_task_list(struct lw_task *task, struct lw_dlist *onto, unsigned list_name);
/* These three are for a task just taken off a list. Each is false if it has been cancelled, and is
 * so the canceller's. Otherwise the work list sends it on its way, or cuts it off for shutdown, or
 * tells a watcher. */
bool lw_task_resume(struct lw_task *task, struct lw_worklist *list);
bool lw_task_cut_off(struct lw_task *task, struct lw_worklist *list);
bool lw_watcher_answer(struct lw_task *watcher, lw_status status, struct lw_worklist *list);

#endif
