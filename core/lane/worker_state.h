/* A worker's state. No other folder includes this. */
#ifndef LW_LANE_WORKER_STATE_H
#define LW_LANE_WORKER_STATE_H

#include "context/context.h"
#include "lane/entry.h"
#include "lane/items.h"

#include <laneway/histogram.h>

#include <pthread.h>
#include <sys/types.h>

enum lw_activity {
    LW_WORKER_IDLE,
    LW_WORKER_TAKING, /* may be inside a FIFO without the lane's lock */
    LW_WORKER_RUNNING
};

/* The running task's context. version is odd while there is one, and then covers the rest. */
struct lw_shown_context {
    LW_ATOMIC(uint64_t) version, id;
    LW_ATOMIC(uint64_t) label[LW_LABEL_WORDS];
};

/* The period is in ticks: some microseconds. */
enum { LW_ACCOUNTS = 512, LW_PROFILE_PERIOD = 1 << 14 };

/* The time of one function under one label. See profile.c. */
struct lw_account {
    LW_ATOMIC(uint64_t) key; /* 0 while it is free */
    LW_ATOMIC(uint64_t) function, ticks, longest;
    LW_ATOMIC(uint64_t) label[LW_LABEL_WORDS];
};

struct lw_profile {
    LW_ATOMIC(uint64_t) wanted_edition; /* written by a reset; the worker then starts afresh */
    LW_ATOMIC(uint64_t) edition;
    unsigned used;
    struct lw_account accounts[LW_ACCOUNTS];
};

/* A worker's place in its lane. Threads come and go with reloads; the place, with its figures,
 * stays until the domain is freed. */
struct lw_worker {
    struct lw_meter meter;

    /* The worker's own. */
    lw_lane *lane;
    lw_entry entry;          /* taken, and not yet run */
    uint64_t released;       /* what lw_release found when it was taken */
    uint32_t epoch;          /* the lane's, when the worker last read its settings */
    bool skips;              /* the entry had been cancelled */
    bool discards;           /* shutdown has given up on the entry */
    struct lw_worklist left; /* by the take, for the run */
    uint64_t last_wait;      /* of a timed task, in cycles */
    uint64_t last_run;       /* of the same task */
    double ns_per_cycle;     /* 0 until it is needed */
    uint64_t drain_until;    /* the main lane's; 0 on any other */
    uint64_t next_clearing;  /* of the level bits, as a count of completed tasks */

    /* Written by the worker, read by anyone. */
    LW_ATOMIC(int) activity;
    LW_ATOMIC(uint64_t) failed;       /* first work only */
    LW_ATOMIC(uint64_t) started;      /* lw_ticks; 0 if this task is not timed */
    LW_ATOMIC(struct lw_task *) task; /* the one being run, for shutdown to cancel */
    LW_ATOMIC(pid_t) tid;
    LW_ATOMIC(uint32_t) owed; /* anyone may collect it; see turn.c */

    struct lw_shown_context shown;

    /* Seldom written. */
    alignas(LW_CACHE_LINE) LW_ATOMIC(lw_worker *) next;
    unsigned index;
    bool occupied;  /* under the lane's lock: a thread has this place and has not chosen to leave */
    bool confirmed; /* under the lane's lock: a reload that wants that thread has succeeded */
    bool is_inside; /* under the lane's lock: the pool */
    bool joinable;  /* reload and shutdown only */
    pthread_t thread; /* read it only while the place is not occupied */
    pthread_t predecessor;
    unsigned edition; /* under the lane's lock: of the settings that its thread was started with */
    int cpu;          /* under the lane's lock: where it is to be pinned; negative if nowhere */
    LW_ATOMIC(unsigned) waits;
    LW_ATOMIC(uint64_t) seen_number, seen_at; /* by whoever looks: when a task was first seen */

    /* Written by the worker, in cycles. */
    LW_ATOMIC(uint64_t) wait_times[LW_HISTOGRAM_BUCKETS];
    LW_ATOMIC(uint64_t) run_times[LW_HISTOGRAM_BUCKETS];
    struct lw_profile profile;
};

#endif
