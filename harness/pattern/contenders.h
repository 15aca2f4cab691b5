/* The contenders that are built in. A peer has the same parts, as symbols. */
#ifndef HARNESS_PATTERN_CONTENDERS_H
#define HARNESS_PATTERN_CONTENDERS_H

#include "pattern/workload.h"

enum pattern { TASKS, TREE, STRANDS, PIPELINE, TIMERS, LATENESS, IDLE, PATTERN_COUNT };

struct contender {
    const char *name;
    void *(*open)(unsigned threads);     /* NULL on failure; not called for IDLE */
    pattern_fn *patterns[PATTERN_COUNT]; /* NULL for one that it cannot do */
};

extern const struct contender laneway_contender, plain_contender;

#endif
