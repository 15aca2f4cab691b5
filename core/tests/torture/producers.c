#include "torture.h"

enum { BATCH = 48 };

static lw_status post_some(struct actor *actor)
{
    void *args[BATCH];
    size_t count = roll(actor, 8) ? 1 : 1 + roll(actor, BATCH);
    for (size_t i = 0; i < count; i++)
        args[i] = token_take(actor->purse, PLAIN_POST);
    lw_lane *lane = this_round.plain;
    lw_priority priority = any_priority(actor);
    size_t taken = 0;
    lw_status status;
    if (count == 1) {
        status = lw_post(lane, priority, token_run, args[0], token_free);
        taken = status == LW_OK;
    } else {
        status = lw_post_batch(lane, priority, token_run, args, count, token_free, &taken);
    }
    assert_int_equal(status == LW_OK, taken == count);
    actor->purse->tally.refused_posts += status != LW_OK;
    while (taken < count)
        token_return(args[taken++]);
    return status;
}

static void wait_for_room(lw_lane *lane)
{
    lw_later *room = lw_lane_has_room(lane);
    assert_ok(lw_await(room, LW_FOREVER, NULL));
    if (error_now(room) != LW_OK)
        sleep_for(LW_US(200));
}

void *post_plainly(void *arg)
{
    struct actor *actor = arg;
    become_freezable();
    for (size_t i = 1; !count_of(&this_round.ended); i++)
        if (post_some(actor) != LW_OK || i % 256 == 0)
            wait_for_room(this_round.plain);
    return NULL;
}

/* Chains */

static lw_result run_source(void *token)
{
    token_run(token);
    return as_number(token) % 34 ? give(NULL) : lw_fail(USER_ERROR, "as planned");
}

/* Returning the argument makes it the value. */
static lw_result run_source_with_value(void *token)
{
    token_run(token);
    return give(token);
}

static lw_later *empty_mailbox(size_t index)
{
    /* Acq_rel: pairs with the other exchanges, to pass the reference along. */
    return lw_exchange(&this_round.to_cancel[index % MAILBOXES], NULL, LW_ACQ_REL);
}

/* Sends the guards along a chain that other threads are settling. */
static lw_result run_source_that_awaits(void *token)
{
    lw_later *later = empty_mailbox(as_number(token) / sizeof(struct token));
    lw_status status = later ? lw_await(later, LW_US(50), NULL) : LW_OK;
    assert_true(status == LW_OK || status == LW_TIMED_OUT || status == LW_WOULD_DEADLOCK ||
                status == LW_MAIN_THREAD_BLOCKED);
    lw_unref(later);
    return run_source(token);
}

static void keep_promise(void *promise)
{
    lw_promise_settle(promise, give(NULL));
}

static lw_later *promised_source(void)
{
    struct open_later source = open_later(this_round.runtime);
    if (lw_post(this_round.aside, LW_NORMAL, do_nothing, source.promise, keep_promise) != LW_OK)
        keep_promise(source.promise);
    return source.later;
}

static lw_result run_map(void *value, void *token)
{
    token_run(token);
    if (value)
        token_touch(value);
    return give(value);
}

static lw_result run_recover(lw_result failure, void *token)
{
    assert_true(failure.error != LW_OK && failure.error != LW_CANCELLED);
    token_run(token);
    return give(NULL);
}

static lw_result touch_borrowed(void *value, void *borrowed)
{
    (void)value;
    token_touch(borrowed);
    return give(NULL);
}

static lw_later *run_flat_map(void *value, void *token)
{
    run_map(value, token);
    lw_later *start = lw_settled(give(NULL));
    lw_lane *lane = as_number(token) % 6 ? this_round.aside : NULL;
    return lw_map(start, lane, touch_borrowed, value ? value : token, NULL);
}

static lw_result forget_value(void *value, void *arg)
{
    (void)value;
    return give(arg);
}

static void run_callback(lw_result result, void *token)
{
    run_map(result.error ? NULL : result.value, token);
}

static void run_repeat(void *token)
{
    token_touch(token);
}

