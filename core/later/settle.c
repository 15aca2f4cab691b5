/* Settling a Later: claim the outcome, withdraw whatever was working towards it, publish. */
#include "later/later.h"

#include <laneway/clock.h>

/* Its work's way through a lane */

bool lw_later_move(struct lw_task *task, enum lw_place to)
{
    static const uint64_t places[] = {[LW_HELD] = LW_OWNED,
                                      [LW_RUNNING] = LW_OWNED | LW_STARTED,
                                      [LW_QUEUED] = LW_IN_FIFO,
                                      [LW_LISTED] = LW_ON_LIST,
                                      [LW_ARMED] = LW_ON_TIMER};
    lw_later *later = lw_later_of(task);
    uint64_t state = lw_load(&later->state, LW_RELAXED);
    if (task->flags & LW_TASK_UNSEEN) {
        task->flags &= (uint8_t)~LW_TASK_UNSEEN;
        lw_store(&later->state, (state & ~(uint64_t)LW_PLACES) | places[to], LW_RELAXED);
        return true;
    }
    /* Release: pairs with the claim that takes the work over. Whoever moves it next was handed it
     * by a queue, a lock or a link. */
    while (!(state & LW_CLAIMED)) {
        LW_CHECK(state & LW_PLACES);
        if (lw_cas(&later->state, &state, (state & ~(uint64_t)LW_PLACES) | places[to], LW_RELEASE,
                   LW_RELAXED))
            return true;
    }
    return false;
}

bool lw_later_own(lw_later *later)
{
    uint64_t state = lw_load(&later->state, LW_RELAXED);
    while (!(state & (LW_CLAIMED | LW_OWNED)))
        if (lw_cas(&later->state, &state, state | LW_OWNED, LW_RELAXED, LW_RELAXED))
            return true;
    return false;
}

bool lw_later_refund(struct lw_task *task)
{
    /* Release: pairs with lw_later_forget(), whose caller forgets the dead entry that we reserved.
     * Unmodelled: in the model, writes to a word land in the order in which they ran. */
    return lw_fetch_or(&lw_later_of(task)->state, LW_REFUNDED, LW_RELEASE) & LW_IN_FIFO;
}

bool lw_later_forget(struct lw_task *task, struct lw_worklist *list)
{
    lw_later *later = lw_later_of(task);
    /* Acq_rel: as in lw_later_let_go(), and pairs with lw_later_refund(). */
    uint64_t state = lw_fetch_sub(&later->state, LW_IN_FIFO, LW_ACQ_REL);
    LW_CHECK(state & LW_IN_FIFO && state & LW_CLAIMED);
    if (lw_is_unkept(state - LW_IN_FIFO))
        lw_later_destroy(later, list);
    return state & LW_REFUNDED;
}

bool lw_later_is_cancelled(struct lw_task *task)
{
    return lw_later_is_claimed(lw_later_of(task));
}

/* Publishing */

/* The caller gives up its hold. If it stops the Later too and there are no subscribers, this is the
 * last touch, so a waiter's lw_unref frees the value there and then. False, with nothing changed,
 * if it was to claim the outcome as well and another has. */
static bool announce(lw_later *later, bool claims, bool stops, struct lw_worklist *list)
{
    uint64_t before = lw_load(&later->state, LW_RELAXED);
    uint64_t after;
    do {
        if (claims && before & LW_CLAIMED)
            return false;
        LW_CHECK(!(before & LW_PUBLISHED) && (!stops || lw_holds_in(before) == 1));
        after = before | LW_CLAIMED | LW_PUBLISHED | (before & LW_CROWDED ? LW_FIRING : 0);
        after -= stops ? LW_HOLD + LW_UNSTOPPED : 0;
        /* Acq_rel: releases the result to all who see LW_PUBLISHED, and pairs with the setting of
         * LW_SUBSCRIBED and LW_AWAITED, and with lw_later_let_go(). */
    } while (!lw_cas(&later->state, &before, after, LW_ACQ_REL, LW_RELAXED));

    if (before & LW_AWAITED)
        lw_later_wake_waiters(later);
    if (before & LW_SUBSCRIBED)
        lw_later_fire_links(later, before, stops, list);
    else if (lw_is_unkept(after))
        lw_later_destroy(later, list);
    if (!stops)
        lw_later_drop_hold(later, list);
    return true;
}

