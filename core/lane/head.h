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

/* How hard a task asks for a place in a strand's share. */
enum lw_claim { LW_CLAIM_IF_FREE, LW_CLAIM_PAST_PRESSURE, LW_CLAIM_ANYWAY };

/* A plain post that a strand holds itself. The numbers are those of entry.h. */
struct lw_carried {
    void *arg;
    uint16_t run_number, free_number;
};

/* What a lane asks of the strands above it. None of these runs users' code or takes a lane's lock.
 */
struct lw_strand_kind {
    void (*ref)(lw_lane *strand);
    void (*unref)(lw_lane *strand);
    /* Takes a place in the strand's share of the lane. */
    bool (*reserve)(lw_lane *strand, enum lw_claim);
    void (*unreserve)(lw_lane *strand, struct lw_worklist *);
    bool (*has_place)(lw_lane *strand);
    /* As lw_strand_set_capacity left it. Takes no lock. */
    uint32_t (*capacity)(const lw_lane *strand);
    /* A task of a job that began on the strand has been listed elsewhere, or no longer is. */
    void (*press)(lw_lane *strand);
    void (*relieve)(lw_lane *strand, struct lw_worklist *);
    /* For the guard: is it full with that pressure and room, and its own tasks if it is stuck? */
    bool (*stays_full)(lw_lane *strand, bool is_stuck, int64_t pressure, int64_t room);

    enum lw_passage (*pass)(lw_lane *strand, struct lw_task *, unsigned nesting, bool takes_place);
    /* A task that passed has begun, or has gone. took_share is !lw_task_is_weightless(). */
    void (*start)(lw_lane *strand, bool took_share, struct lw_worklist *);
    void (*end)(lw_lane *strand, struct lw_worklist *);
    /* For a task that has stopped: starts the next in its slot, if that is a plain post of the same
     * level whose job began on the root. The caller holds it, and is to lift its burden. */
    struct lw_task *(*go_on)(lw_lane *strand, int level, struct lw_worklist *);
    /* Lists a new boxed post, if it has a place and must wait, and the lane admits it. */
    bool (*queue)(lw_lane *strand, struct lw_task *box);
    /* If the strand is idle, the post gets a place and a slot at once. */
    bool (*carry)(lw_lane *strand, struct lw_carried);
    /* Starts it. A second call does nothing, and gives a run_number of 0. */
    struct lw_carried (*start_carried)(lw_lane *strand, struct lw_worklist *);

    /* Lists a watcher, to be answered when the strand has a place or is idle. A blocked producer is
     * answered with the place reserved. False if the watcher has been cancelled. */
    bool (*watch)(lw_lane *strand, struct lw_task *watcher, unsigned list_name,
                  struct lw_worklist *);
    /* Takes a cancelled task or watcher off its list. False if it was no longer there. */
    bool (*withdraw)(lw_lane *strand, struct lw_task *, struct lw_worklist *);
    /* For shutdown, which cannot wait for the running task: cuts off what is behind it. */
    void (*discard)(lw_lane *strand, struct lw_worklist *);

    /* Answers those who wait on the roster's strands, as the lane's room and phase allow. Hold the
     * lane's lock. */
    void (*serve)(lw_lane *root, bool is_closed, struct lw_worklist *);
    /* Takes a listed task that begins a job, and is below a level, for the caller to hold; or NULL.
     * Given a root, it tries one strand that the roster has at the level just below. */
    struct lw_task *(*evict)(lw_lane *strand_or_root, int below, struct lw_worklist *);
};

struct lw_lane_head {
    const struct lw_strand_kind *strand;
    struct lw_domain *domain;
    lw_lane *parent, *root;
    LW_ATOMIC(uint16_t) width;  /* how many tasks can be running at once */
    LW_ATOMIC(uint16_t) stuck;  /* of those, how many the guard takes to be waiting for good */
    LW_ATOMIC(uint32_t) number; /* a strand's name in traces; 0 until one needs it */
};

static inline struct lw_lane_head *lw_head_of(const lw_lane *lane)
{
    return (struct lw_lane_head *)(uintptr_t)lane;
}

/* For a strand. No lane has nearly as many threads as the largest width. */
static inline void lw_head_init(struct lw_lane_head *head, const struct lw_strand_kind *kind,
                                lw_lane *parent, unsigned width)
{
    head->strand = kind;
    head->domain = lw_head_of(parent)->domain;
    head->parent = parent;
    head->root = lw_head_of(parent)->root;
    lw_store(&head->width, (uint16_t)(width < UINT16_MAX ? width : UINT16_MAX), LW_RELAXED);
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

/* For the guard. */
static inline LW_ATOMIC(uint16_t) *lw_lane_stuck(const lw_lane *lane)
{
    return &lw_head_of(lane)->stuck;
}

#endif
