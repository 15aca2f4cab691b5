/* Exact capacity from two counters that only grow: a lane holds admitted - released tasks.
 *
 * Producers write one and workers the other, and a producer reads released only when its cached
 * copy says that the lane is full, so no cache line has to move with each task. Each word has flags
 * in its low bits: one read-modify-write both counts and learns of a flag, and whoever sets a flag
 * learns exactly which counts came before it. That is why no post can slip in behind a shutdown,
 * and no release can miss a waiter. */
#ifndef LW_LANE_ADMISSION_H
#define LW_LANE_ADMISSION_H

#include "base/annotated_atomics.h"

#include <laneway/park.h>

enum {
    /* In admitted. Each sends producers to the slow path. */
    LW_ADMIT_LOCKED =
        1, /* admit under the lane's lock: it is closed, changing or timing its queue */
    LW_ADMIT_WAITING = 2, /* accepted work has first call on any room */
    LW_ADMIT_LINE = 4,    /* producers stand in line */
    /* In released. */
    LW_RELEASE_EACH = 1,  /* somebody must hear of every release */
    LW_RELEASE_BATCH = 2, /* the line is to be served when released reaches serve_at */

    LW_COUNT_ONE = 8,
    LW_COUNT_FLAGS = LW_COUNT_ONE - 1
};

/* Just short of wrapping, so that every run crosses the wrap. */
#define LW_COUNT_START ((uint64_t)-100 * LW_COUNT_ONE)

struct lw_admission {
    /* Written by producers. */
    alignas(LW_CACHE_LINE) LW_ATOMIC(uint64_t) admitted;
    LW_ATOMIC(uint64_t) released_seen; /* never too high */
    LW_ATOMIC(int64_t) capacity;
    LW_ATOMIC(int64_t) pressure; /* tasks of jobs that began here, waiting for room anywhere */

    /* Written by workers. */
    alignas(LW_CACHE_LINE) LW_ATOMIC(uint64_t) released;
    LW_ATOMIC(uint64_t) serve_at;
    LW_ATOMIC(int64_t) dead; /* cancelled entries, still queued, whose room was given back */
};

/* Pressure holds back new work only. */
enum lw_standing { LW_NEW_WORK, LW_ACCEPTED_WORK };

static inline void lw_admission_init(struct lw_admission *admission)
{
    lw_store(&admission->admitted, LW_COUNT_START | LW_ADMIT_LOCKED, LW_RELAXED);
    lw_store(&admission->released_seen, LW_COUNT_START, LW_RELAXED);
    lw_store(&admission->released, LW_COUNT_START, LW_RELAXED);
}

/* Hold the lane's lock, for this and the thaw. True if it was frozen already. */
static inline bool lw_admission_freeze(struct lw_admission *admission)
{
    return lw_fetch_or(&admission->admitted, LW_ADMIT_LOCKED, LW_RELAXED) & LW_ADMIT_LOCKED;
}

static inline void lw_admission_thaw(struct lw_admission *admission)
{
    /* Release: pairs with the compare-and-set in lw_admit(). */
    lw_fetch_and(&admission->admitted, ~(uint64_t)LW_ADMIT_LOCKED, LW_RELEASE);
}

static inline int64_t lw_count_between(uint64_t earlier, uint64_t later)
{
    return (int64_t)((later | LW_COUNT_FLAGS) - (earlier | LW_COUNT_FLAGS)) >> 3;
}

static inline int64_t lw_admission_limit(struct lw_admission *admission, enum lw_standing standing)
{
    int64_t capacity = lw_load(&admission->capacity, LW_RELAXED);
    /* Seq_cst: pairs with lw_lane_relieve(); it sees LW_RELEASE_EACH, or a waiter sees the relief.
     */
    return standing == LW_NEW_WORK
               ? capacity - lw_load_unannotated(&admission->pressure, LW_SEQ_CST)
               : capacity;
}

/* Takes room for up to wanted tasks, unless one of the flags in barred is set. Returns how many,
 * and in *ticket the word that it found. Unless exact, it may miss room that was freed lately. */
