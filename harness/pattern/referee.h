/* The units of work that every contender is given. They keep the time, and check the result. There
 * is one referee in a process. */
#ifndef HARNESS_PATTERN_REFEREE_H
#define HARNESS_PATTERN_REFEREE_H

#include "frame/machine.h"
#include "pattern/workload.h"

#include <laneway/histogram.h>

struct rules {
    size_t count, keys, window;
    uint64_t task_ns;     /* that each task, message and stage spins for */
    uint64_t patience_ns; /* with no unit done for this long, the rest are lost */
};

struct score {
    struct usage used; /* between start and stop; at_ns is the time between them */
    double bytes;      /* NAN if nothing was weighed */
    lw_percentiles lateness;
};

/* Runs the pattern once. Fails unless each unit ran once, and in the order that it asks for. */
bool referee_run(pattern_fn *pattern, void *self, const struct rules *rules, struct score *score,
                 lw_error *error);

#endif
