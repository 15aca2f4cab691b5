/* A group or a pipeline that is over still needs its lane, to skip what it has queued there. */
#include "scenes.h"

static struct rig rig;

static lw_later *group_on(lw_lane *lane)
{
    lw_group *group = lw_group_new(lane, LW_NORMAL);
    assert_ok(lw_group_post(group, give, NULL, NULL));
    return lw_group_close(group);
}

static lw_later *group_around(lw_later *added)
{
    lw_group *group = lw_group_new(rig.other, LW_NORMAL);
    assert_ok(lw_group_add(group, added));
    return lw_group_close(group);
}

static lw_later *cancelled(lw_later *later)
{
    assert_true(lw_cancel(later));
    return later;
}

static lw_later *failed_group(void)
{
    lw_group *group = lw_group_new(rig.lane, LW_NORMAL);
    assert_ok(lw_group_post(group, give, NULL, NULL));
    assert_ok(lw_group_add(group, lw_settled(fail_with(as_pointer(7)))));
    return lw_group_close(group);
}

static lw_result await_each_that_is_over(void *unused)
{
    lw_later *shared = lw_submit(rig.lane, LW_NORMAL, give, NULL, NULL);
    lw_later *other_user = lw_map(lw_ref(shared), NULL, add, NULL, NULL);
    lw_later *cases[] = {
        cancelled(group_on(rig.lane)),
        failed_group(),
        cancelled(lw_pipeline(rig.lane, give, NULL, 0, 1, NULL, NULL)),
        lw_map(cancelled(group_on(rig.lane)), NULL, add, NULL, NULL),
        cancelled(group_around(group_on(rig.lane))),
        cancelled(group_around(lw_timeout(group_on(rig.lane), HOURS(1)))),
        cancelled(group_around(shared)),
        group_around(lw_timeout(group_on(rig.lane), HOURS(1))),
        group_around(cancelled(lw_map(group_on(rig.lane), NULL, add, NULL, NULL)))};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        note_for_failure("case %zu", i);
        assert_status(lw_await(cases[i], 0, NULL), LW_WOULD_DEADLOCK);
        assert_status(lw_await(cases[i], LW_FOREVER, NULL), LW_WOULD_DEADLOCK);
        lw_unref(cases[i]);
    }
    lw_unref(other_user);
    return give(unused);
}

TEST(a_worker_may_not_await_a_group_or_pipeline_that_is_over_and_needs_its_lane)
{
    rig = open_rig(1, 64, LW_REJECT);
    assert_ok(finish(lw_submit(rig.lane, LW_NORMAL, await_each_that_is_over, NULL, NULL)));
    close_runtime(rig.runtime, LW_OK);
}

static lw_result await_what_needs_only_the_other_lane(void *held)
{
    lw_group *group = lw_group_new(rig.other, LW_NORMAL);
    assert_ok(lw_group_post(group, give, NULL, NULL));
    assert_ok(lw_group_add(group, lw_submit(rig.lane, LW_NORMAL, give, NULL, NULL)));
    assert_ok(lw_group_add(group, lw_shield(group_on(rig.lane))));
    lw_later *ending = cancelled(lw_group_close(group));
    assert_status(lw_await(ending, 0, NULL), LW_TIMED_OUT);
    gate_open(held);
    assert_ok(lw_await(ending, LW_FOREVER, NULL));
    return (lw_result){.error = finish(ending)};
}

TEST(a_worker_may_await_a_cancelled_group_that_no_longer_needs_its_lane)
{
    rig = open_rig(1, 64, LW_REJECT);
    struct gate held = {0};
    hold_workers(rig.other, &held, 1);
    assert_status(
        finish(lw_submit(rig.lane, LW_NORMAL, await_what_needs_only_the_other_lane, &held, NULL)),
        LW_CANCELLED);
    close_runtime(rig.runtime, LW_OK);
}

static lw_result await_cancelled_group_on(void *lane)
{
    static counter arrived;
    count_up(&arrived);
    EVENTUALLY(count_of(&arrived) == 2);
    lw_later *ending = cancelled(group_on(lane));
    static counter posted;
    count_up(&posted);
    EVENTUALLY(count_of(&posted) == 2);
    lw_status status = lw_await(ending, LW_FOREVER, NULL);
    lw_unref(ending);
    return give(as_pointer(status == LW_WOULD_DEADLOCK));
}

TEST(a_cycle_through_cancelled_groups_is_refused)
{
    rig = open_rig(1, 64, LW_REJECT);
    lw_later *one = lw_submit(rig.lane, LW_NORMAL, await_cancelled_group_on, rig.other, NULL);
    lw_later *two = lw_submit(rig.other, LW_NORMAL, await_cancelled_group_on, rig.lane, NULL);
    assert_int_equal(finish_number(one) + finish_number(two), 1);
    close_runtime(rig.runtime, LW_OK);
}
