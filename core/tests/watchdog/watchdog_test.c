#include "sweeps.h"

static void stall(struct rig rig, struct gate *gate)
{
    hold_workers(rig.lane, gate, 1);
    assert_ok(lw_post(rig.lane, LW_NORMAL, do_nothing, NULL, NULL));
}

TEST(a_stall_raises_one_alarm_and_not_before_stall_seconds)
{
    struct rig rig = open_rig_with(watched_config(1));
    struct gate gate = {0};
    stall(rig, &gate);
    pass_hours(23);
    assert_int_equal(alarms(rig), 0);

    pass_time_until_alarms(rig, 1);
    assert_int_equal(logged("lane \"work\" is stalled: 1 queued, 1 busy"), 1);
    assert_int_equal(logged("lane \"work\": thread 0"), 1);
    pass_hours(60);
    assert_int_equal(alarms(rig), 1);
    gate_open(&gate);
    close_runtime(rig.runtime, LW_OK);
}

TEST(a_lane_that_recovers_and_stalls_again_raises_another)
{
    struct rig rig = open_rig_with(watched_config(1));
    struct gate gates[2] = {0};
    for (size_t i = 0; i < COUNT_OF(gates); i++) {
        stall(rig, &gates[i]);
        pass_time_until_alarms(rig, i + 1);
        gate_open(&gates[i]);
        wait_until_idle(rig.lane);
    }
    close_runtime(rig.runtime, LW_OK);
}

TEST(a_long_task_with_nothing_behind_it_is_no_stall)
{
    struct rig rig = open_rig_with(watched_config(1));
    struct gate gate = {0};
    hold_workers(rig.lane, &gate, 1);
    pass_hours(60);
    assert_int_equal(alarms(rig), 0);
    gate_open(&gate);
    close_runtime(rig.runtime, LW_OK);
}

TEST(a_slow_lane_that_finishes_tasks_is_no_stall)
{
    struct rig rig = open_rig_with(watched_config(1));
    struct gate gates[5] = {0};
    for (size_t i = 0; i < COUNT_OF(gates); i++)
        assert_ok(lw_post(rig.lane, LW_NORMAL, gate_pass, &gates[i], NULL));
    for (size_t i = 0; i < COUNT_OF(gates); i++) {
        EVENTUALLY(count_of(&gates[i].arrived));
        pass_hours(15);
        gate_open(&gates[i]);
    }
    assert_int_equal(alarms(rig), 0);
    close_runtime(rig.runtime, LW_OK);
}

TEST(refusals_do_not_hide_a_stall)
{
    struct rig rig = open_rig_with(watched_config(1));
    struct gate gate = {0};
    stall(rig, &gate);
    while (lw_post(rig.lane, LW_NORMAL, do_nothing, NULL, NULL) == LW_OK)
        continue;
    EVENTUALLY(((void)!lw_post(rig.lane, LW_NORMAL, do_nothing, NULL, NULL),
                advance_clock(HOURS(1)), alarms(rig) == 1));
    gate_open(&gate);
    close_runtime(rig.runtime, LW_OK);
}

TEST(main_lane_work_that_nobody_ticks_raises_an_alarm)
{
    struct rig rig = open_rig_with(watched_config(1));
    assert_ok(lw_post(rig.main, LW_NORMAL, do_nothing, NULL, NULL));
    pass_time_until_alarms(rig, 1);
    assert_int_equal(logged("lane \"main\" is stalled: 1 queued, and nobody has called lw_tick"),
                     1);
    assert_ok(lw_tick(rig.runtime));
    close_runtime(rig.runtime, LW_OK);
}

TEST(a_main_lane_that_is_ticked_raises_none)
{
    struct rig rig = open_rig_with(watched_config(1));
    for (int tick = 0; tick < 5; tick++) {
        assert_ok(lw_post(rig.main, LW_NORMAL, do_nothing, NULL, NULL));
        pass_hours(15);
        assert_ok(lw_tick(rig.runtime));
    }
    assert_int_equal(alarms(rig), 0);
    close_runtime(rig.runtime, LW_OK);
}

TEST(a_lane_that_a_reload_removed_is_still_watched)
{
    struct rig rig = open_rig_with(watched_config(1));
    struct gate gate = {0};
    stall(rig, &gate);
    reload_runtime(rig.runtime, make_config("lanes: {other: {threads: 1}}\n"
                                            "watchdog: {enabled: true, stall-seconds: 86400}"));
    pass_time_until_alarms(rig, 1);
    assert_int_equal(logged("lane \"work\" is stalled"), 1);
    gate_open(&gate);
    close_runtime(rig.runtime, LW_OK);
}

TEST(a_reload_turns_the_watchdog_off_and_on)
{
    struct rig rig = open_rig_with(watched_config(1));
    reload_runtime(rig.runtime, rig_config(1, 16, LW_REJECT));
    struct gate gate = {0};
    stall(rig, &gate);
    pass_hours(60);
    assert_int_equal(alarms(rig), 0);

    lw_config *config = watched_config(1);
    set_config(config, "watchdog.dump-threads", "false");
    reload_runtime(rig.runtime, config);
    pass_time_until_alarms(rig, 1);
    assert_int_equal(logged("is stalled"), 1);
    assert_int_equal(logged("thread 0"), 0);
    gate_open(&gate);
    close_runtime(rig.runtime, LW_OK);
}

static counter closes_refused;

static void close_from_the_sink(lw_log_level level, const char *message, void *runtime)
{
    (void)level;
    (void)message;
    assert_status(lw_close(runtime), LW_WOULD_DEADLOCK);
    count_up(&closes_refused);
}

TEST(closing_from_an_alarm_is_refused)
{
    struct rig rig = open_rig_with(watched_config(1));
    lw_log_set(close_from_the_sink, rig.runtime);
    assert_ok(lw_post(rig.main, LW_NORMAL, do_nothing, NULL, NULL));
    pass_time_until_alarms(rig, 1);
    assert_true(count_of(&closes_refused) > 0);
    capture_log();
    assert_ok(lw_tick(rig.runtime));
    close_runtime(rig.runtime, LW_OK);
}
