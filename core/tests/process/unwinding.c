/* Users' code that is left by pthread_exit, or by a C++ exception, on a thread of the host's. */
#include "support.h"

static struct rig rig;
static struct probe probes[2];
static lw_later *outcome;
static void (*leave)(void);

static void exit_thread(void)
{
    pthread_exit(&rig);
}

static void leave_run(void *arg)
{
    (void)arg;
    leave();
}

static lw_result leave_task(void *arg)
{
    leave();
    return give(arg);
}

static lw_result leave_stage(void *value, void *arg)
{
    (void)arg;
    return leave_task(value);
}

static lw_later *leave_flat_map(void *value, void *arg)
{
    return lw_settled(leave_stage(value, arg));
}

static void leave_callback(lw_result result, void *arg)
{
    (void)result;
    leave_run(arg);
}

static void *call(void *scene)
{
    (*(void (**)(void))scene)();
    return NULL;
}

static void begin(lw_policy policy)
{
    rig = open_rig(1, 1, policy);
    outcome = NULL;
    for (size_t i = 0; i < COUNT_OF(probes); i++)
        probes[i] = (struct probe){0};
}

static void finish_using_every_lane(void (*check)(void))
{
    check();
    if (outcome)
        assert_status(finish(outcome), LW_CANCELLED);
    wait_until_idle(rig.lane);
    assert_ok(finish(lw_submit(rig.lane, LW_NORMAL, give, NULL, NULL)));
    lw_later *on_main = lw_submit(rig.main, LW_NORMAL, give, NULL, NULL);
    EVENTUALLY(lw_tick(rig.runtime) == LW_OK && lw_poll(on_main, NULL));
    assert_ok(finish(on_main));
    assert_false(lw_cancelled());
    close_runtime(rig.runtime, LW_OK);
}

void throw_exception(void);
bool catches(void (*body)(void));

static void leave_in_each_way(lw_policy policy, void (*scene)(void), void (*check)(void))
{
    leave = exit_thread;
    begin(policy);
    assert_ptr_equal(join_thread(start_thread(call, (void *)&scene)), &rig);
    finish_using_every_lane(check);
#ifdef HAS_CXX
    leave = throw_exception;
    begin(policy);
    assert_true(catches(scene));
    finish_using_every_lane(check);
#endif
}

/* The first probe is the argument of what is left, and the second is the work after it. */
static void the_rest_runs(void)
{
    assert_spent(&probes[0], 0);
    EVENTUALLY(lw_tick(rig.runtime) == LW_OK && count_of(&probes[1].frees));
    assert_spent(&probes[1], 1);
}

static void tick_for_ever(void)
{
    assert_ok(post_probe(rig.main, LW_LOW, &probes[1]));
    EVENTUALLY(lw_tick(rig.runtime) != LW_OK);
}

static void main_post(void)
{
    assert_ok(lw_post(rig.main, LW_NORMAL, leave_run, &probes[0], probe_free));
    tick_for_ever();
}

static void main_submit(void)
{
    outcome = lw_submit(rig.main, LW_NORMAL, leave_task, &probes[0], probe_free);
    tick_for_ever();
}

TEST(a_main_lane_task_can_be_left)
{
    leave_in_each_way(LW_REJECT, main_post, the_rest_runs);
    leave_in_each_way(LW_REJECT, main_submit, the_rest_runs);
}

static void leave_once(void *probe)
{
    if (count_up(&((struct probe *)probe)->runs) == 0)
        leave();
}

static void on_tick(void)
{
    assert_ok(lw_tickable_add(rig.runtime, leave_once, NULL, &probes[0], NULL, NULL));
    assert_ok(lw_tickable_add(rig.runtime, probe_run, NULL, &probes[1], NULL, NULL));
    (void)lw_tick(rig.runtime);
}

static void both_tick_again(void)
{
    uint32_t before = count_of(&probes[1].runs);
    assert_ok(lw_tick(rig.runtime));
    assert_int_equal(count_of(&probes[0].runs), 2);
    assert_int_equal(count_of(&probes[1].runs), before + 1);
}

