/* A refusal never causes another. */
#include "support.h"

static void tick_until_idle(struct rig *rig)
{
    while (metrics_of(rig->main).pending)
        assert_ok(lw_main_drain(rig->runtime));
}

static void count_refusal(lw_result result, void *count)
{
    assert_status(result.error, LW_REJECTED);
    count_up(count);
}

TEST(the_callbacks_of_refused_jobs_take_no_room_anywhere)
{
    enum { REFUSALS = 50 };
    lw_config *config = rig_config(1, 1, LW_REJECT);
    set_config(config, "main.queue-capacity", "1");
    struct rig rig = open_rig_with(config);
    struct gate gate = {0};
    struct probe on_lane = {0};
    struct probe on_main = {0};
    counter answers = 0;
    hold_workers(rig.lane, &gate, 1);
    assert_ok(lw_post(rig.lane, LW_NORMAL, do_nothing, NULL, NULL));
    for (int i = 0; i < REFUSALS; i++)
        lw_finally(lw_submit(rig.lane, LW_NORMAL, give, NULL, NULL), rig.main, count_refusal,
                   (void *)&answers, NULL);
    gate_open(&gate);
    wait_until_idle(rig.lane);

    assert_ok(post_probe(rig.lane, LW_NORMAL, &on_lane));
    assert_ok(post_probe(rig.main, LW_NORMAL, &on_main));
    tick_until_idle(&rig);
    assert_int_equal(count_of(&answers), REFUSALS);
    close_runtime(rig.runtime, LW_OK);
    assert_spent(&on_lane, 1);
    assert_spent(&on_main, 1);
}

static void take_long_to_answer(lw_result result, void *count)
{
    count_refusal(result, count);
    advance_clock(HOURS(1));
}

static lw_result read_count(void *count)
{
    return give(as_pointer(count_of(count)));
}

TEST(slow_answers_to_refusals_do_not_hold_up_accepted_work)
{
    struct rig rig = open_rig(1, 1, LW_REJECT);
    struct gate gate = {0};
    counter answers = 0;
    hold_workers(rig.lane, &gate, 1);
    lw_later *accepted = lw_submit(rig.lane, LW_NORMAL, read_count, (void *)&answers, NULL);
    for (int i = 0; i < 10; i++)
        lw_finally(lw_submit(rig.lane, LW_NORMAL, give, NULL, NULL), rig.lane, take_long_to_answer,
                   (void *)&answers, NULL);
    gate_open(&gate);
    assert_in_range(finish_number(accepted), 0, 1);
    close_runtime(rig.runtime, LW_OK);
    assert_int_equal(count_of(&answers), 10);
}

#if !INSTRUMENTED
TEST(waiting_answers_have_a_limit)
{
    enum { LIMIT = 1048576 };
    struct rig rig = open_rig(1, 1, LW_DROP_LOWEST);
    struct gate gate = {0};
    struct probe beyond = {0};
    struct probe evicted = {0};
    counter answers = 0;
    hold_workers(rig.lane, &gate, 1);
    lw_finally(lw_submit(rig.lane, LW_NORMAL, give, NULL, NULL), rig.main, probe_done, &evicted,
               probe_free);
    for (int i = 0; i < LIMIT; i++)
        lw_finally(lw_submit(rig.lane, LW_NORMAL, give, NULL, NULL), rig.main, count_refusal,
                   (void *)&answers, NULL);
    lw_later *refused = lw_submit(rig.lane, LW_NORMAL, give, NULL, NULL);
    assert_status(error_now(lw_on_done(refused, rig.main, probe_done, &beyond, probe_free)),
                  LW_NO_MEMORY);
    assert_spent(&beyond, 0);
    assert_int_equal(metrics_of(rig.main).rejected, 1);
    assert_true(logged("\"main\"") > 0);

    /* One that was added before its job was evicted now needs room, as accepted work does. */
    assert_ok(lw_post(rig.lane, LW_HIGH, do_nothing, NULL, NULL));
    assert_int_equal(metrics_of(rig.main).waiting, LIMIT);
    assert_int_equal(metrics_of(rig.main).depth, 1);
    gate_open(&gate);
    tick_until_idle(&rig);
    assert_spent(&evicted, 1);
    assert_status(evicted.error, LW_CANCELLED);
    assert_int_equal(count_of(&answers), LIMIT);
    close_runtime(rig.runtime, LW_OK);
}
#endif
