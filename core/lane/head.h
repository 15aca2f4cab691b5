/* What every lw_lane pointer points at. There are three sorts:
 *
 *     a lane      has the queue and the threads; it is its own root
 *     a strand    has a kind, and a parent that is a lane or another strand
 *     "no lane"   has only a domain
 */
#ifndef LW_LANE_HEAD_H
#define LW_LANE_HEAD_H

#include "base/annotated_atomics.h"
#include "base/worklist.h"

#include <laneway/lane.h>

enum lw_passage {
    LW_PASSED,  /* the task has one of the strand's slots, and goes on to the parent */
    LW_STOPPED, /* the strand has listed it */
    LW_TOO_LATE /* it has been cancelled, and the caller still holds it */
};

/* What a lane asks of the strands above it. None of these runs users' code or takes a lane's lock.
 */
struct lw_strand_kind {
    void (*ref)(lw_lane *strand);
    void (*unref)(lw_lane *strand);
    /* Takes a place in the strand's share of the lane, for new work that names it. */
    bool (*reserve)(lw_lane *strand);
    void (*unreserve)(lw_lane *strand, struct lw_worklist *);
    bool (*is_full)(lw_lane *strand);

    enum lw_passage (*pass)(lw_lane *strand, struct lw_task *, unsigned nesting);
    /* A task that passed has begun, or has gone. took_share is !lw_task_is_weightless(). */
    void (*start)(lw_lane *strand, bool took_share, struct lw_worklist *);
    void (*end)(lw_lane *strand, struct lw_worklist *);

    /* Lists a watcher until the strand has a place, or is idle. False if that is so now. */
    bool (*watch)(lw_lane *strand, struct lw_task *watcher, bool for_idle);
    /* Takes a cancelled task or watcher off its list. False if it was no longer there. */
    bool (*withdraw)(lw_lane *strand, struct lw_task *, struct lw_worklist *);
    /* For shutdown, which cannot wait for the running task: cuts off what is behind it. */
    void (*discard)(lw_lane *strand, struct lw_worklist *);
};

struct lw_lane_head {
    const struct lw_strand_kind *strand;
    struct lw_domain *domain;
    lw_lane *parent, *root;
    LW_ATOMIC(uint32_t) width; /* how many tasks can be running at once */
    uint32_t stuck;            /* of those, how many the guard takes to be waiting for good */
};

static inline struct lw_lane_head *lw_head_of(const lw_lane *lane)
{
    return (struct lw_lane_head *)(uintptr_t)lane;
}

/* For a strand. */
static inline void lw_head_init(struct lw_lane_head *head, const struct lw_strand_kind *kind,
                                lw_lane *parent, unsigned width)
{
    head->strand = kind;
    head->domain = lw_head_of(parent)->domain;
    head->parent = parent;
    head->root = lw_head_of(parent)->root;
    lw_store(&head->width, width, LW_RELAXED);
}

static inline struct lw_domain *lw_lane_domain(const lw_lane *lane)
{
    return lw_head_of(lane)->domain;
}

/* NULL for "no lane". */
static inline lw_lane *lw_lane_root(const lw_lane *lane)
{
    return lw_head_of(lane)->root;
}

/* NULL but for a strand, here and below. */
static inline lw_lane *lw_lane_parent(const lw_lane *lane)
{
    return lw_head_of(lane)->parent;
}

static inline const struct lw_strand_kind *lw_lane_strand(const lw_lane *lane)
{
    return lw_head_of(lane)->strand;
}

static inline unsigned lw_lane_width(const lw_lane *lane)
{
    return lw_load(&lw_head_of(lane)->width, LW_RELAXED);
}

/* For the guard, under its lock. */
static inline uint32_t *lw_lane_stuck(const lw_lane *lane)
{
    return &lw_head_of(lane)->stuck;
}

#endif
