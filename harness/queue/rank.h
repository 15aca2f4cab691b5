/* Rank error: how many older items a pop left behind. An item counts as left behind only if that is
 * certain: its push returned before the popped item's began, and its own pop began after this one
 * returned. So a linearizable queue scores 0, however its threads are scheduled. */
#ifndef HARNESS_QUEUE_RANK_H
#define HARNESS_QUEUE_RANK_H

#include "queue/shapes.h"

struct interval {
    uint64_t begin, end;
};

struct pop_event {
    uint64_t producer, number;
    struct interval time;
};

/* When one thread's calls ran. */
struct history {
    alignas(LW_CACHE_LINE) struct port inner;
    struct run *run;
    size_t most; /* of each kind */
    size_t push_count, pop_count;
    struct interval *pushes; /* of items 1, 2 and so on */
    struct pop_event *pops;
};

/* Makes the memory resident, so that recording takes no page faults. */
void history_open(struct history *history, struct run *run, size_t most);
void history_close(struct history *history);

/* A port that records its calls to one of entries, and ends the run when the history is full. */
struct port history_port(struct history *history, struct port inner);

struct rank_error {
    double mean; /* NAN if nothing was popped */
    uint64_t most;
};

/* histories[i] holds the pushes of producer i. */
struct rank_error rank_error_of(const struct history *histories, size_t count);

#endif
