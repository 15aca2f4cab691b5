/* Waits that begin while the guard has yet to judge the one that closes a cycle. */
#include "support.h"
#include "unlock.h"

#include "lane/lane.h"

struct waiter {
    lw_lane *lane, *needs;
    void (*after_unlock)(void);
    struct gate gate;
    counter parks;
    lw_later *outcome;
};

static struct waiter first, closer, third;
static struct gate before_judgement;

static lw_result await_a_task(void *arg)
{
    struct waiter *waiter = arg;
    gate_pass(&waiter->gate);
    lw_later *task = lw_submit(waiter->needs, LW_NORMAL, give, NULL, NULL);
    count_parks(&waiter->parks);
    after_unlock = waiter->after_unlock;
    lw_status status = lw_await(task, LW_FOREVER, NULL);
    count_parks(NULL);
    lw_unref(task);
    return (lw_result){.error = status};
}

static void stop_once_listed(void)
{
    if (lw_load(lw_lane_stuck(closer.lane), LW_RELAXED))
        gate_pass(&before_judgement);
    else
        after_unlock = stop_once_listed;
}

static void occupy(struct waiter *waiter, lw_runtime *runtime, const char *lane, const char *needs)
{
    waiter->lane = lw_lane_get(runtime, lane);
    waiter->needs = lw_lane_get(runtime, needs);
    waiter->outcome = lw_submit(waiter->lane, LW_NORMAL, await_a_task, waiter, NULL);
    EVENTUALLY(count_of(&waiter->gate.arrived));
}

/* Returns once it is asleep, or has been refused. */
static void begin(struct waiter *waiter)
{
    gate_open(&waiter->gate);
    EVENTUALLY(count_of(&waiter->parks) || lw_poll(waiter->outcome, NULL));
}

TEST(a_wait_behind_a_cycle_that_is_about_to_be_broken_is_not_refused)
{
    lw_runtime *runtime =
        open_runtime(make_config("lanes: {a: {threads: 1}, b: {threads: 1}, c: {threads: 1}}"));
    closer.after_unlock = stop_once_listed;
    occupy(&first, runtime, "a", "b");
    occupy(&closer, runtime, "b", "a");
    occupy(&third, runtime, "c", "a");
    begin(&first);
    gate_open(&closer.gate);
    EVENTUALLY(count_of(&before_judgement.arrived));
    begin(&third);
    gate_open(&before_judgement);

    assert_status(finish(closer.outcome), LW_WOULD_DEADLOCK);
    assert_ok(finish(first.outcome));
    assert_ok(finish(third.outcome));
    close_runtime(runtime, LW_OK);
}
