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
    pass_sweeps(40);
    assert_int_equal(alarms(rig), 0);

    pass_time_until_alarms(rig, 1);
    assert_int_equal(logged("lane \"work\" is stalled: 1 queued, 1 busy"), 1);
    assert_int_equal(logged("lane \"work\": thread 0"), 1);
    pass_sweeps(120);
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
    pass_sweeps(120);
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
        pass_sweeps(30);
        gate_open(&gates[i]);
    }
    assert_int_equal(alarms(rig), 0);
    close_runtime(rig.runtime, LW_OK);
}

TEST(a_pause_of_the_process_is_no_stall_however_often_it_comes)
{
    struct rig rig = open_rig_with(watched_config(1));
    struct gate gate = {0};
    stall(rig, &gate);
    pass_sweeps(10);
    for (int pause = 0; pause < 120; pause++) {
        advance_clock(HOURS(1));
        sleep_for(LW_US(300));
    }
    assert_int_equal(alarms(rig), 0);
    pass_time_until_alarms(rig, 1);
    gate_open(&gate);
    close_runtime(rig.runtime, LW_OK);
}

static counter waiters;

static void await_for_ever(void *later)
{
    count_up(&waiters);
    assert_ok(lw_await(later, LW_FOREVER, NULL));
}

static void await_for_a_year(void *later)
{
    count_up(&waiters);
    assert_ok(lw_await(later, HOURS(365 * 24), NULL));
}

static void unref_later(void *later)
{
    lw_unref(later);
}

static void start_waiter(struct rig rig, lw_run_fn await, lw_later *later)
{
    uint32_t before = count_of(&waiters);
    assert_ok(lw_post(rig.lane, LW_NORMAL, await, later, unref_later));
    EVENTUALLY(count_of(&waiters) > before);
}

TEST(a_lane_whose_workers_all_await_promises_is_stalled_with_nothing_queued)
{
    struct rig rig = open_rig_with(watched_config(2));
    struct open_later open = open_later(rig.runtime);
    start_waiter(rig, await_for_ever, lw_ref(open.later));
    start_waiter(rig, await_for_ever, lw_map(open.later, rig.other, add, NULL, NULL));
    pass_time_until_alarms(rig, 1);
    assert_int_equal(logged("\"work\" is stalled: every worker has been waiting for a promise"), 1);
    assert_int_equal(logged("lane \"work\": thread"), 2);
    lw_promise_settle(open.promise, lw_ok(NULL, NULL));
    close_runtime(rig.runtime, LW_OK);
}

/* A main lane that nobody ticks shows when a whole stall has passed. */
static void assert_work_is_no_stall(struct rig rig)
{
    uint64_t before = alarms(rig);
    for (uint64_t stalls = 1; stalls <= 2; stalls++) {
        assert_ok(lw_post(rig.main, LW_NORMAL, do_nothing, NULL, NULL));
        EVENTUALLY((pass_sweeps(1), alarms(rig) >= before + stalls));
        assert_ok(lw_tick(rig.runtime));
    }
    assert_int_equal(logged("lane \"work\""), 0);
}

TEST(a_wait_that_has_a_limit_or_real_work_behind_it_or_a_free_colleague_is_no_stall)
{
    for (int kind = 0; kind < 4; kind++) {
        struct rig rig = open_rig_with(watched_config(kind == 0 ? 2 : 1));
        struct open_later open = open_later(rig.runtime);
        struct gate gate = {0};
        lw_later *later = kind == 3 ? lw_submit(rig.other, LW_NORMAL, gate_task, &gate, NULL)
                                    : lw_ref(open.later);
        start_waiter(rig, kind == 1 ? await_for_a_year : await_for_ever,
                     kind == 2 ? lw_timeout(later, HOURS(365 * 24)) : later);
        assert_work_is_no_stall(rig);
        gate_open(&gate);
        lw_promise_settle(open.promise, lw_ok(NULL, NULL));
        lw_unref(open.later);
        close_runtime(rig.runtime, LW_OK);
    }
}

TEST(refusals_do_not_hide_a_stall)
{
    struct rig rig = open_rig_with(watched_config(1));
    struct gate gate = {0};
    stall(rig, &gate);
    while (lw_post(rig.lane, LW_NORMAL, do_nothing, NULL, NULL) == LW_OK)
        continue;
    EVENTUALLY((pass_sweeps(1),
                lw_post(rig.lane, LW_NORMAL, do_nothing, NULL, NULL) != LW_OK && alarms(rig) == 1));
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
        pass_sweeps(30);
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
                                            "watchdog: {enabled: true, stall-seconds: 100}"));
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
    pass_sweeps(120);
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
