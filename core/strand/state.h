/* A strand: a lane with no threads, which lets at most width of its tasks into its parent at once.
 *
 * The rest wait on its list, in arrival order, and press on the lanes where their jobs began; new
 * work that names the strand began on its root, so that is how it counts against the capacity. Only
 * one task at a time is on its way to a worker, so they start in order whatever their priorities.
 *
 * Until it starts, a task has a place in the share of its strand and of each strand above that. */
#ifndef LW_STRAND_STATE_H
#define LW_STRAND_STATE_H

#include "base/lock.h"
#include "lane/lane.h"

enum { LW_NO_LEVEL = LW_PRIORITY_COUNT };

/* What a post to an idle strand touches comes first. */
struct lw_strand {
    struct lw_lane_head head;
    struct lw_latch latch; /* covers the rest */
    /* How the roster has it. Written under both latches. */
    uint8_t filed_level : 7, is_filed_as_waited_on : 1;
    uint16_t slots_taken : 12; /* at most one more than its lane can have threads */
    uint16_t is_entering : 1;  /* a task has a slot, and has not started */
    uint16_t lowest_level : 3; /* no listed task that may be evicted is lower */
    /* Of the post that it carries, and for whoever has that: see lane/strands.c. */
    uint16_t run_number, free_number;
    void *arg;

    uint32_t share;               /* its tasks that have not started, and places reserved */
    LW_ATOMIC(uint32_t) pressure; /* tasks of jobs that began here, and are listed elsewhere */
    LW_ATOMIC(uint32_t) capacity; /* 0 for half of the room that others leave */
    uint32_t refs;                /* its handle's, and those of tasks and jobs that name it */
    struct lw_dlist tasks;
    struct lw_dlist watchers; /* for a place, by priority and arrival; then those for idleness */
    union {
        struct lw_node in_roster;
        struct lw_step freeing;
    };
};

/* With malloc's own word, 128 bytes. */
_Static_assert(sizeof(struct lw_strand) <= 120, "an idle strand is small");
_Static_assert(LW_MOST_THREADS < 1 << 11, "its slots can be counted");

static inline lw_lane *lw_strand_lane(struct lw_strand *strand)
{
    return (lw_lane *)(void *)&strand->head;
}

/* The first that waits for a place, or NULL. */
static inline struct lw_task *lw_strand_first_waiter(const struct lw_strand *strand)
{
    struct lw_task *first = strand->watchers.first ? lw_task_of_node(strand->watchers.first) : NULL;
    return first && first->list != LW_ON_STRAND_IDLE_LIST ? first : NULL;
}

extern const struct lw_strand_kind lw_strand_kind;

/* roster.c. Hold the strand's latch for the first two. */

/* After a change to its waiters or to its lowest level. */
void lw_roster_file(struct lw_strand *strand);
/* The strand will have a place when its lane has so much free room. Look at that room afterwards.
 */
void lw_roster_want_room(struct lw_strand *strand, int64_t room);
/* How many strands to look at, now that the lane has so much free room. */
size_t lw_roster_begin_round(lw_lane *root, bool is_closed);
/* These return a strand whose latch the caller then holds, or NULL. */
struct lw_strand *lw_roster_next_waited_on(lw_lane *root);
struct lw_strand *lw_roster_find_evictable(lw_lane *root, int level);

#endif
