/* Loops and forks are part of the task that called them, on whichever thread they run. */
#include "pools.h"

struct errand {
    lw_scatter *pool;
    lw_run_fn check; /* takes the errand */
    struct meeting meeting;
    struct gate gate;
    struct rig rig;
    struct probe posted;
};

static void check_together(size_t from, size_t to, void *arg)
{
    struct errand *errand = arg;
    meet_in_range(from, to, &errand->meeting);
    if (lw_scatter_thread_index() != 0)
        errand->check(errand);
}

static void check_in_a_loop(void *arg)
{
    struct errand *errand = arg;
    errand->meeting = (struct meeting){2, 0};
    assert_ok(lw_scatter_for(errand->pool, 0, 2, check_together, errand, ONE_BY_ONE));
}

static void check_in_a_fork(void *arg)
{
    struct errand *errand = arg;
    assert_ok(hand_over(errand->pool, errand->check, errand));
}

enum { CHECKS = 4 };

/* With three threads, the nested ones reach a helper's helper as well as the waiting caller. */
static void check_on_helpers(struct errand *errand, lw_run_fn check)
{
    errand->check = check;
    check_in_a_loop(errand);
    check_in_a_fork(errand);
    assert_ok(hand_over(errand->pool, check_in_a_loop, errand));
    assert_ok(hand_over(errand->pool, check_in_a_fork, errand));
}

static lw_result check_after_the_gate(void *arg)
{
    struct errand *errand = arg;
    gate_pass(&errand->gate);
    check_on_helpers(errand, errand->check);
    return give(NULL);
}

static struct errand open_errand(lw_run_fn check)
{
    return (struct errand){.pool = open_pool(3), .check = check, .rig = open_rig(1, 16, LW_BLOCK)};
}

static lw_later *submit_to_the_gate(struct errand *errand)
{
    lw_later *task = lw_submit(errand->rig.lane, LW_NORMAL, check_after_the_gate, errand, NULL);
    EVENTUALLY(count_of(&errand->gate.arrived) == 1);
    return task;
}

static void expect_no_task(void *errand)
{
    (void)errand;
    assert_false(lw_cancelled());
    assert_int_equal(lw_time_left(), LW_FOREVER);
    assert_int_equal(lw_worker_index(), -1);
}

static void close_errand(struct errand *errand)
{
    wait_until_idle(errand->rig.lane);
    check_on_helpers(errand, expect_no_task);
    close_runtime(errand->rig.runtime, LW_OK);
    lw_scatter_close(errand->pool);
}

static void expect_cancelled(void *errand)
{
    (void)errand;
    assert_true(lw_cancelled());
}

TEST(helpers_see_the_tasks_cancellation_and_forget_it_afterwards)
{
    struct errand errand = open_errand(expect_cancelled);
    lw_later *task = submit_to_the_gate(&errand);
    assert_true(lw_cancel(task));
    gate_open(&errand.gate);
    assert_status(finish(task), LW_CANCELLED);
    close_errand(&errand);
}

static void expect_an_hour_left(void *errand)
{
    (void)errand;
    assert_in_range(lw_time_left(), HOURS(1) / 2, HOURS(1));
}

TEST(helpers_see_the_tasks_deadline)
{
    struct errand errand = open_errand(expect_an_hour_left);
    lw_later *timed = lw_timeout(submit_to_the_gate(&errand), HOURS(1));
    gate_open(&errand.gate);
    assert_ok(finish(timed));
    close_errand(&errand);
}

static void expect_own_lane_refused(void *arg)
{
    struct errand *errand = arg;
    lw_later *queued = lw_submit(errand->rig.lane, LW_NORMAL, give, NULL, NULL);
    assert_status(lw_await(queued, LW_FOREVER, NULL), LW_WOULD_DEADLOCK);
    lw_unref(queued);
}

TEST(a_helper_cannot_wait_for_the_lane_that_its_task_holds)
{
    struct errand errand = open_errand(expect_own_lane_refused);
    gate_open(&errand.gate);
    assert_ok(finish(submit_to_the_gate(&errand)));
    close_errand(&errand);
}

static void expect_main_thread_refusal(void *arg)
{
    struct errand *errand = arg;
    lw_later *task = lw_submit(errand->rig.other, LW_NORMAL, gate_task, &errand->gate, NULL);
    assert_status(lw_await(task, LW_FOREVER, NULL), LW_MAIN_THREAD_BLOCKED);
    lw_unref(task);
}

static void expect_await_allowed(void *arg)
{
    struct errand *errand = arg;
    lw_later *timer = lw_after(errand->rig.other, LW_NORMAL, LW_MS(1), give, NULL, NULL);
    assert_ok(lw_await(timer, LW_FOREVER, NULL));
    lw_unref(timer);
}

TEST(a_helper_of_the_main_thread_may_not_block_it)
{
    struct errand errand = open_errand(NULL);
    assert_ok(lw_main_bind(errand.rig.runtime));
    check_on_helpers(&errand, expect_main_thread_refusal);
    gate_open(&errand.gate);
    assert_ok(lw_main_unbind(errand.rig.runtime));
    expect_await_allowed(&errand);
    check_on_helpers(&errand, expect_await_allowed);
    close_errand(&errand);
}

static void post_to_the_other_lane(void *arg)
{
    struct errand *errand = arg;
    assert_ok(lw_post(errand->rig.other, LW_NORMAL, probe_run, &errand->posted, NULL));
}

TEST(helpers_may_post_during_the_drain_that_waits_for_their_task)
{
    struct errand errand = open_errand(post_to_the_other_lane);
    struct shutdown shutdown;
    lw_unref(submit_to_the_gate(&errand));
    start_shutdown(&shutdown, errand.rig.runtime);
    assert_status(lw_post(errand.rig.other, LW_NORMAL, do_nothing, NULL, NULL), LW_CLOSED);
    gate_open(&errand.gate);
    assert_ok(finish_shutdown(&shutdown));
    assert_int_equal(count_of(&errand.posted.runs), CHECKS);
    close_runtime(errand.rig.runtime, LW_OK);
    lw_scatter_close(errand.pool);
}
