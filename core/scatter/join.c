/* Fork-join. The caller offers b on its deque, runs a, and then takes b back or waits for it. */
#include "base/sanitizer.h"
#include "scatter/steal.h"

/* Such a process takes the slow way, so that the fast one has no call to save registers for. */
#ifdef LW_ORDERINGS_ARE_VISIBLE
#define SANITIZER_LISTENS false
#else
#define SANITIZER_LISTENS (lw_tsan_release != NULL)
#endif

static bool fork_has_ended(void *arg)
{
    struct lw_fork *fork = arg;
    /* Pairs with end_stint(). */
    return lw_load(&fork->state, LW_SEQ_CST) != LW_FORK_RUNNING;
}

static inline struct lw_deque *deque_of_fork(const struct lw_fork *fork)
{
    return &fork->slot->deque;
}

static inline lw_status status_in_activation(const struct lw_activation *activation)
{
    return lw_likely(activation->pool) ? LW_OK : LW_CLOSED;
}

static void await_thief(struct lw_fork *fork, bool is_unwinding)
{
    if (fork->activation->pool)
        lw_help_until_over(fork->slot, &(struct lw_join_wait){fork, fork->thief, fork_has_ended,
                                                              fork, is_unwinding});
    lw_sanitizer_acquire(&fork->state);
}

/* Work that we help with while waiting may unwind through us. */
static void outwait_thief(struct lw_fork **fork)
{
    if (*fork)
        await_thief(*fork, true);
}

__attribute__((noinline)) static lw_status join_contested(struct lw_fork *fork)
{
    if (lw_deque_settle(deque_of_fork(fork))) {
        fork->run(fork->arg);
        return status_in_activation(fork->activation);
    }
    __attribute__((cleanup(outwait_thief))) struct lw_fork *awaited = fork;
    await_thief(awaited, false);
    awaited = NULL; /* NOLINT(clang-analyzer-deadcode.DeadStores): the cleanup reads it */
    if (fork->activation->pool && lw_load(&fork->state, LW_RELAXED) == LW_FORK_ABANDONED)
        return LW_CANCELLED;
    return status_in_activation(fork->activation);
}

/* As in the serial program, b does not begin once a has unwound. If it has begun, it finishes. */
__attribute__((cold, noinline)) static void abandon_fork(struct lw_fork *fork)
{
    struct lw_deque *deque = deque_of_fork(fork);
    if (fork->activation->pool && !lw_deque_pop(deque, fork) && !lw_deque_settle(deque))
        await_thief(fork, true);
}

/* Apart from the fork, which other threads see, so that the compiler can follow it. */
struct join_guard {
    struct lw_fork *fork;
    bool is_in_a;
};

__attribute__((always_inline)) static inline void end_join(struct join_guard *guard)
{
    if (guard->is_in_a)
        abandon_fork(guard->fork);
    lw_nesting.index = guard->fork->outer_index;
}

__attribute__((noinline)) static void announce_and_run(struct lw_slot *slot, lw_run_fn a,
                                                       void *a_arg)
{
    if (slot->deque.until_earned == 0)
        lw_deque_lighten(&slot->deque, lw_pool_forks_to_earn(slot->pool));
    lw_announce_work(slot->pool, lw_load(&slot->stint, LW_RELAXED));
    a(a_arg);
}

/* All is read back from the fork after a call, which is cheaper than saving registers. */
__attribute__((always_inline)) static inline lw_status
fork_and_join(const struct lw_activation *activation, lw_run_fn a, void *a_arg, lw_run_fn b,
              void *b_arg, bool tell_sanitizer)
{
    struct lw_slot *slot = activation->slot;
    struct lw_fork fork;
    fork.run = b;
    fork.arg = b_arg;
    fork.activation = activation;
    fork.slot = slot;
    fork.outer_index = lw_nesting.index;
    lw_environment_read(&fork.environment);
    lw_nesting.index = 0;
    if (tell_sanitizer)
        lw_sanitizer_release(&fork);

    __attribute__((cleanup(end_join))) struct join_guard guard = {&fork, true};
    if (lw_unlikely(lw_deque_push(&slot->deque, &fork)))
        announce_and_run(slot, a, a_arg);
    else
        a(a_arg);
    guard.is_in_a = false;

    if (lw_unlikely(!fork.activation->pool))
        return LW_CLOSED;
    if (lw_unlikely(!lw_deque_pop(deque_of_fork(&fork), &fork)))
        return join_contested(&fork);
    fork.run(fork.arg);
    return status_in_activation(fork.activation);
}

struct join_entry {
    struct lw_activation activation;
    bool is_guest;
};

static void leave_join_entry(struct join_entry *entry)
{
    lw_activation_leave(&entry->activation);
    if (entry->is_guest)
        lw_slot_leave_as_guest(entry->activation.slot);
}

/* Any join but a plain one inside an activation with a slot in this pool. */
__attribute__((noinline)) static lw_status enter_and_join(lw_scatter *pool, lw_run_fn a,
                                                          void *a_arg, lw_run_fn b, void *b_arg)
{
    if (!pool || !a || !b)
        return LW_INVALID;
    struct lw_slot *slot = NULL;
    __attribute__((cleanup(leave_join_entry))) struct join_entry entry;
    entry.is_guest = false;
    if (lw_pool_can_share(pool)) {
        slot = lw_slot_held(pool);
        if (!slot) {
            slot = lw_pool_admit_guest(pool);
            entry.is_guest = slot != NULL;
        }
    }
    lw_activation_enter(&entry.activation, pool, slot,
                        lw_nesting.activation ? lw_nesting.activation->stop : NULL, 0);
    if (slot) {
        if (lw_pool_defers_to(pool, slot))
            lw_placement_make_way(&pool->placement);
        return fork_and_join(&entry.activation, a, a_arg, b, b_arg, true);
    }
    a(a_arg);
    if (entry.activation.pool)
        b(b_arg);
    return status_in_activation(&entry.activation);
}

lw_status lw_scatter_join(lw_scatter *pool, lw_run_fn a, void *a_arg, lw_run_fn b, void *b_arg)
{
    const struct lw_activation *activation = lw_nesting.activation;
    if (lw_unlikely(SANITIZER_LISTENS || !pool || !activation || activation->pool != pool ||
                    !activation->slot))
        return enter_and_join(pool, a, a_arg, b, b_arg);
    if (lw_unlikely(!a))
        return LW_INVALID;
    return lw_likely(b) ? fork_and_join(activation, a, a_arg, b, b_arg, false) : LW_INVALID;
}
