/* What a load's tasks do. */
#ifndef LW_LOAD_WORK_H
#define LW_LOAD_WORK_H

#include "load/cue.h"

#include <laneway/atomics.h>
#include <laneway/load.h>

/* Only read, once it is open. */
struct lw_workload {
    lw_work kind;
    uint64_t size;
    double ticks;    /* size, as a time */
    uint64_t *words; /* for LW_WORK_MEMORY */
};

/* False without memory. */
bool lw_workload_open(struct lw_workload *work, lw_work kind, uint64_t size);
void lw_workload_close(struct lw_workload *work);
void lw_workload_do(const struct lw_workload *work, uint64_t *random);

/* What a thread has learnt of its own sleeps; at first zeros. */
struct lw_sleeper {
    double oversleep_ns; /* how late they end, on average */
    double cpu_ns;       /* and what each costs */
    unsigned sleeps;
};

/* Sleeps for ns on average. With a word, the sleep ends early unless that holds expected. */
void lw_sleep_about(uint64_t ns, struct lw_sleeper *sleeper, LW_ATOMIC(uint32_t) *word,
                    uint32_t expected);

/* Does a step's work (laneway/load.h), up to until_ns from its start or else to its end. */
void lw_work_on_cue(struct lw_cue *cue, uint64_t until_ns, double ticks_per_ns,
                    struct lw_sleeper *sleeper);

/* SplitMix64, by Steele, Lea and Flood. Any state will do. */
static inline uint64_t lw_load_random(uint64_t *state)
{
    uint64_t bits = *state += UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ (bits >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ (bits >> 27)) * UINT64_C(0x94d049bb133111eb);
    return bits ^ (bits >> 31);
}

/* Uniform above 0, up to and including 1. */
static inline double lw_load_uniform(uint64_t *state)
{
    return (double)((lw_load_random(state) >> 11) + 1) * 0x1p-53;
}

#endif
