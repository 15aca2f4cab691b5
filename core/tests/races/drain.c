/* What the drain of a shutdown waits for, and what it lets in meanwhile. */
#include "support.h"
#include "unlock.h"

static struct rig rig;

static void open_with_short_drain(void)
{
    lw_config *config = rig_config(1, 8, LW_REJECT);
    set_config(config, "shutdown.drain-ms", "50");
    rig = open_rig_with(config);
}

TEST(a_promise_whose_shields_have_all_been_cancelled_does_not_hold_up_the_drain)
{
    open_with_short_drain();
    struct open_later stopping = open_later(rig.runtime);
    for (int i = 0; i < 3; i++) {
        lw_later *either[] = {lw_shield(lw_ref(stopping.later)), lw_settled(lw_ok(NULL, NULL))};
        assert_ok(finish(lw_any(either, COUNT_OF(either))));
    }
    close_runtime(rig.runtime, LW_OK);
    assert_false(lw_promise_settle(stopping.promise, lw_ok(NULL, NULL)));
    lw_unref(stopping.later);
}

TEST(a_promise_with_one_live_shield_among_cancelled_ones_is_unfinished_work)
{
    open_with_short_drain();
    struct open_later shared = open_later(rig.runtime);
    lw_later *live = lw_shield(lw_ref(shared.later));
    lw_later *dead = lw_shield(shared.later);
    assert_true(lw_cancel(dead));
    close_runtime(rig.runtime, LW_CANCELLED);
    assert_status(error_now(live), LW_CANCELLED);
    assert_false(lw_promise_settle(shared.promise, lw_ok(NULL, NULL)));
    lw_unref(dead);
}

TEST(an_endless_drain_does_not_wait_for_a_timer_that_never_falls_due)
{
    rig = open_rig(1, 8, LW_REJECT);
    lw_later *never = lw_after(rig.lane, LW_NORMAL, LW_FOREVER, give, NULL, NULL);
    struct shutdown shutdown;
    start_shutdown(&shutdown, rig.runtime);
    assert_status(finish(never), LW_CANCELLED);
    assert_status(finish_shutdown(&shutdown), LW_CANCELLED);
    close_runtime(rig.runtime, LW_OK);
}

static lw_result pass_gate(void *value, void *gate)
{
    gate_pass(gate);
    return lw_ok(value, NULL);
}

TEST(the_drain_finishes_a_chain_that_begins_when_a_lane_falls_idle)
{
    rig = open_rig(1, 8, LW_REJECT);
    struct gate task = {0};
    struct gate stage = {0};
    hold_workers(rig.lane, &task, 1);
    lw_later *chain = lw_map(lw_lane_idle(rig.lane), NULL, pass_gate, &stage, NULL);
    chain = lw_map(chain, rig.other, add, as_pointer(7), NULL);
    gate_open(&task);
    EVENTUALLY(count_of(&stage.arrived));

    struct shutdown shutdown;
    start_shutdown(&shutdown, rig.runtime);
    sleep_for(LW_MS(20)); /* time for it to go wrong */
    gate_open(&stage);
    assert_int_equal(finish_number(chain), 7);
    assert_ok(finish_shutdown(&shutdown));
    close_runtime(rig.runtime, LW_OK);
}

TEST(a_main_thread_that_joins_another_threads_shutdown_drains_the_main_lane)
{
    lw_config *config = rig_config(1, 8, LW_REJECT);
    set_config(config, "shutdown.drain-ms", "10000");
    rig = open_rig_with(config);
    struct probe probe = {0};
    assert_ok(lw_main_bind(rig.runtime));
    assert_ok(post_probe(rig.main, LW_NORMAL, &probe));

    struct shutdown shutdown;
    start_shutdown(&shutdown, rig.runtime);
    assert_ok(lw_shutdown(rig.runtime));
    assert_ok(finish_shutdown(&shutdown));
    assert_spent(&probe, 1);
    assert_true(pthread_equal(probe.thread, pthread_self()));
    close_runtime(rig.runtime, LW_OK);
}

static struct probe newcomer;

static void post_newcomer(void)
{
    assert_ok(post_probe(rig.lane, LW_NORMAL, &newcomer));
}

static void post_as_a_stage_enters(void *gate)
{
    gate_pass(gate);
    lw_later *source = lw_settled(lw_ok(NULL, NULL));
    after_unlock = post_newcomer;
    lw_unref(lw_map(source, rig.lane, add, NULL, NULL));
}

TEST(a_stage_on_its_way_into_an_empty_lane_does_not_make_it_look_full)
{
    rig = open_rig(1, 8, LW_REJECT);
    struct gate gate = {0};
    assert_ok(lw_post(rig.other, LW_NORMAL, post_as_a_stage_enters, &gate, NULL));
    struct shutdown shutdown;
    start_shutdown(&shutdown, rig.runtime);
    gate_open(&gate);
    assert_ok(finish_shutdown(&shutdown));
    assert_spent(&newcomer, 1);
    close_runtime(rig.runtime, LW_OK);
}
