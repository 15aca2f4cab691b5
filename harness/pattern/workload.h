/* What a plugin of the family "patterns" exports: pattern_open, and a function for each pattern
 * that its library can do. Each sets up, calls start, does the work, calls stop, and clears up.
 * A trial is a process, so no library is ever closed; one that fails may end that process. */
#ifndef HARNESS_PATTERN_WORKLOAD_H
#define HARNESS_PATTERN_WORKLOAD_H

#include <laneway/status.h>

LW_BEGIN_DECLS

enum { PIPELINE_STAGES = 3 };

/* Units of work are numbered from 1 to count. Every contender reaches them through these pointers,
 * so that none has them inlined. peers/rust/workload.rs has the same layout. */
struct workload {
    size_t count, keys, window;

    void (*start)(void);
    void (*stop)(void);  /* first waits for any unit that is not done */
    void (*weigh)(void); /* notes the memory taken since start, off the clock */

    void (*task)(size_t unit);
    void (*message)(size_t unit);

    size_t (*source)(void); /* 0 after the last */
    size_t (*stage)(size_t stage, size_t item);
    void (*sink)(size_t item);

    uint64_t (*due)(size_t unit); /* in nanoseconds of CLOCK_MONOTONIC */
    void (*fire)(size_t unit);
};

/* Starts the library. A caller that takes part in the work is one of the threads. */
LW_API void *pattern_open(unsigned threads);

typedef void pattern_fn(void *self, const struct workload *work);

/* One thread hands over task(unit) for each unit. */
LW_API pattern_fn pattern_tasks;

/* The task of unit n hands over those of 2n and 2n + 1, if there are such, and calls task(n). */
LW_API pattern_fn pattern_tree;

/* One thread hands over message(unit) for each unit. Those of one key, which is unit % keys, must
 * run one at a time and in order. */
LW_API pattern_fn pattern_strands;

/* Each item of source goes through the stages, counted from 0, and then to sink in the source's
 * order. At most window items are alive. */
LW_API pattern_fn pattern_pipeline;

/* Arms a timer for each unit, timer_delay_ms(unit) ahead, and weighs them with their handles. Then
 * cancels each, and calls task(unit) for those that were cancelled. */
LW_API pattern_fn pattern_timers;

/* Has fire(unit) called as soon as it can after due(unit). */
LW_API pattern_fn pattern_lateness;

LW_END_DECLS
#endif