TEST(an_on_tick_function_can_be_left)
{
    leave_in_each_way(LW_REJECT, on_tick, both_tick_again);
}

static void settle_with_a_sibling(struct open_later open)
{
    lw_unref(lw_map(open.later, NULL, probe_map, &probes[1], probe_free));
    lw_promise_settle(open.promise, lw_ok(NULL, NULL));
}

static void inline_stage(void)
{
    struct open_later open = open_later(rig.runtime);
    outcome = lw_map(lw_ref(open.later), NULL, leave_stage, &probes[0], probe_free);
    outcome = lw_map(outcome, rig.lane, add, NULL, NULL);
    settle_with_a_sibling(open);
}

static void inline_flat_map(void)
{
    struct open_later open = open_later(rig.runtime);
    outcome = lw_flat_map(lw_ref(open.later), NULL, leave_flat_map, &probes[0], probe_free);
    settle_with_a_sibling(open);
}

static void inline_callback(void)
{
    struct open_later open = open_later(rig.runtime);
    lw_on_done(open.later, NULL, leave_callback, &probes[0], probe_free);
    settle_with_a_sibling(open);
}

/* The caller never gets the new Later, which must not leak. */
static void stage_on_what_has_settled(void)
{
    lw_later *source = lw_settled(probe_as_value(&probes[1]));
    lw_unref(lw_map(source, NULL, leave_stage, &probes[0], probe_free));
}

static void both_are_freed(void)
{
    assert_spent(&probes[0], 0);
    EVENTUALLY(count_of(&probes[1].frees));
}

/* The caller's reference to the source stays the caller's. */
static void callback_on_what_has_settled(void)
{
    assert_ok(post_probe(rig.other, LW_NORMAL, &probes[1]));
    outcome = lw_settled((lw_result){.error = LW_CANCELLED});
    lw_on_done(outcome, NULL, leave_callback, &probes[0], probe_free);
}

TEST(an_inline_stage_or_callback_can_be_left)
{
    leave_in_each_way(LW_REJECT, inline_stage, the_rest_runs);
    leave_in_each_way(LW_REJECT, inline_flat_map, the_rest_runs);
    leave_in_each_way(LW_REJECT, inline_callback, the_rest_runs);
    leave_in_each_way(LW_REJECT, stage_on_what_has_settled, both_are_freed);
    leave_in_each_way(LW_REJECT, callback_on_what_has_settled, the_rest_runs);
}

static struct gate gate;

static void fill_the_lane(void)
{
    gate = (struct gate){0};
    hold_workers(rig.lane, &gate, 1);
    assert_ok(post_probe(rig.lane, LW_NORMAL, &probes[1]));
}

static void caller_runs_post(void)
{
    fill_the_lane();
    assert_ok(lw_post(rig.lane, LW_NORMAL, leave_run, &probes[0], probe_free));
}

static void caller_runs_submit(void)
{
    fill_the_lane();
    lw_unref(lw_submit(rig.lane, LW_NORMAL, leave_task, &probes[0], probe_free));
}

static void the_queue_runs(void)
{
    gate_open(&gate);
    the_rest_runs();
}

TEST(a_task_that_its_caller_runs_can_be_left)
{
    leave_in_each_way(LW_CALLER_RUNS, caller_runs_post, the_queue_runs);
    leave_in_each_way(LW_CALLER_RUNS, caller_runs_submit, the_queue_runs);
}

PAIR_TEST(a_worker_whose_task_ends_its_thread_is_replaced)
{
    leave = exit_thread;
    for (int round = 0; round < 2; round++) {
        begin(LW_BLOCK);
        assert_ok(lw_post(rig.lane, LW_NORMAL, leave_run, &probes[0], probe_free));
        outcome = lw_submit(rig.lane, LW_NORMAL, leave_task, NULL, NULL);
        assert_ok(post_probe(rig.lane, LW_NORMAL, &probes[1]));
        finish_using_every_lane(the_rest_runs);
    }
}
