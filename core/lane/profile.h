/* What each worker is running, and where its time has gone. A worker writes these for anyone to
 * read, and never waits for a reader. */
#ifndef LW_LANE_PROFILE_H
#define LW_LANE_PROFILE_H

#include "context/context.h"
#include "lane/inspect.h"

struct lw_running {
    pid_t tid;
    uintptr_t function;
    uint64_t number; /* changes from one task to the next */
    uint64_t age_ns;
    bool is_age_exact; /* if not, it is the time since somebody first looked */
    bool has_context;
    uint64_t id;
    union lw_label label;
};

/* Each of these takes a lane proper, and no lock. */

/* Calls visit for each worker that is inside a task. */
void lw_lane_each_running(lw_lane *lane,
                          void (*visit)(unsigned index, const struct lw_running *, void *arg),
                          void *arg);

/* An estimate, from the runs that have ended. */
struct lw_time_spent {
    uintptr_t function; /* 0 for what did not fit a worker's table */
    union lw_label label;
    uint64_t ns, longest_ns;
};

/* The same function and label may come once for each worker. */
void lw_lane_each_time_spent(lw_lane *lane, void (*visit)(const struct lw_time_spent *, void *arg),
                             void *arg);
void lw_lane_forget_time_spent(lw_lane *lane);

#endif
