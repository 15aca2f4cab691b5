/* The table of targets: what Laneway is measured on, against whom, and the lead that it aims at. */
#ifndef HARNESS_CONTESTS_H
#define HARNESS_CONTESTS_H

#include "frame/table.h"

/* The command that a contest runs, and its columns. */
struct arena {
    const char *command;
    const char *setting; /* the option and column that name a contender */
    const char *family;  /* of peers */
    const char *tail;    /* the slowest in a thousand */
    const char *cpus;    /* how many a contender kept busy */
};

enum rivals {
    RIVALS_ALL,       /* every other contender */
    RIVALS_C,         /* the pools that a program in C or C++ can use */
    RIVALS_SLEEPING,  /* the pools whose idle workers do not spin */
    RIVALS_LOCK_FREE, /* the queues that are lock-free and FIFO */
    RIVALS_RELAXED,   /* the queues that are not FIFO */
    RIVALS_CAPACITY,  /* none: the goal's amount is the most that its workers can do */
    RIVALS_LIMIT      /* none: the goal's amount is what it may cost */
};

/* One row of the table. The best of the rivals counts. */
struct goal {
    const char *name, *title;
    const char *figure; /* a rate is better higher, and anything else lower */
    enum unit unit;
    double target; /* 0 for none, or for the lead at which our figure is the amount */
    enum rivals rivals;
    const char *ours; /* NULL for the default, or a plugin in its place */
    double amount;
};

#define MOST_GOALS 3

/* One sweep, which a few goals read. */
struct contest {
    const char *name;
    const struct arena *arena;
    const char *options;
    const char
        *contenders;   /* besides the default, as a list for the arena's setting; NULL for none */
    const char *bound; /* NULL, or one of them that does less, and so is shown but not raced */
    struct goal goals[MOST_GOALS];
    bool has_no_pool, has_no_queue; /* for a plugin to take the place of */
    /* Its trials are long, and their cores share little. So it gets half of the repetitions and no
     * retries, and is judged over all distances together. */
    bool is_slow;
    bool is_either_or; /* it is enough to meet the first goal, or else all the others */
};

/* Ends with {0}. */
extern const struct contest contests[];

#endif
