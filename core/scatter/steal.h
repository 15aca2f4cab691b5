/* The one scheduler behind loops and joins: how work is announced, found and helped with. */
#ifndef LW_SCATTER_STEAL_H
#define LW_SCATTER_STEAL_H

#include "scatter/pool.h"

/* Wakes whoever may help with what was just offered, by a seq_cst write, from inside stint. */
void lw_announce_work(lw_scatter *pool, const struct lw_stint *stint);

/* Opens the level's round and announces it. The slot's owner, or the monitor in its place. */
void lw_offer_loop(struct lw_slot *slot, struct lw_level *level, const struct lw_job *job);

/* A worker's whole life. It also ends in the child of a fork. */
void lw_help_until_closed(struct lw_slot *slot);

/* A wait for one thread that is helping with one of our calls. */
struct lw_join_wait {
    const void *call;           /* the fork or the level */
    unsigned helper;            /* its member number */
    bool (*is_over)(void *arg); /* reads with seq_cst */
    void *arg;
    bool is_unwinding; /* so it must run nothing */
};

/* Runs work that descends from the call until the wait is over, or this is the child of a fork. */
void lw_help_until_over(struct lw_slot *slot, const struct lw_join_wait *wait);

#endif
