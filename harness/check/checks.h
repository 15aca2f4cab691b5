/* The checks. Each runs in a process of its own, and returns false with a message if it could not
 * be carried out or, where it has no findings to fill in, if the backend failed it. */
#ifndef HARNESS_CHECK_CHECKS_H
#define HARNESS_CHECK_CHECKS_H

#include "check/excerpt.h"
#include "check/stack.h"
#include "frame/report.h"

#include <laneway/registry.h>

enum { POOL_CHECKS_A_DURATION = 24 };

struct scenario;

struct examination {
    const lw_queue_backend *queue;
    const lw_pool_backend *pool;
    unsigned threads;
    uint64_t seed, duration_ns, freezes_wanted, freezing_ns;
    const struct scenario *scenario;

    /* Over all the scenarios so far. */
    struct findings findings;
    uint64_t longest_life, deepest_backlog; /* of one queue, in entries */
    struct excerpt excerpts[FAULT_COUNT];

    uint64_t freezes;
    uint64_t allocator_stalls; /* freezes that stopped the others, with malloc's lock held */
    bool stalled;              /* by the last of the freezes, in some other way */
    struct stack frozen_at;    /* in that last one, or else in the first of those others */
};

/* A way to use a queue, whose histories are recorded and judged. */
struct scenario {
    const char *name;
    unsigned percent;      /* its share of the duration */
    unsigned most_percent; /* if the queue is too slow to get as deep as it should in that time */
    bool (*play)(struct examination *examination, lw_error *error);
};

/* It ends with {0}. */
extern const struct scenario scenarios[];

static inline size_t size_within(const lw_queue_backend *queue, size_t size)
{
    return queue->largest_size && queue->largest_size < size ? queue->largest_size : size;
}

bool check_capacity(struct examination *examination, lw_error *error);
bool check_freezing(struct examination *examination, lw_error *error);
bool check_pool_wakes(struct examination *examination, lw_error *error);
bool check_pool_spreads(struct examination *examination, lw_error *error);
bool check_pool_stops(struct examination *examination, lw_error *error);

#endif
