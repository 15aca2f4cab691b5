/* For a task that runs many items in one call. Each counts as a task of the lane: it is offered,
 * and then either runs or is dropped. worker is the one that the call was given.
 *
 * An item may take only nanoseconds, so what each of them does is inline. */
#ifndef LW_LANE_ITEMS_H
#define LW_LANE_ITEMS_H

#include "lane/worker.h"

/* Chooses which of one thread's items to time: about one in each few microseconds, as a lane does
 * with its tasks. Zeroed memory chooses every one. */
struct lw_item_sampler {
    uint32_t least_hash; /* of an item that is timed */
    uint32_t haste;      /* samples that have come too soon */
    uint64_t last;       /* lw_ticks */
};

/* In meter.function, and in no function's address: the worker is between tasks. */
#define LW_HAS_RETURNED (~(UINTPTR_MAX >> 1))

/* What a worker starts with. It writes these, and anyone may read them. */
struct lw_meter {
    LW_ATOMIC(uint64_t) items_offered, completed; /* first work only */
    LW_ATOMIC(uint64_t) items_begun;
    LW_ATOMIC(uintptr_t) function;
    lw_context *context; /* the one that is shown; only the worker reads this */
    struct lw_item_sampler sampler;
    uint64_t item_weight; /* of the one that is being timed */
};

static inline struct lw_meter *lw_meter_of(lw_worker *worker)
{
    return (struct lw_meter *)(void *)worker;
}

/* For a counter that one thread writes. */
static inline void lw_count_alone(LW_ATOMIC(uint64_t) *counter, uint64_t amount)
{
    /* Release: as for lw_count(). */
    lw_store(counter, lw_load(counter, LW_RELAXED) + amount, LW_RELEASE);
}

/* For first work, offered to the worker's own lane. */
static inline void lw_item_offer_here(lw_worker *worker)
{
    lw_count_alone(&lw_meter_of(worker)->items_offered, 1);
}

/* For any other. */
void lw_item_offer(lw_lane *lane, bool late);
void lw_item_drop(lw_lane *lane, bool late);
/* For the watchdog alone: an item that waits for another, and has yet to be offered. */
void lw_item_count_parked(lw_lane *root, int change);

/* Tells the watchdog what is running. */
static inline void lw_worker_show_function(lw_worker *worker, union lw_function fn)
{
    lw_store(&lw_meter_of(worker)->function, (uintptr_t)fn.run, LW_RELAXED);
}

/* Of the item that has that number. As in sampler.h, so that it falls in step with no pipeline's
 * stages. */
static inline bool lw_item_is_timed(const struct lw_item_sampler *sampler, uint64_t number)
{
    return (uint32_t)number * UINT32_C(0x9E3779B9) >= sampler->least_hash;
}

/* Of the next that is to be offered to the worker's own lane. */
static inline bool lw_next_item_is_timed(lw_worker *worker)
{
    struct lw_meter *meter = lw_meter_of(worker);
    return lw_item_is_timed(&meter->sampler, lw_load(&meter->items_offered, LW_RELAXED));
}

/* For one that is timed, and offered now. It leaves LW_TASK_GENERATION clear. */
uint64_t lw_item_stamp(struct lw_item_sampler *sampler);
/* For one that is timed, and has begun without waiting. */
void lw_item_begin_timing(lw_worker *worker);
void lw_item_begin_stamped(lw_worker *worker, uint64_t stamp);
/* The lane times a task that is no guest. This ends that early, so that items may follow. */
void lw_worker_end_timing(lw_worker *worker);

/* tag is its generation, and any stamp. */
static inline void lw_item_begin(lw_worker *worker, union lw_function fn, uint64_t tag)
{
    lw_worker_show_function(worker, fn);
    lw_this_thread.role.generation = tag & LW_TASK_GENERATION;
    lw_this_thread.fresh_ref = NULL;
    LW_ATOMIC(uint64_t) *begun = &lw_meter_of(worker)->items_begun;
    lw_store(begun, lw_load(begun, LW_RELAXED) + 1, LW_RELAXED);
    if (lw_unlikely(tag > LW_TASK_GENERATION))
        lw_item_begin_stamped(worker, tag);
}

/* For first work that has succeeded, and was not timed. */
static inline void lw_item_end_plainly(lw_worker *worker)
{
    lw_count_alone(&lw_meter_of(worker)->completed, 1);
}

/* For any item. */
void lw_item_end(lw_worker *worker, int error);

/* Spares a task most calls of lw_worker_rivals(): it can have no new rival while nothing has come
 * to the lane, and the lane has not changed. */
struct lw_lookout {
    LW_ATOMIC(uint32_t) *flags;
    LW_ATOMIC(uint64_t) *arrivals;
    uint64_t flags_seen, arrivals_seen;
};

/* Call it before asking about rivals. */
void lw_lookout_mark(struct lw_lookout *lookout, lw_worker *worker);

/* For when the answer was one that must be asked for again. */
static inline void lw_lookout_unmark(struct lw_lookout *lookout)
{
    lookout->flags_seen = UINT64_MAX;
}

static inline bool lw_lookout_sees_no_change(const struct lw_lookout *lookout)
{
    return lw_likely(lw_load(lookout->flags, LW_RELAXED) == lookout->flags_seen &&
                     lw_load(lookout->arrivals, LW_RELAXED) == lookout->arrivals_seen);
}

#endif
