/* Absolute times, first delays, and moving a timer. */
#include "support.h"
#include "timer/due.h"

TEST(durations_and_differences_stop_at_zero_and_at_for_ever)
{
    int negative = -5;
    uint64_t huge = UINT64_MAX / 2;
    assert_int_equal(LW_US(negative) + LW_MS(negative) + LW_SECONDS(negative), 0);
    assert_true(LW_MS(huge) == LW_FOREVER);
    assert_int_equal(LW_MS(2), 2000000);
    assert_int_equal(lw_time_until(lw_now() - 1), 0);
    assert_in_range(lw_time_until(lw_deadline(HOURS(2))), HOURS(1), HOURS(2));
    assert_true(lw_time_until(LW_FOREVER) == LW_FOREVER);
}

TEST(due_times_are_never_early_and_keep_their_order)
{
    uint64_t last = 0;
    for (int i = 0; i < 100000; i++) {
        if (i % 10000 == 1)
            advance_clock(HOURS(1));
        uint64_t before = lw_now();
        uint64_t due = lw_due_in(LW_MS(1));
        assert_in_range(due, before + LW_MS(1),
                        lw_now() + LW_MS(1) + LW_DUE_RECKONED_NS + LW_US(1));
        assert_true(due >= last);
        last = due;
    }
    assert_true(lw_due_in(LW_FOREVER - 1) == LW_FOREVER);
}

TEST(a_time_that_has_passed_means_at_once)
{
    struct rig rig = open_rig(1, 4, LW_REJECT);
    struct open_later never = open_later(rig.runtime);
    uint64_t past = lw_now() - 1;
    assert_ok(finish(lw_at(rig.lane, LW_NORMAL, past, give, NULL, NULL)));
    assert_status(lw_await_until(never.later, past, NULL), LW_TIMED_OUT);
    assert_status(finish(lw_timeout_at(never.later, past)), LW_TIMED_OUT);
    (void)lw_promise_settle(never.promise, give(NULL));
    close_runtime(rig.runtime, LW_OK);
}

static uint32_t runs_after(lw_lane *lane, uint64_t ns, struct probe *probe)
{
    advance_clock(ns);
    flush_timers(lane);
    wait_until_idle(lane);
    return count_of(&probe->runs);
}

TEST(a_repeat_can_have_a_first_delay)
{
    struct rig rig = open_rig(1, 4, LW_REJECT);
    struct probe probe = {0};
    lw_later *repeat =
        lw_every_after(rig.lane, LW_NORMAL, HOURS(1), HOURS(10), probe_run, &probe, probe_free);
    assert_int_equal(runs_after(rig.lane, HOURS(2), &probe), 1);
    assert_int_equal(runs_after(rig.lane, HOURS(8), &probe), 1);
    assert_int_equal(runs_after(rig.lane, HOURS(2), &probe), 2);

    assert_true(lw_reschedule(repeat, lw_deadline(HOURS(1))));
    assert_int_equal(runs_after(rig.lane, HOURS(2), &probe), 3);
    assert_int_equal(runs_after(rig.lane, HOURS(8), &probe), 3);
    assert_int_equal(runs_after(rig.lane, HOURS(2), &probe), 4);
    lw_unref(repeat);
    close_runtime(rig.runtime, LW_OK);
}

TEST(a_timer_moves_either_way_until_it_is_due)
{
    struct rig rig = open_rig(1, 4, LW_REJECT);
    struct probe probe = {0};
    lw_later *timer =
        lw_at(rig.lane, LW_NORMAL, lw_deadline(HOURS(1)), probe_task, &probe, probe_free);
    assert_true(lw_reschedule(timer, lw_deadline(HOURS(100))));
    assert_int_equal(runs_after(rig.lane, HOURS(2), &probe), 0);
    assert_true(lw_reschedule(timer, lw_deadline(HOURS(1))));
    assert_int_equal(runs_after(rig.lane, HOURS(2), &probe), 1);
    assert_false(lw_reschedule(timer, lw_deadline(HOURS(1))));
    assert_false(lw_reschedule(NULL, 0));
    assert_ok(finish(timer));
    close_runtime(rig.runtime, LW_OK);
}

static lw_result time_left(void *arg)
{
    (void)arg;
    return give(as_pointer(lw_time_left() / HOURS(1)));
}

TEST(moving_a_timeout_moves_the_deadline_of_its_work)
{
    struct rig rig = open_rig(1, 4, LW_REJECT);
    struct gate gate = {0};
    hold_workers(rig.lane, &gate, 1);
    lw_later *task = lw_submit(rig.lane, LW_NORMAL, time_left, NULL, NULL);
    assert_false(lw_reschedule(task, 0));
    lw_later *timed = lw_timeout(task, HOURS(1));
    assert_true(lw_reschedule(timed, lw_deadline(HOURS(10))));
    advance_clock(HOURS(2));
    flush_timers(rig.other);
    gate_open(&gate);
    assert_int_equal(finish_number(timed), 7);
    close_runtime(rig.runtime, LW_OK);
}
