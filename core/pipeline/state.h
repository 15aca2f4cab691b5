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

/* In place of a stage's index, as is the number of stages once an item has been through them. */
#define AT_SOURCE SIZE_MAX

struct slot {
    struct lw_task task;
    struct pipeline *pipeline;
    struct slot *next_free;
    size_t stage;
    uint64_t number; /* its item's; for the scout, how many had been pulled when it set out */
    void *item;
    lw_free_fn free_item;
    struct lw_slice slice;
    bool is_scout, is_in_call, owes_scout;
};

struct gate {
    lw_stage stage;
    struct lw_latch latch;
    LW_ATOMIC(uint64_t) next; /* the number that may go in; written under the latch */
    struct slot **parked;     /* by number, under park_mask */
    char apart[LW_CACHE_LINE / 2];
};

struct pipeline {
    struct lw_scope scope;
    lw_task_fn next;
    size_t stage_count, window, park_mask;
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
    struct gate gates[];
};

static inline struct lw_task *own_task(struct pipeline *pipeline)
{
    return lw_later_task(lw_scope_later(&pipeline->scope));
}

/* Sends the first slot to the source, under the lane's policy. */
void lw_pipeline_start(struct pipeline *pipeline);

#endif
