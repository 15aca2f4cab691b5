/* A strand whose running task is held at a gate. */
#ifndef LW_TESTS_STRAND_SLOW_H
#define LW_TESTS_STRAND_SLOW_H

#include "scenes.h"

struct slow {
    struct rig rig;
    lw_lane *strand;
    struct gate gate;
    struct probe probe;
};

static inline void open_slow(struct slow *slow, struct rig rig)
{
    *slow = (struct slow){.rig = rig, .strand = lw_strand_new(rig.lane, 1)};
    hold_workers(slow->strand, &slow->gate, 1);
}

static inline void close_slow(struct slow *slow)
{
    gate_open(&slow->gate);
    lw_strand_close(slow->strand);
    close_runtime(slow->rig.runtime, LW_OK);
}

/* For a thread, whose result is the status. */
static inline void *post_to_slow(void *arg)
{
    struct slow *slow = arg;
    return as_pointer((uintptr_t)post_probe(slow->strand, LW_NORMAL, &slow->probe));
}

static inline pthread_t block_on_slow(struct slow *slow)
{
    pthread_t producer = start_thread(post_to_slow, slow);
    EVENTUALLY(metrics_of(slow->rig.lane).blocked == 1);
    return producer;
}

static inline int status_of(pthread_t producer)
{
    return (int)as_number(join_thread(producer));
}

#endif
