/* Tasks that hold a worker for long, while their lane may well keep moving. */
#ifndef LW_WATCHDOG_SLOW_H
#define LW_WATCHDOG_SLOW_H

#include "lane/inspect.h"
#include "watchdog/names.h"

/* What the last sweep saw of one lane. Zeroed memory is ready to use. */
struct lw_holds {
    struct lw_hold *workers;
    unsigned room;
    uint64_t settled_before;    /* most of its workers were first found held */
    unsigned sweeps_with_queue; /* in a row, since then */
    bool has_warned, has_alarmed;
};

/* The same for all lanes. The caller fills in the first part before each sweep. */
struct lw_slow_sweep {
    lw_runtime *runtime;
    uint64_t passed_ns, stall_ns, slow_ns;
    bool dumps_threads;

    struct lw_names names;
    uint64_t second_ends, withheld;
    unsigned reports; /* in that second */
};

/* The log's sink may fork, and then this returns in the child too. */
void lw_holds_examine(struct lw_holds *holds, lw_lane *lane, struct lw_lane_pulse pulse,
                      struct lw_slow_sweep *sweep);
void lw_holds_free(struct lw_holds *holds);

#endif
