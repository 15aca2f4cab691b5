/* What a runtime has done. Any thread may read; a reader never holds up a post or a task. */
#ifndef LANEWAY_METRICS_H
#define LANEWAY_METRICS_H

#include <laneway/config.h>
#include <laneway/histogram.h>

LW_BEGIN_DECLS

/* Every task, stage and callback offered to a lane ends in exactly one counter:
 *
 *     offered = completed + failed + cancelled + rejected + dropped + pending
 *
 * Work that is pending at a reset counts as offered after it. */
typedef struct lw_lane_metrics {
    uint64_t offered;
    uint64_t completed;  /* ran, and returned no error */
    uint64_t failed;     /* ran, and returned an error */
    uint64_t cancelled;  /* never ran: lw_cancel, a timeout or shutdown */
    uint64_t rejected;   /* refused: full, closed, or stopped by a guard */
    uint64_t dropped;    /* given up by DROP_NEWEST or evicted by DROP_LOWEST */
    uint64_t pending;    /* queued, waiting or running */
    uint64_t caller_ran; /* the part of completed and failed that CALLER_RUNS ran inline */

    uint64_t depth;   /* queued now, posts in flight included */
    uint64_t waiting; /* accepted, and waiting without room now: on a list, or in a strand */
    uint64_t blocked; /* producers that BLOCK is holding now */
    unsigned busy;    /* workers inside a task now */

    /* From post to start, and from start to end. Every task is timed up to about 250,000 posts a
     * second; above that, a weighted sample. */
    lw_percentiles wait, run;

    /* The settings in force. The names are static. */
    unsigned threads;
    size_t capacity;
    lw_policy policy;
    const char *queue, *pool; /* pool is "" for the main lane */

    uint64_t shed; /* the part of cancelled that was not started because of its deadline */
    uint64_t longest_running_ns; /* the age of the oldest task that a worker is inside now */
    uint64_t reserved[14];
} lw_lane_metrics;

typedef struct lw_runtime_metrics {
    uint64_t ticks;             /* drains of the main lane, by lw_tick or lw_main_drain */
    uint64_t overruns;          /* those that spent their whole budget */
    uint64_t budget_ns;         /* the budget in force */
    uint64_t budget_spent_ns;   /* how long the latest one took */
    uint64_t tickables_skipped; /* ticks that a tickable missed because its off-tick was running */
    uint64_t alarms;            /* raised by the watchdog */
    uint64_t reloads;           /* that succeeded */
    uint64_t reserved[9];
} lw_runtime_metrics;

/* Both fill *out, which the caller owns. A strand gives its lane's. LW_INVALID for a NULL argument.
 */
LW_API lw_status lw_lane_read_metrics(lw_lane *lane, lw_lane_metrics *out);
LW_API lw_status lw_runtime_read_metrics(lw_runtime *runtime, lw_runtime_metrics *out);

/* Starts every counter and histogram of the runtime again from zero. */
LW_API lw_status lw_reset_metrics(lw_runtime *runtime);

LW_END_DECLS
#endif