static lw_later *any_source(struct actor *actor)
{
    if (roll(actor, 16) == 0)
        return promised_source();
    lw_lane *lane = any_lane(actor);
    lw_task_fn run = roll(actor, 2) ? run_source_with_value : run_source;
    if (roll(actor, 16) == 0)
        run = run_source_that_awaits;
    struct token *token = token_take(actor->purse, LANED_WORK);
    if (roll(actor, 8) == 0)
        return lw_after(lane, any_priority(actor), roll(actor, 200000), run, token, token_free);
    return lw_submit(lane, any_priority(actor), run, token, token_free);
}

static lw_later *gather_two(struct actor *actor, lw_later *chain)
{
    static lw_later *(*const gatherers[])(lw_later *const *, size_t) = {lw_all, lw_all_settled,
                                                                        lw_any};
    lw_later *sources[] = {chain, roll(actor, 2) ? any_source(actor) : lw_ref(chain)};
    return lw_map(gatherers[roll(actor, 3)](sources, 2), NULL, forget_value, NULL, NULL);
}

static lw_later *add_callback(struct actor *actor, lw_later *chain)
{
    /* The further reference keeps a failed Later from getting the address of the source. */
    lw_later *result = lw_on_done(lw_ref(chain), this_round.chained[roll(actor, 2)], run_callback,
                                  token_take(actor->purse, CALLBACK), token_free);
    if (result != chain) {
        assert_int_equal(error_now(lw_ref(result)), LW_CLOSED);
        actor->purse->tally.refused_callbacks++;
    }
    lw_unref(chain);
    return result;
}

static lw_later *extend(struct actor *actor, lw_later *chain)
{
    uint32_t kind = roll(actor, 10);
    if (kind == 0)
        return gather_two(actor, chain);
    if (kind == 1)
        return roll(actor, 4) ? lw_timeout(chain, roll(actor, 2000000)) : lw_shield(chain);
    if (kind <= 3)
        return add_callback(actor, chain);
    lw_lane *lane = roll(actor, 4) ? any_lane(actor) : NULL;
    struct token *token = token_take(actor->purse, lane ? LANED_WORK : UNCOUNTED);
    if (kind == 4)
        return lw_recover(chain, lane, run_recover, token, token_free);
    if (kind == 5)
        return lw_flat_map(chain, lane, run_flat_map, token, token_free);
    return lw_map(chain, lane, run_map, token, token_free);
}

static void hand_to_canceller(struct actor *actor, lw_later *later)
{
    /* Acq_rel: pairs with the other exchanges, to pass the reference along. */
    later = lw_exchange(&this_round.to_cancel[roll(actor, MAILBOXES)], later, LW_ACQ_REL);
    lw_cancel(later);
    lw_unref(later);
}

static void build_chain(struct actor *actor, bool awaits)
{
    lw_later *chain = any_source(actor);
    for (uint32_t links = roll(actor, 5); links > 0; links--) {
        if (roll(actor, 8) == 0)
            hand_to_canceller(actor, lw_ref(chain));
        chain = extend(actor, chain);
        actor->purse->tally.late_links += count_of(&this_round.ending);
    }
    lw_result result = {0};
    if (awaits)
        assert_ok(lw_await(chain, LW_FOREVER, &result));
    if (!result.error && result.value)
        token_touch(result.value);
    if (roll(actor, 4) == 0)
        hand_to_canceller(actor, chain);
    else
        lw_unref(chain);
}

void *build_chains(void *arg)
{
    struct actor *actor = arg;
    become_freezable();
    while (!count_of(&this_round.ended)) {
        lw_later *repeat = lw_every(this_round.aside, LW_NORMAL, LW_US(20) + roll(actor, 500000),
                                    run_repeat, token_take(actor->purse, UNCOUNTED), token_free);
        for (uint32_t chains = 1 + roll(actor, 100); chains > 0; chains--)
            build_chain(actor, chains == 1);
        lw_cancel(repeat);
        lw_unref(repeat);
        wait_for_room(this_round.chained[roll(actor, 2)]);
        sleep_for(roll(actor, 1000000));
    }
    return NULL;
}

void *cancel_chains(void *arg)
{
    struct actor *actor = arg;
    become_freezable();
    while (!count_of(&this_round.ended)) {
        for (size_t i = 0; i < MAILBOXES; i++) {
            lw_later *later = empty_mailbox(i);
            this_round.cancels += lw_cancel(later);
            lw_unref(later);
        }
        sleep_for(roll(actor, 1000000));
    }
    return NULL;
}
