/* One thread's pending forks. The owner pushes and pops the youngest, and thieves take the oldest.
 * The forks are linked through the owner's stack, so there is no limit and nothing to allocate.
 *
 * This is Cilk-5's THE protocol (Frigo, Leiserson and Randall, 1998). The owner lowers pushed and
 * then reads claimed; a thief, holding the latch, raises claimed and then reads pushed. All four
 * are seq_cst, so when both want the last fork at least one sees the other. A thief then backs
 * down, and an owner asks again under the latch. So a fork that a thief has claimed stays on its
 * owner's stack, and the thief may look at it before it decides.
 *
 * Those two fences are most of a join's cost, so an owner that forks very often makes them light
 * for all but its oldest few forks: see base/fence.h. */
#ifndef LW_SCATTER_DEQUE_H
#define LW_SCATTER_DEQUE_H

#include "base/fence.h"
#include "base/latch.h"
#include "scatter/activation.h"
#include "scatter/environment.h"

struct lw_fork_link {
    struct lw_fork *younger; /* valid only while there is one */
};

enum lw_fork_state { LW_FORK_RUNNING, LW_FORK_DONE, LW_FORK_ABANDONED };

/* The second function of a join. */
struct lw_fork {
    struct lw_fork_link link;
    struct lw_fork_link *older;
    lw_run_fn run;
    void *arg;
    struct lw_environment environment;
    const struct lw_activation *activation;
    /* The owner's. */
    unsigned outer_index;
    struct lw_slot *slot;

    /* Unset until a thief takes it. */
    unsigned thief; /* its member number */
    LW_ATOMIC(int) state;
};

/* Of the forks on the stack, the oldest `stolen` are with thieves and the rest are pending. */
struct lw_deque {
    /* Written by the owner. */
    LW_ATOMIC(size_t) pushed;
    struct lw_fork_link *youngest;
    struct lw_fork_link base;
    size_t until_earned; /* fenced pushes */

    /* Written under the latch. */
    struct lw_latch latch;
    LW_ATOMIC(size_t) stolen;
    LW_ATOMIC(size_t) claimed; /* stolen, or one more while a thief decides */
    LW_ATOMIC(size_t) fenced;  /* how many of the oldest; more than stolen */
    struct lw_fork_link *last_stolen;
};

static inline void lw_deque_init(struct lw_deque *deque, size_t forks_to_earn)
{
    deque->until_earned = forks_to_earn;
    lw_store(&deque->fenced, SIZE_MAX, LW_RELAXED);
    deque->youngest = deque->last_stolen = &deque->base;
}

/* The owner, once until_earned is 0. */
static inline void lw_deque_lighten(struct lw_deque *deque, size_t forks_to_earn)
{
    deque->until_earned = forks_to_earn;
    if (!lw_latch_try(&deque->latch))
        return;
    lw_fences_lighten(&deque->fenced, lw_load(&deque->stolen, LW_RELAXED));
    lw_latch_leave(&deque->latch);
}

/* The owner, to push or pop the fork that has so many older ones. True if no thief can want that
 * fork before it sees this count. */
static inline bool lw_deque_count_lightly(struct lw_deque *deque, size_t pushed, size_t older)
{
    /* Release: pairs with lw_deque_claim. */
    lw_store(&deque->pushed, pushed, LW_RELEASE);
    return lw_fences_are_light(&deque->fenced, older);
}

/* The owner. True if no older fork is pending, so that other threads may be asleep for lack of one,
 * or if until_earned has reached 0. */
static inline bool lw_deque_push(struct lw_deque *deque, struct lw_fork *fork)
{
    size_t older = lw_load(&deque->pushed, LW_RELAXED);
    fork->older = deque->youngest;
    fork->older->younger = fork;
    deque->youngest = &fork->link;
    if (lw_deque_count_lightly(deque, older + 1, older))
        return false;
    /* Both pair with lw_deque_has_pending, so whoever sees that the older forks have gone sees this
     * one. */
    lw_store(&deque->pushed, older + 1, LW_SEQ_CST);
    return --deque->until_earned == 0 || lw_load(&deque->stolen, LW_SEQ_CST) == older;
}

/* The owner, for its youngest fork. After false it must ask lw_deque_settle. */
static inline bool lw_deque_pop(struct lw_deque *deque, const struct lw_fork *fork)
{
    size_t older = lw_load(&deque->pushed, LW_RELAXED) - 1;
    deque->youngest = fork->older;
    if (lw_deque_count_lightly(deque, older, older))
        return true;
    /* Both pair with lw_deque_claim; the load also with lw_deque_decline. */
    lw_store(&deque->pushed, older, LW_SEQ_CST);
    return lw_load(&deque->claimed, LW_SEQ_CST) <= older;
}

/* True if the fork is the owner's after all. Otherwise a thief has it, and none is pending. */
static inline bool lw_deque_settle(struct lw_deque *deque)
{
    size_t older = lw_load(&deque->pushed, LW_RELAXED);
    lw_latch_enter(&deque->latch);
    bool is_ours = lw_load(&deque->stolen, LW_RELAXED) <= older;
    if (!is_ours) {
        /* Pairs with lw_deque_has_pending. Unmodelled: as there. */
        lw_store(&deque->stolen, older, LW_SEQ_CST);
        lw_store(&deque->claimed, older, LW_RELAXED);
        deque->last_stolen = deque->youngest;
    }
    lw_latch_leave(&deque->latch);
    return is_ours;
}

/* Any thread. */
static inline bool lw_deque_has_pending(struct lw_deque *deque)
{
    /* First, and seq_cst: pairs with lw_deque_steal and lw_deque_settle, so that we then see any
     * push that this count kept from being announced. Unmodelled: in the model, the next load is
     * enough. */
    size_t stolen = lw_load(&deque->stolen, LW_SEQ_CST);
    /* Pairs with lw_deque_push. */
    return lw_load(&deque->pushed, LW_SEQ_CST) > stolen;
}

/* A thief, to give up its claim. */
static inline void lw_deque_decline(struct lw_deque *deque)
{
    /* Release: pairs with lw_deque_pop, so that we have finished looking. Unmodelled: we look only
     * at atomics. */
    lw_store(&deque->claimed, lw_load(&deque->stolen, LW_RELAXED), LW_RELEASE);
    lw_latch_leave(&deque->latch);
}

/* A thief. After true it must steal or decline the oldest pending fork, and soon. */
static inline bool lw_deque_claim(struct lw_deque *deque)
{
    if (!lw_latch_try(&deque->latch))
        return false;
    size_t stolen = lw_load(&deque->stolen, LW_RELAXED);
    /* Both pair with lw_deque_pop; the load also with lw_deque_push. */
    lw_store(&deque->claimed, stolen + 1, LW_SEQ_CST);
    if (lw_load(&deque->pushed, LW_SEQ_CST) > stolen &&
        lw_fences_cover_next(&deque->fenced, stolen))
        return true;
    lw_deque_decline(deque);
    return false;
}

static inline struct lw_fork *lw_deque_steal(struct lw_deque *deque, unsigned thief)
{
    struct lw_fork *fork = deque->last_stolen->younger;
    fork->thief = thief;
    lw_store(&fork->state, LW_FORK_RUNNING, LW_RELAXED);
    deque->last_stolen = &fork->link;
    /* Pairs with lw_deque_push. */
    lw_store(&deque->stolen, lw_load(&deque->stolen, LW_RELAXED) + 1, LW_SEQ_CST);
    lw_latch_leave(&deque->latch);
    return fork;
}

#endif
