/* A scatter-gather pool: its threads and their slots. Its members are the workers, numbered from 1,
 * and as member 0 whichever guest began the work in question. */
#ifndef LW_SCATTER_POOL_H
#define LW_SCATTER_POOL_H

#include "scatter/monitor.h"
#include "scatter/placement.h"
#include "scatter/slot.h"

/* Besides the one in the first slot. Any more run their calls alone. */
#define LW_MORE_GUESTS (LW_SCATTER_MOST_THREADS - 1)

struct lw_scatter {
    /* Never changed once open, but for a new guest's slot and for closing. */
    alignas(LW_CACHE_LINE) unsigned members;
    unsigned generation; /* of the process that opened it */
    unsigned probe_bits; /* a probe is this power of two of a loop */
    bool has_heavy_fence;
    float ns_per_cycle;
    uint64_t spin_ns;
    LW_ATOMIC(unsigned) slot_count;
    LW_ATOMIC(bool) is_closing;
    struct lw_latch adding_slot;
    lw_scatter_hook_fn on_start, on_stop;
    void *hook_arg;
    unsigned workers_spawned;
    LW_ATOMIC(uint32_t) workers_ready;

    /* Written only around a sleep. */
    alignas(LW_CACHE_LINE) lw_team idle;

    alignas(LW_CACHE_LINE) struct lw_monitor monitor;
    alignas(LW_CACHE_LINE) struct lw_placement placement;

    /* One for each member, and then those of further guests. */
    alignas(LW_CACHE_LINE) struct lw_slot *slots[];
};

/* As lw_scatter_open, on a given machine. */
lw_scatter *lw_scatter_open_on(const lw_scatter_options *options, const struct lw_machine *machine,
                               lw_error *error);

/* As lw_scatter_open, as if called by another thread. */
lw_scatter *lw_scatter_open_for(const lw_scatter_options *options, const struct lw_opener *opener,
                                lw_error *error);

/* True in the child of a fork, where the pool's threads do not exist. */
static inline bool lw_pool_is_inherited(const lw_scatter *pool)
{
    return pool->generation != lw_load(&lw_scatter_generation, LW_RELAXED);
}

static inline bool lw_pool_can_share(const lw_scatter *pool)
{
    return pool->members > 1 && !lw_pool_is_inherited(pool);
}

static inline size_t lw_pool_forks_to_earn(const lw_scatter *pool)
{
    return pool->has_heavy_fence ? (size_t)LW_PUSHES_TO_EARN * pool->members : SIZE_MAX;
}

static inline unsigned lw_pool_slot_count(lw_scatter *pool)
{
    /* Pairs with add_guest_slot(). Unmodelled: too few schedules show it to rely on. */
    return lw_load(&pool->slot_count, LW_SEQ_CST);
}

static inline bool lw_pool_has_guest(lw_scatter *pool)
{
    /* Pairs with lw_slot_try_as_guest. Unmodelled: it matters only as the monitor falls asleep. */
    for (unsigned i = 0, count = lw_pool_slot_count(pool); i < count; i++)
        if (lw_load(&pool->slots[i]->has_guest, LW_SEQ_CST))
            return true;
    return false;
}

/* A slot for a thread that has none, to be left with lw_slot_leave_as_guest. NULL if there is none.
 */
static inline struct lw_slot *lw_pool_admit_guest(lw_scatter *pool)
{
    return lw_likely(lw_slot_try_as_guest(pool->slots[0])) ? pool->slots[0]
                                                           : lw_slot_for_another_guest(pool);
}

/* Does the pool move its workers to suit this slot's owner? */
static inline bool lw_pool_defers_to(const lw_scatter *pool, const struct lw_slot *slot)
{
    return slot == pool->slots[0] && pool->placement.topology;
}

#endif
