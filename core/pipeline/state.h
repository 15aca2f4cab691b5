/* A pipeline is a scope with a slot for each item that may be alive. A slot is a task that goes
 * round: it pulls an item from the source, carries it through the stages, and pulls again.
 *
 * The source serves one slot at a time, and numbers the items. After each call one slot, the scout,
 * is on its way there through the lane, so that an idle worker can start the next item; but a slot
 * that is done first may pull again itself. An ordered stage has a gate that lets the next number
 * in, and parks slots that come early; they wait there with no thread. A slot stays on its worker
 * while the next stage is on the same lane and nothing more urgent is queued. It goes on to a new
 * item ahead of its equals until its slice of time is over.
 *
 * After a failure, slots go on round without calling anything, so that every gate opens in turn.
 * The pipeline settles when the source has ended and the last slot is back. */
#ifndef LW_PIPELINE_STATE_H
#define LW_PIPELINE_STATE_H

#include "base/lock.h"
#include "lane/slice.h"
#include "later/scope.h"

#include <laneway/pipeline.h>

struct slot {
    struct lw_task task;
    struct pipeline *pipeline;
    struct slot *next_free;
    struct step *step; /* that is ahead of it; the pipeline's end if there is none */
    uint64_t number;   /* its item's; for the scout, how many had been pulled when it set out */
    void *item;
    lw_free_fn free_item;
    struct lw_slice slice;
    bool is_scout, is_in_call, owes_scout;
};

struct gate {
    struct lw_latch latch;
    LW_ATOMIC(uint64_t) next; /* the number that may go in; written under a latch */
    struct slot **parked;     /* by number, under park_mask */
};

/* The source, or a stage. */
struct step {
    lw_lane *lane; /* NULL for a stage that runs wherever its item is */
    union lw_function fn;
    bool is_in_order;
    struct gate gate;
    char apart[LW_CACHE_LINE / 2];
};

struct pipeline {
    struct lw_scope scope;
    struct step *end; /* past the last */
    size_t window, park_mask;
    struct slot *slots;

    char apart[LW_CACHE_LINE];
    struct lw_latch latch; /* covers the source */
    bool is_pulling, has_scout, has_ended, is_cut_short;
    LW_ATOMIC(bool) scout_is_queued; /* only a hint */
    LW_ATOMIC(uint64_t) pulled;
    size_t slots_out, slots_used;
    struct slot *free_slots;
    struct lw_head_start head_start;

    char apart_again[LW_CACHE_LINE];
    struct step steps[]; /* the source first */
};

static inline struct lw_task *own_task(struct pipeline *pipeline)
{
    return lw_later_task(lw_scope_later(&pipeline->scope));
}

static inline struct slot *slot_of(struct lw_task *task)
{
    return LW_CONTAINER(task, struct slot, task);
}

static inline bool is_at_source(const struct slot *slot)
{
    return slot->step == slot->pipeline->steps;
}

static inline bool is_done(const struct slot *slot)
{
    return slot->step == slot->pipeline->end;
}

/* For a slot that is not done. */
static inline bool may_go_in(const struct slot *slot)
{
    /* Acquire: pairs with lw_gate_open(), so the stage has done with the item before. */
    return !slot->step->is_in_order || lw_load(&slot->step->gate.next, LW_ACQUIRE) == slot->number;
}

/* slot.c */

/* Sends the first slot to the source, under the lane's policy. */
void lw_pipeline_start(struct pipeline *pipeline);
/* For a slot other than the one that is running. */
void lw_slot_launch_now(struct slot *slot, struct lw_worklist *list);

/* stint.c: as a task kind's call. */
lw_result lw_slot_call(struct lw_task *task, lw_worker *worker);

/* source.c */

/* Before any other thread has seen the pipeline. */
struct slot *lw_source_first_scout(struct pipeline *pipeline);
/* For a slot with no item. False if the source is in use, or has ended. */
bool lw_source_take(struct slot *slot);
/* For a slot that has passed the last stage, with that gate. If no later item has been pulled, it
 * opens the gate and takes the source under one latch. */
bool lw_source_take_if_alone(struct slot *slot, struct gate *gate);
void lw_source_leave(struct slot *slot, struct lw_worklist *list);
/* The scout that the slot has put off, or NULL. */
struct slot *lw_source_find_owed_scout(struct slot *slot);
/* For a slot with no item. True if it is to be the scout, which it is only if at least so many
 * others are free; if not, it is free too. */
bool lw_source_take_back(struct slot *slot, size_t least_free, struct lw_worklist *list);
void lw_scout_stand_by(struct slot *scout, lw_worker *worker);

/* gate.c */

/* False if its turn has come after all. */
bool lw_gate_park(struct slot *slot);
/* For a slot that has passed an ordered stage. */
void lw_gate_open(struct slot *slot, struct gate *gate, struct lw_worklist *list);

#endif
