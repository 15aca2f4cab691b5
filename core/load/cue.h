/* A cue tells one task of a script what to do. One is taken for each post, and whoever ends
 * the task returns it, so there are only as many as were ever outstanding at once. */
#ifndef LW_LOAD_CUE_H
#define LW_LOAD_CUE_H

#include "base/annotated_atomics.h"
#include "base/latch.h"

#include <laneway/atomics.h>
#include <laneway/status.h>

struct lw_cue {
    alignas(64) uint64_t stamp; /* in ticks: its wait counts from here */
    uint64_t cpu_ns, run_ns, tag;
    uint64_t started;        /* in ticks; at first 0 */
    uint64_t started_cpu_ns; /* its thread's CPU time then, if it is long enough to meter */
    uint64_t number;
    struct lw_cue *next; /* while it is spare */
};

/* Each block is twice the last, so these hold more cues than memory can. */
enum { LW_CUE_BLOCKS = 32 };

/* One producer's. Zeroed memory has none. */
struct lw_cues {
    /* Written under the latch. A task learns of its block through its post. */
    alignas(LW_CACHE_LINE) struct lw_cue *blocks[LW_CUE_BLOCKS];
    alignas(LW_CACHE_LINE) struct lw_latch latch;
    struct lw_cue *spare;
    uint64_t made;
    /* Written by those who end tasks. The latch's holder takes all at once, so there is no ABA. */
    alignas(LW_CACHE_LINE) LW_ATOMIC(struct lw_cue *) returned;
};

/* Any thread, here and below. NULL without memory. */
struct lw_cue *lw_cue_take(struct lw_cues *cues);

struct lw_cue *lw_cue_at(const struct lw_cues *cues, uint64_t number);
void lw_cue_return(struct lw_cues *cues, struct lw_cue *cue);

/* No task may be left. */
void lw_cues_free(struct lw_cues *cues);

#endif
