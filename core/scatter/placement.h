/* Where a pinned pool's workers run. Member n is pinned to place n, and place 0 is left for the
 * guest in the first slot, whose own affinity is never changed. A failure to move a worker costs
 * only speed. */
#ifndef LW_SCATTER_PLACEMENT_H
#define LW_SCATTER_PLACEMENT_H

#include "base/latch.h"
#include "base/thread.h"
#include "topology/places.h"

#include <laneway/scatter.h>

/* The machine to plan for. */
struct lw_machine {
    struct lw_cpus cpus;
    const char *synthetic; /* as for lw_topology_build */
};

struct lw_member {
    lw_scatter *pool;
    pthread_t thread;  /* member 0 has none */
    unsigned *victims; /* nearest first, if pinned */
    bool pin_refused;
    bool has_ended; /* under the latch */
};

struct lw_placement {
    lw_topology *topology; /* NULL unless pinned */
    struct lw_member *members;
    unsigned count;
    struct lw_latch moving;

    /* The guest's own. */
    int guest_cpu;
    unsigned vacant; /* the place left to the guest; that place's member is at place 0 */
};

/* Fills a zeroed placement, which needs lw_placement_free whether or not this succeeds. */
lw_status lw_placement_plan(struct lw_placement *placement, unsigned count, lw_pinning pin,
                            const struct lw_machine *machine, lw_error *error);
void lw_placement_free(struct lw_placement *placement);

/* A worker, as it starts and as it ends. */
void lw_placement_arrive(struct lw_placement *placement, unsigned member);
void lw_placement_depart(struct lw_placement *placement, unsigned member);

/* The rest are for the guest in the first slot of a pinned pool. */

/* If it is on a worker's CPU, that worker takes place 0. */
void lw_placement_make_way(struct lw_placement *placement);

/* Polls is_over(arg) for about spin_ns. If meanwhile the member seems to be off its CPU, moves it
 * to the guest's and returns true; lw_placement_send_home must follow. */
bool lw_placement_lend(struct lw_placement *placement, unsigned member, uint64_t spin_ns,
                       bool (*is_over)(void *arg), void *arg);
void lw_placement_send_home(struct lw_placement *placement, unsigned member);

#endif
