/* A look at a lane from outside, which disturbs no worker. Each call takes a lane proper. */
#ifndef LW_LANE_INSPECT_H
#define LW_LANE_INSPECT_H

#include "config/config.h"

#include <laneway/metrics.h>

#include <sys/types.h>

struct lw_lane_pulse {
    uint64_t queued;  /* whatever is listed included */
    unsigned busy;    /* workers inside a task */
    uint64_t settled; /* tasks that have run to their end, since lw_open */
};

struct lw_worker_view {
    pid_t tid; /* 0 if no thread has this index now; for the main lane, the main thread */
    bool running;
    bool waiting;           /* asleep in lw_await, or in a post that BLOCK is holding */
    uint64_t task_number;   /* changes from one task to the next */
    void (*function)(void); /* the running task's */
    uint64_t running_ns;    /* 0 if this task was not among those timed */
};

/* Takes no lock. */
struct lw_lane_pulse lw_lane_pulse(lw_lane *lane);

/* Members of groups and parked items of pipelines, which wait where the pulse does not look. Exact
 * only while the lane stands still. Takes no lock. */
uint64_t lw_lane_unstarted_items(lw_lane *lane);

/* False past the last index. The main lane has one worker. Takes no lock. */
bool lw_lane_view_worker(lw_lane *lane, unsigned index, struct lw_worker_view *view);

/* Fills in all but the percentiles, with counters that run from lw_open. */
void lw_lane_read_totals(lw_lane *lane, lw_lane_metrics *out);

/* Those in force, but for the threads' own and their pinning, which it leaves zero. */
void lw_lane_read_settings(lw_lane *lane, struct lw_lane_settings *out);

/* In lw_ticks, from lw_open. */
void lw_lane_read_times(lw_lane *lane, bool of_waits, lw_histogram *out);
/* Ends any sampling, until the lane is next very busy. */
void lw_lane_time_every_task_again(lw_lane *lane);

#endif