/* If the caller's hold is the last, the argument is freed before anyone wakes. */
static void publish(lw_later *later, struct lw_worklist *list)
{
    uint64_t state = lw_later_state(later);
    bool stops = lw_holds_in(state) == 1 && lw_worklist_may_call(list) &&
                 !(state & LW_FORCED && later->task.flags & LW_HAS_RESULT);
    if (stops)
        lw_later_release_work(later, list);
    announce(later, false, stops, list);
}

static void publish_step(struct lw_step *step, struct lw_worklist *list)
{
    publish(lw_later_of_step(step), list);
}

/* Cancelling */

/* NOLINTNEXTLINE(misc-no-recursion): what it cancels goes on through the work list */
static void lose_interest(lw_later *later, struct lw_worklist *list)
{
    struct lw_link *links;
    size_t count = lw_later_sources(later, lw_load(&later->state, LW_RELAXED), &links);
    for (struct lw_link *link = links; count > 0; count--, link++) {
        if (!link->is_dependent || !link->source)
            continue;
        lw_later_lose_follower(link->source);
        if (lw_later_drop_dependent(link->source))
            lw_later_force(link->source, LW_CANCELLED, 0, list);
    }
}

/* What it cancels upstream goes ahead of it, so that a waiter finds the whole chain settled. */
static void wind_up(struct lw_step *step, struct lw_worklist *list)
{
    lw_worklist_add_first(list, step, publish_step);
    lose_interest(lw_later_of_step(step), list);
}

void lw_later_abandon(lw_later *later, struct lw_worklist *list)
{
    LW_CHECK(lw_later_is_claimed(later));
    lose_interest(later, list);
    lw_later_drop_hold(later, list);
}

/* Was work done for it, or for its job, that its deadline has now made useless? */
static bool has_wasted_work(lw_later *later, uint64_t state)
{
    uint64_t deadline = lw_load(&later->task.deadline, LW_RELAXED);
    return deadline != LW_FOREVER && lw_task_has_lane(&later->task) &&
           (state & LW_STARTED ||
            (state & (LW_IN_FIFO | LW_ON_LIST) && !(later->task.flags & LW_TASK_BEGINS_JOB))) &&
           lw_now() >= deadline;
}

bool lw_later_force(lw_later *later, int error, uint64_t unless, struct lw_worklist *list)
{
    const struct lw_later_kind *kind = lw_kind_of(later);
    uint64_t state = lw_load(&later->state, LW_RELAXED);
    uint64_t hold;
    do {
        if (state & (LW_CLAIMED | unless))
            return false;
        /* An owner keeps its own hold, so we need one with which to publish. */
        hold = state & LW_OWNED && !kind->settles_when_stopped ? LW_HOLD : 0;
        /* Acquire: pairs with lw_later_move(), since the work may now be ours. */
    } while (!lw_cas(&later->state, &state, (state | LW_CLAIMED | LW_FORCED) + hold, LW_ACQUIRE,
                     LW_RELAXED));
    if (has_wasted_work(later, state))
        lw_task_note_waste(&later->task, state & LW_STARTED);
    if (hold) {
        LW_CHECK(error == LW_CANCELLED);
        publish(later, list);
        return true;
    }
    if (!(state & LW_OWNED))
        later->task.error = error;
    if (state & (LW_IN_FIFO | LW_ON_LIST))
        lw_task_withdraw(&later->task, state & LW_IN_FIFO ? LW_QUEUED : LW_LISTED, list);
    bool is_ours = !kind->withdraw || kind->withdraw(later, state, list);
    if (kind->settles_when_stopped)
        return true;
    /* A free function may cancel the next in turn, and only a work list bounds that depth. */
    if (is_ours && (kind->is_follower || kind->sources || later->free_arg))
        lw_worklist_add_first(list, &later->task.step, wind_up);
    else
        publish(later, list);
    return true;
}

bool lw_later_cancel(struct lw_task *task, struct lw_worklist *list)
{
    return lw_later_force(lw_later_of(task), LW_CANCELLED, 0, list);
}

/* Flattened, since calls would be a third of the instructions of cancelling a timer. */
__attribute__((flatten)) bool lw_cancel(lw_later *later)
{
    struct lw_worklist list = {0};
    bool settled = later && lw_later_cancel(&later->task, &list);
    lw_worklist_run(&list);
    return settled;
}

