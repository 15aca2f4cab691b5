/* Reading a Later's result: waiting, polling and taking. */
#include "later/later.h"

#include <laneway/clock.h>

enum { PARKING_BITS = 8, MOST_SPINS_SKIPPED = 63 };

/* Waiters park here and not on the Later, which they may free before the publisher wakes them. */
static LW_ATOMIC(uint32_t) parking[1 << PARKING_BITS];

static LW_ATOMIC(uint32_t) *parking_for(const lw_later *later)
{
    return &parking[lw_later_hash(later, PARKING_BITS)];
}

void lw_later_wake_waiters(const lw_later *later)
{
    /* Release: pairs with the load in park_until_published(), which then sees LW_PUBLISHED.
     * Unmodelled: in the model, an update always reads the latest value. */
    lw_fetch_add(parking_for(later), 1, LW_RELEASE);
    lw_unpark(parking_for(later), LW_UNPARK_ALL);
}

static bool read_if_settled(lw_later *later, lw_result *out)
{
    if (!(lw_later_state(later) & LW_PUBLISHED))
        return false;
    if (!out)
        return true;
    *out = lw_later_outcome(later);
    if (out->error)
        lw_later_observe(later);
    return true;
}

/* What would settle it may be on one of this thread's own work lists. */
static bool help_until_settled(lw_later *later, lw_result *out)
{
    while (!read_if_settled(later, out))
        if (!lw_worklist_help())
            return false;
    return true;
}

bool lw_poll(lw_later *later, lw_result *out)
{
    if (!later)
        return false;
    if (read_if_settled(later, out))
        return true;
    /* To poll the same Later again and again is to wait for it. */
    bool is_waiting = lw_this_thread.polled == later;
    lw_this_thread.polled = later;
    return is_waiting && help_until_settled(later, out);
}

static void park_until_published(lw_later *later, uint64_t deadline)
{
    for (bool in_time = true; in_time;) {
        /* Acquire: pairs with lw_later_wake_waiters(). Unmodelled: as there. */
        uint32_t wakes = lw_load(parking_for(later), LW_ACQUIRE);
        /* Release: pairs with announce(), whose wake-up then comes after the load above.
         * Unmodelled: no load in the model reads a store that has yet to run. */
        if (lw_fetch_or(&later->state, LW_AWAITED, LW_RELEASE) & LW_PUBLISHED)
            return;
        in_time = lw_park(parking_for(later), wakes, deadline);
    }
}

/* Each spin that fails makes the thread skip twice as many, so long waits cost next to no CPU. */
static bool spin_until_settled(lw_later *later, uint64_t deadline)
{
    struct lw_thread *self = &lw_this_thread;
    if (self->spins_to_skip) {
        self->spins_to_skip--;
        return false;
    }
    uint64_t ends = lw_deadline(LW_AUTO_SPIN_NS);
    for (ends = deadline < ends ? deadline : ends; lw_now() < ends; lw_pause())
        if (read_if_settled(later, NULL)) {
            self->spin_penalty /= 2;
            return true;
        }
    self->spins_to_skip = self->spin_penalty;
    self->spin_penalty = (2 * self->spin_penalty + 1) & MOST_SPINS_SKIPPED;
    return false;
}

static lw_status wait_for_later(struct lw_wait *wait, bool may_spin, uint64_t deadline)
{
    if (may_spin && spin_until_settled(wait->later, deadline))
        return LW_OK;
    const struct lw_guard *guard = lw_thread_guard();
    lw_status status = guard ? guard->begin(wait) : LW_OK;
    if (status != LW_OK)
        return status;
    park_until_published(wait->later, deadline);
    if (guard)
        guard->end(wait);
    return read_if_settled(wait->later, NULL) ? LW_OK : LW_TIMED_OUT;
}

lw_status lw_await_until(lw_later *later, uint64_t time, lw_result *out)
{
    if (!later)
        return LW_INVALID;
    if (lw_thread_is_main())
        return LW_MAIN_THREAD_BLOCKED;
    if (help_until_settled(later, out))
        return LW_OK;
    struct lw_domain *found = later->task.lane ? NULL : lw_later_find_domain(later);
    struct lw_domain *domain = found ? found : lw_task_domain(&later->task);
    bool is_forked = domain && lw_domain_is_forked(domain);
    bool may_spin = domain && lw_domain_may_spin(domain);
    if (found)
        lw_domain_unref(found);
    if (is_forked)
        return LW_CLOSED;
    struct lw_wait wait = {.later = later, .is_endless = time == LW_FOREVER};
    if (lw_thread_guard() && lw_thread_guard()->needs_own_lane(&wait))
        return LW_WOULD_DEADLOCK;
    if (!lw_time_until(time))
        return LW_TIMED_OUT;

    struct lw_worklist list = {0};
    lw_later_add_dependent(later, &list);
    lw_worklist_run(&list);
    lw_status status = wait_for_later(&wait, may_spin, time);
    if (status == LW_OK)
        read_if_settled(later, out);
    else
        (void)lw_later_drop_dependent(later);
    return status;
}

lw_status lw_await(lw_later *later, uint64_t timeout_ns, lw_result *out)
{
    return lw_await_until(later, timeout_ns ? lw_deadline(timeout_ns) : 0, out);
}

/* A flat_map's argument that has become its value is lent to inner work until that stops. */
static bool is_still_lent(lw_later *owner)
{
    return owner->task.kind->leads_job && owner->task.value == owner->arg &&
           lw_later_state(owner) & LW_UNSTOPPED;
}

bool lw_take(lw_later *later, lw_result *out)
{
    if (!later || !out || !read_if_settled(later, NULL) || !lw_later_has_one_ref(later))
        return false;
    lw_later *owner = lw_later_value_owner(later);
    if (owner && (!lw_later_has_one_ref(owner) || is_still_lent(owner)))
        return false;
    read_if_settled(later, out);
    if (out->value)
        later->task.value = NULL;
    if (owner) {
        out->free_value = owner->task.free_value;
        owner->task.value = NULL;
        owner->task.free_value = NULL;
    }
    return true;
}

bool lw_take_input(lw_result *out)
{
    struct lw_task *task = lw_this_thread.role.task;
    return out && task && task->kind->take_input && task->kind->take_input(task, out);
}
