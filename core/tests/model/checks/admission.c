/* Room in a lane: capacity, priority, eviction, cancelling and blocking. */
#include "rig.h"

#include "lane/inspect.h"

static LW_ATOMIC(uint32_t) accepted, held, let_go;

static void hold(void *unused)
{
    (void)unused;
    count_up(&held);
    wait_for(&let_go, 1);
}

/* Returns once the task has started and this thread has seen its room given back. */
static void hold_the_worker(void)
{
    EXPECT(lw_post(rig.lane, LW_CRITICAL, hold, NULL, NULL) == LW_OK);
    wait_for(&held, 1);
    while (lw_lane_pulse(rig.lane).queued)
        lw_pause();
}

static void *post_until_refused(void *unused)
{
    while (post_probe(rig.lane, LW_NORMAL) == LW_OK)
        count_up(&accepted);
    return unused;
}

CHECK(a_lane_holds_exactly_its_capacity)
{
    unsigned capacity = 1 + model_choose(3);
    open_rig((struct shape){.threads = 1, .capacity = capacity, .queue = any_queue()});
    hold_the_worker();
    race(3, post_until_refused);
    EXPECT(lw_load(&accepted, LW_RELAXED) == capacity);
    count_up(&let_go);
    close_rig();
    EXPECT(probes_run() == capacity);
}

/* Once all is quiet, no room has been lost or given back twice. */
static void expect_all_room_back(unsigned capacity)
{
    wait_for_probes();
    EXPECT(finish(lw_lane_idle(rig.lane)) == 0);
    hold_the_worker();
    lw_later *later = NULL;
    unsigned room = 0;
    for (; lw_try_submit(rig.lane, LW_NORMAL, give_nothing, NULL, NULL, &later) == LW_OK; room++)
        lw_unref(later);
    EXPECT(room == capacity);
    count_up(&let_go);
}

static void gives_room_back_once(lw_policy policy)
{
    unsigned capacity = 1 + model_choose(2);
    open_rig(
        (struct shape){.threads = 1, .capacity = capacity, .policy = policy, .queue = any_queue()});
    race(2 + model_choose(2), post_submit_and_cancel);
    expect_all_room_back(capacity);
    close_rig();
}

CHECK(evict_cancel_and_start_give_room_back_once)
{
    gives_room_back_once(LW_DROP_LOWEST);
}

CHECK(every_policy_gives_room_back_once)
{
    gives_room_back_once(any_policy());
}

static unsigned high_runs; /* the one worker's */

static void run_high(void *unused)
{
    (void)unused;
    high_runs++;
}

static void run_low(void *highs_before)
{
    EXPECT(high_runs >= (uintptr_t)highs_before);
}

static void hold_until_settled(void *later)
{
    count_up(&held);
    EXPECT(finish(later) == 0);
}

CHECK(a_worker_that_looks_after_a_post_does_not_pass_it_over)
{
    open_rig((struct shape){.threads = 1, .capacity = 4, .queue = any_queue()});
    lw_promise *promise = NULL;
    lw_later *posted = lw_promise_new(rig.runtime, &promise);
    EXPECT(lw_post(rig.lane, LW_CRITICAL, hold_until_settled, posted, NULL) == LW_OK);
    wait_for(&held, 1);
    EXPECT(lw_post(rig.lane, LW_LOW, run_low, (void *)1, NULL) == LW_OK);
    EXPECT(lw_post(rig.lane, LW_HIGH, run_high, NULL, NULL) == LW_OK);
    lw_promise_settle(promise, lw_ok(NULL, NULL));
    close_rig();
}

static void *post_at_two_levels(void *unused)
{
    EXPECT(post_probe(rig.lane, LW_HIGH) == LW_OK);
    EXPECT(post_probe(rig.lane, LW_LOW) == LW_OK);
    return unused;
}

CHECK(a_post_is_found_though_the_level_bits_are_being_cleared)
{
    open_rig((struct shape){.threads = 1 + model_choose(2), .capacity = 8, .queue = any_queue()});
    (void)post_at_two_levels(NULL);
    race(1 + model_choose(2), post_at_two_levels);
    wait_for_probes();
    close_rig();
}

static void *post_without_refusal(void *unused)
{
    for (unsigned posts = 1 + model_choose(3); posts > 0; posts--)
        EXPECT(post_slow_probe(rig.lane) == LW_OK);
    return unused;
}

CHECK(every_blocked_producer_gets_in)
{
    open_rig((struct shape){.threads = 1 + model_choose(2), .capacity = 1, .policy = LW_BLOCK});
    race(2 + model_choose(2), post_without_refusal);
    wait_for_probes();
    close_rig();
}