static inline size_t lw_admit_if(struct lw_admission *admission, size_t wanted,
                                 enum lw_standing standing, uint64_t barred, bool exact,
                                 uint64_t *ticket)
{
    for (unsigned losses = 0;; losses += losses < 4) {
        uint64_t admitted = lw_load(&admission->admitted, LW_RELAXED);
        *ticket = admitted;
        if (lw_unlikely(admitted & barred))
            return 0;

        int64_t limit = lw_admission_limit(admission, standing);
        /* Acquire: pairs with the store below, which passes on what its load acquired. */
        uint64_t seen = lw_load_unannotated(&admission->released_seen, LW_ACQUIRE);
        int64_t room = limit - lw_count_between(seen, admitted);
        if (lw_unlikely(room < (int64_t)wanted)) {
            if (!exact)
                return 0;
            /* Acquire: pairs with lw_release(), so an entry is out before its room is reused. */
            seen = lw_load(&admission->released, LW_ACQUIRE);
            room = limit - lw_count_between(seen, admitted);
            if (room <= 0)
                return 0;
            /* Release: pairs with the load of released_seen above. */
            lw_store(&admission->released_seen, seen, LW_RELEASE);
        }

        size_t granted = room < (int64_t)wanted ? (size_t)room : wanted;
        /* Seq_cst: pairs with lw_admission_has_entries(); a worker about to park sees this post, or
         * our notify sees the worker. It also acquires the FIFOs and level bits from a thaw. */
        if (lw_likely(lw_cas_unannotated(&admission->admitted, &admitted,
                                         admitted + granted * LW_COUNT_ONE, LW_SEQ_CST,
                                         LW_RELAXED)))
            return granted;
        /* Letting the winner keep the line for a few more posts beats passing it back and forth. */
        lw_spin(UINT64_C(250) << losses);
    }
}

static inline size_t lw_admit(struct lw_admission *admission, size_t wanted,
                              enum lw_standing standing, uint64_t barred, uint64_t *ticket)
{
    return lw_admit_if(admission, wanted, standing, barred, true, ticket);
}

/* For new work that reads only the producers' cache line. All or none. */
static inline bool lw_admit_at_once(struct lw_admission *admission, size_t wanted, uint64_t *ticket)
{
    return lw_admit_if(admission, wanted, LW_NEW_WORK, LW_COUNT_FLAGS, false, ticket) != 0;
}

/* Gives back one task's room. Returns the word that it found, for its flags. */
static inline uint64_t lw_release(struct lw_admission *admission)
{
    /* Release: pairs with the load of released in lw_admit(). Seq_cst: pairs with the one in
     * lw_admission_depth(); whoever wants the lane idle sees this, or we see that wish. */
    return lw_fetch_add_unannotated(&admission->released, LW_COUNT_ONE, LW_SEQ_CST);
}

/* Never negative, and never less than the tasks that stayed inside for the whole call. */
static inline int64_t lw_admission_depth(struct lw_admission *admission)
{
    /* Seq_cst: pairs with lw_release(). Each release counted here is also counted as admitted. */
    uint64_t released = lw_load(&admission->released, LW_SEQ_CST);
    /* Seq_cst: pairs with the compare-and-set in lw_admit(). */
    return lw_count_between(released, lw_load(&admission->admitted, LW_SEQ_CST));
}

/* The opposite bound: never more than were inside at once, so never above the capacity. */
static inline int64_t lw_admission_occupancy(struct lw_admission *admission)
{
    /* Acquire: pairs with lw_admit(), so we see the releases that made room for these. */
    uint64_t admitted = lw_load(&admission->admitted, LW_ACQUIRE);
    int64_t depth = lw_count_between(lw_load(&admission->released, LW_RELAXED), admitted);
    return depth > 0 ? depth : 0;
}

/* Entries in the FIFOs or on their way there. A refund counts as dead before it is released. */
static inline int64_t lw_admission_entries(struct lw_admission *admission)
{
    int64_t depth = lw_admission_depth(admission);
    return depth + lw_load(&admission->dead, LW_RELAXED);
}

static inline bool lw_admission_has_entries(struct lw_admission *admission)
{
    return lw_admission_entries(admission) > 0;
}

/* The FIFOs have space for as many dead entries as live ones. */
static inline bool lw_admission_reserve_dead(struct lw_admission *admission)
{
    int64_t dead = lw_load(&admission->dead, LW_RELAXED);
    /* Acquire: pairs with lw_admission_forget_dead(), so the dead entry before ours is out. */
    while (dead < lw_load(&admission->capacity, LW_RELAXED))
        if (lw_cas(&admission->dead, &dead, dead + 1, LW_ACQUIRE, LW_RELAXED))
            return true;
    return false;
}

static inline void lw_admission_forget_dead(struct lw_admission *admission)
{
    /* Release: pairs with lw_admission_reserve_dead(). */
    lw_fetch_sub(&admission->dead, 1, LW_RELEASE);
}

#endif