/* Finishing */

lw_result lw_ok_new_ref(void *value, lw_free_fn free_value)
{
    lw_this_thread.fresh_ref = value;
    return lw_ok(value, free_value);
}

bool lw_result_is_new_ref(lw_result result)
{
    bool is_new = result.value && result.value == lw_this_thread.fresh_ref;
    if (is_new)
        lw_this_thread.fresh_ref = NULL;
    return is_new;
}

/* A reference to the owner of lender's value. A lender that only we can read gives up its own, so
 * that lw_take does not count it in the moment before it is freed. */
static lw_later *borrow(lw_later *lender, bool is_still_lent)
{
    lw_later *owner = lw_later_value_owner(lender);
    if (owner == lender || is_still_lent || !lw_later_has_one_ref(lender))
        return lw_ref(owner);
    lender->task.value_owner = NULL;
    return owner;
}

/* lender, if not NULL, is the source whose result this is. */
static void store_result(lw_later *later, lw_result result, lw_later *lender)
{
    struct lw_task *task = &later->task;
    const struct lw_later_kind *kind = lw_kind_of(later);
    bool is_own = !lender && lw_result_is_new_ref(result);
    if (lender && !lw_later_value_owner(lender))
        lender = NULL;
    /* A result with a value comes only after the input has settled. */
    lw_later *input = kind->is_follower ? lw_follower_input(later) : NULL;
    if (!lender && !is_own && result.value && input && lw_later_value_owner(input) &&
        result.value == lw_later_outcome(input).value)
        lender = input;
    if (!lender && !is_own && result.value && result.value == later->arg && later->free_arg) {
        result.free_value = result.free_value ? result.free_value : later->free_arg;
        later->free_arg = NULL;
    }
    task->error = result.error;
    task->value = result.value;
    if (lender)
        task->value_owner = borrow(lender, kind->task.leads_job && lender == input);
    else
        task->free_value = result.free_value;
    if (lender || result.free_value)
        task->flags |= LW_HAS_RESULT | (lender ? LW_BORROWS : 0);
}

static bool conclude(lw_later *later, struct lw_worklist *list)
{
    uint64_t state = lw_later_state(later);
    LW_CHECK(state & LW_OWNED);
    if (lw_unlikely(lw_kind_of(later)->settles_when_stopped)) {
        lw_fetch_or(&later->state, LW_CLAIMED, LW_RELAXED);
        publish(later, list);
        return true;
    }
    /* With one hold its sources have stopped, and no search can enter a Later that is owned. */
    if (lw_likely(lw_holds_in(state) == 1 && !(state & (LW_CLAIMED | LW_SHOWS_INNER)) &&
                  lw_worklist_may_call(list))) {
        lw_later_release_work(later, list);
        if (lw_likely(announce(later, true, true, list)))
            return true;
    } else if (!(lw_fetch_or(&later->state, LW_CLAIMED, LW_RELAXED) & LW_CLAIMED)) {
        lw_worklist_add_first(list, &later->task.step, wind_up);
        return true;
    }
    lw_later_abandon(later, list);
    return false;
}

bool lw_later_finish(lw_later *later, lw_result result, struct lw_worklist *list)
{
    store_result(later, result, NULL);
    return conclude(later, list);
}

void lw_later_pass(lw_later *later, lw_later *source, struct lw_worklist *list)
{
    store_result(later, lw_later_outcome(source), source);
    conclude(later, list);
}

void lw_later_finish_task(struct lw_task *task, lw_result result, struct lw_worklist *list)
{
    lw_later_finish(lw_later_of(task), result, list);
}

static void finish_dropped(struct lw_step *step, struct lw_worklist *list)
{
    lw_later *later = lw_later_of_step(step);
    lw_later_finish(later, (lw_result){.error = later->task.error}, list);
}

void lw_later_drop(struct lw_task *task, int error, struct lw_worklist *list)
{
    lw_later *later = lw_later_of(task);
    /* A timer that was cancelled while its shard was busy comes back this way, with no owner. */
    if (!(lw_load(&later->state, LW_RELAXED) & LW_OWNED)) {
        lw_later_abandon(later, list);
        return;
    }
    task->error = error;
    lw_worklist_add(list, &task->step, finish_dropped);
}
