/* A runtime, and the model that it must agree with. */
#ifndef LW_TESTS_WORLD_H
#define LW_TESTS_WORLD_H

#include "model.h"
#include "support.h"

/* The real side of a job. */
struct twin {
    struct probe probe; /* first, so that probe_free frees this */
    struct gate gate;
    struct job *job;
    LW_ATOMIC(lw_later *) later;
    uint64_t due;
    counter has_posted;
    pthread_t producer;
};

struct world {
    uint64_t random;
    bool verbose;
    bool has_producers; /* that wait for the main lane, on threads of their own */
    bool cuts_drain_short;
    pthread_t driver;
    struct model model;
    struct twin twins[MOST_JOBS];
    lw_runtime *runtime;
    lw_lane *lanes[LANES], *strands[LANES];
    struct probe tickable;
    uint32_t ticks;
    uint64_t latest_due, now;
};

extern struct world world;

struct twin *twin_of(const struct job *job);
bool anything_differs(bool report);
/* Fails unless the runtime comes to rest where the model does. */
void compare(void);

#endif
