/* Making a lane, and giving it new settings in two steps, so that a reload is all or nothing. One
 * thread at a time. */
#ifndef LW_LANE_CONFIGURE_H
#define LW_LANE_CONFIGURE_H

#include "lane/lane.h"

struct lw_lane_plan {
    lw_lane *lane;
    struct lw_lane_settings settings;
    const lw_topology *topology; /* NULL unless its workers are pinned; lent until the commit */
    unsigned first_place;
    bool is_new;
    /* The main lane's stand-in for a pool's notify, which is given the domain. */
    void (*notify_main)(void *domain, size_t count);
    /* Filled by lw_lane_prepare. */
    struct lw_fifo_set *fifo_set;
    struct lw_pool *pool;
    unsigned edition;
};

/* Sealed until its first commit. NULL without memory. */
lw_lane *lw_lane_new(struct lw_domain *domain, const char *name, bool is_main);

/* Gets all that the settings need, and changes nothing that a user can see. Whatever it returns,
 * follow it with lw_lane_commit (after LW_OK) or lw_lane_abandon. */
lw_status lw_lane_prepare(struct lw_lane_plan *plan, lw_error *error);

/* Cannot fail, and waits only for pushes and pops that are under way. Follow it with
 * lw_lane_review. */
void lw_lane_commit(const struct lw_lane_plan *plan);
/* Frees the lane, if it is new. */
void lw_lane_abandon(const struct lw_lane_plan *plan);

/* Its threads must have been joined. */
void lw_lane_free(lw_lane *lane);

#endif
