/* Opening, draining and closing. */
#include "lane/lane.h"
#include "support.h"

#include <stdlib.h>

static struct rig open_draining_for(const char *drain_ms)
{
    lw_config *config = rig_config(1, 4, LW_REJECT);
    set_config(config, "shutdown.drain-ms", drain_ms);
    return open_rig_with(config);
}

#define AN_HOUR "3600000"

TEST(the_default_runtime_has_main_io_and_compute)
{
    lw_runtime *runtime = lw_open(NULL, NULL);
    lw_lane *lane = lw_lane_next(runtime, NULL);
    assert_string_equal(lw_lane_name(lane), "main");
    assert_int_equal(metrics_of(lane).capacity, 512);
    assert_int_equal(metrics_of(lw_lane_get(runtime, "io")).threads, 4);
    assert_int_equal(metrics_of(lw_lane_get(runtime, "compute")).threads, 2);
    assert_null(lw_lane_get(runtime, "nowhere"));
    assert_null(lw_lane_get(runtime, NULL));
    assert_null(lw_lane_get(NULL, "io"));
    assert_ok(lw_close(runtime));
    assert_ok(lw_close(NULL));
}

static void open_submit_and_close(size_t rounds)
{
    for (size_t round = 0; round < rounds; round++) {
        struct rig rig = open_rig(2, 4, LW_REJECT);
        lw_later *later = lw_submit(rig.lane, LW_NORMAL, give, as_pointer(1), NULL);
        later = lw_map(later, rig.other, add, as_pointer(1), NULL);
        if (round % 2)
            later = lw_timeout(later, HOURS(1));
        assert_ok(lw_close(rig.runtime));
        assert_true(lw_poll(later, NULL));
        assert_int_equal(finish_number(later), 2);
    }
}

TEST(open_submit_and_close_never_hangs)
{
    open_submit_and_close(scaled(300, 10000));
}

PAIR_TEST(open_submit_and_close_never_hangs_on_any_backend)
{
    open_submit_and_close(scaled(5, 1000));
}

static void try_to_close(void *runtime)
{
    assert_status(lw_shutdown(runtime), LW_WOULD_DEADLOCK);
    assert_status(lw_close(runtime), LW_WOULD_DEADLOCK);
}

static void try_to_close_when_done(lw_result result, void *runtime)
{
    (void)result;
    try_to_close(runtime);
}

TEST(close_from_a_task_or_a_callback_is_refused_and_changes_nothing)
{
    struct rig rig = open_rig(1, 1, LW_CALLER_RUNS);
    struct gate gate = {0};
    hold_workers(rig.lane, &gate, 1);
    for (int i = 0; i < 2; i++)
        assert_ok(lw_post(rig.lane, LW_NORMAL, try_to_close, rig.runtime, NULL));
    assert_int_equal(metrics_of(rig.lane).caller_ran, 1);
    gate_open(&gate);

    struct open_later settled = open_later(rig.runtime);
    lw_unref(lw_on_done(settled.later, NULL, try_to_close_when_done, rig.runtime, NULL));
    lw_promise_settle(settled.promise, give(NULL));

    struct open_later late = open_later(rig.runtime);
    struct probe called = {0};
    lw_later *timed = lw_timeout(late.later, HOURS(1));
    timed = lw_on_done(timed, NULL, try_to_close_when_done, rig.runtime, NULL);
    lw_unref(lw_on_done(timed, NULL, probe_done, &called, probe_free));
    advance_clock(HOURS(1));
    assert_spent(&called, 1);
    lw_promise_settle(late.promise, give(NULL));

    assert_ok(lw_post(rig.main, LW_NORMAL, try_to_close, rig.runtime, NULL));
    assert_ok(lw_tick(rig.runtime));
    assert_ok(finish(lw_submit(rig.other, LW_NORMAL, give, NULL, NULL)));
    close_runtime(rig.runtime, LW_OK);
}

static void post_a_follow_up(void *rig)
{
    static struct probe follow_up;
    follow_up = (struct probe){0};
    assert_ok(post_probe(((struct rig *)rig)->other, LW_NORMAL, &follow_up));
    assert_spent(&follow_up, 1);
}

PAIR_TEST(the_drain_refuses_outside_work_and_finishes_accepted_chains)
{
    struct rig rig = open_draining_for("forever");
    struct gate gate = {0};
    struct probe outside = {0};
    struct probe on_main = {0};
    struct shutdown shutdown;
    lw_later *chain = lw_submit(rig.lane, LW_NORMAL, gate_task, &gate, NULL);
    chain = lw_map(chain, rig.main, probe_map, &on_main, probe_free);
    chain = lw_map(lw_map(chain, rig.other, add, as_pointer(1), NULL), rig.lane, add, NULL, NULL);
    assert_ok(lw_post(rig.lane, LW_NORMAL, post_a_follow_up, &rig, NULL));
    start_shutdown(&shutdown, rig.runtime);
    assert_status(post_probe(rig.other, LW_NORMAL, &outside), LW_CLOSED);
    assert_status(post_probe(rig.main, LW_NORMAL, &outside), LW_CLOSED);
    assert_status(error_now(submit_probe(rig.lane, LW_NORMAL, &outside)), LW_CLOSED);
    gate_open(&gate);
    assert_ok(finish_shutdown(&shutdown));
    assert_int_equal(finish_number(chain), 1);
    assert_true(pthread_equal(on_main.thread, shutdown.thread));
    assert_spent(&outside, 0);
    close_runtime(rig.runtime, LW_OK);
    assert_int_equal(logged(""), 0);
}

TEST(a_shutdown_on_the_main_thread_drains_the_main_lane)
{
    struct rig rig = open_draining_for("forever");
    struct probe probes[600] = {0};
    assert_ok(lw_main_bind(rig.runtime));
    for (size_t i = 0; i < COUNT_OF(probes); i++)
        lw_unref(lw_on_done(lw_settled(give(NULL)), rig.main, probe_done, &probes[i], probe_free));
    close_runtime(rig.runtime, LW_OK);
    for (size_t i = 0; i < COUNT_OF(probes); i++)
        assert_spent(&probes[i], 1);
}

TEST(a_main_lane_callback_that_comes_after_the_shutdown_is_logged_and_freed)
{
    struct rig rig = open_draining_for("forever");
    struct probe probe = {0};
    assert_ok(lw_shutdown(rig.runtime));
    lw_finally(lw_settled(give(NULL)), rig.main, probe_done, &probe, probe_free);
    assert_spent(&probe, 0);
    assert_int_equal(logged("a callback for the main lane will not run"), 1);
    close_runtime(rig.runtime, LW_OK);
}

PAIR_TEST(a_task_that_outlasts_the_drain_is_named_and_nothing_in_use_is_freed)
{
    struct rig rig = open_draining_for("0");
    struct gate gate = {0};
    struct probe probes[7] = {0};
    lw_later *laters[5];
    lw_later *running = lw_submit(rig.lane, LW_NORMAL, gate_task, &gate, NULL);
    EVENTUALLY(count_of(&gate.arrived));
    assert_ok(post_probe(rig.lane, LW_LOW, &probes[5]));
    for (size_t i = 0; i < COUNT_OF(laters); i++)
        laters[i] = lw_map(lw_settled(give(NULL)), rig.lane, probe_map, &probes[i], probe_free);
    lw_on_done(laters[0], rig.other, probe_done, &probes[6], probe_free);

    struct shutdown shutdown;
    start_shutdown(&shutdown, rig.runtime);
    EVENTUALLY((advance_clock(HOURS(1)), logged("\"work\"") > 0));
    assert_status(finish_shutdown(&shutdown), LW_TIMED_OUT);
    for (size_t i = 0; i < COUNT_OF(probes); i++)
        assert_spent(&probes[i], i == 6);
    for (size_t i = 0; i < COUNT_OF(laters); i++)
        assert_status(error_now(laters[i]), LW_CANCELLED);
    assert_status(lw_post(rig.lane, LW_NORMAL, do_nothing, NULL, NULL), LW_CLOSED);
    assert_int_equal(metrics_of(rig.lane).busy, 1);
    assert_status(error_now(running), LW_CANCELLED);

    gate_open(&gate);
    lw_status closed;
    EVENTUALLY((closed = lw_close(rig.runtime)) != LW_TIMED_OUT);
    assert_status(closed, LW_CANCELLED);
    assert_int_equal(logged("discarded 7 "), 1);
}

static lw_result wait_for_cancel(void *gate)
{
    count_up(&((struct gate *)gate)->arrived);
    EVENTUALLY(lw_cancelled());
    return give(NULL);
}

TEST(the_end_of_the_drain_cancels_a_running_task_that_asks)
{
    struct rig rig = open_draining_for("0");
    struct gate started = {0};
    lw_later *running = lw_submit(rig.lane, LW_NORMAL, wait_for_cancel, &started, NULL);
    EVENTUALLY(count_of(&started.arrived));
    EVENTUALLY(lw_close(rig.runtime) != LW_TIMED_OUT);
    assert_status(error_now(running), LW_CANCELLED);
}

TEST(repeats_stop_at_once_and_only_timers_within_the_drain_are_waited_for)
{
    struct rig rig = open_draining_for(AN_HOUR);
    struct probe probes[3] = {0};
    struct shutdown shutdown;
    lw_later *repeat =
        lw_every(rig.lane, LW_NORMAL, HOURS(1) / 4, probe_run, &probes[0], probe_free);
    lw_later *far = lw_after(rig.lane, LW_NORMAL, HOURS(2), probe_task, &probes[1], probe_free);
    lw_later *near =
        lw_after(rig.lane, LW_NORMAL, HOURS(1) / 2, probe_task, &probes[2], probe_free);
    start_shutdown(&shutdown, rig.runtime);
    assert_status(finish(repeat), LW_CANCELLED);
    assert_status(finish(far), LW_CANCELLED);
    assert_false(lw_poll(near, NULL));
    advance_clock(HOURS(1) / 2);
    assert_status(finish_shutdown(&shutdown), LW_CANCELLED);
    assert_ok(error_now(near));
    assert_int_equal(logged(""), 1);
    for (size_t i = 0; i < COUNT_OF(probes); i++)
        assert_spent(&probes[i], i == 2);
    assert_true(lw_close(rig.runtime) != LW_TIMED_OUT);
}

static void await_for_ever(void *later)
{
    lw_result result = {0};
    assert_ok(lw_await(later, LW_FOREVER, &result));
    assert_status(result.error, LW_CANCELLED);
}

static void *await_outside(void *later)
{
    await_for_ever(later);
    return NULL;
}

TEST(shutdown_cancels_an_open_promise_and_wakes_its_waiters)
{
    struct rig rig = open_draining_for("5");
    struct open_later source = open_later(rig.runtime);
    struct probe value = {0};
    pthread_t outsider = start_thread(await_outside, source.later);
    assert_ok(lw_post(rig.lane, LW_NORMAL, await_for_ever, source.later, NULL));
    EVENTUALLY(metrics_of(rig.lane).busy == 1);
    EVENTUALLY(lw_close(rig.runtime) != LW_TIMED_OUT);
    join_thread(outsider);
    assert_status(error_now(source.later), LW_CANCELLED);
    assert_false(lw_promise_settle(source.promise, probe_as_value(&value)));
    assert_spent(&value, 0);
}

TEST(a_stage_whose_lane_was_closed_and_freed_settles_without_running)
{
    struct rig lasting = open_draining_for("forever");
    struct rig closed = open_draining_for("0");
    struct open_later source = open_later(lasting.runtime);
    struct probe stage = {0};
    struct probe callback = {0};
    lw_later *chain = lw_map(lw_ref(source.later), closed.lane, probe_map, &stage, probe_free);
    lw_unref(lw_on_done(source.later, closed.lane, probe_done, &callback, probe_free));
    EVENTUALLY(lw_close(closed.runtime) != LW_TIMED_OUT);
    lw_promise_settle(source.promise, give(NULL));
    assert_true(finish(chain) < 0);
    assert_spent(&stage, 0);
    assert_spent(&callback, 1);
    close_runtime(lasting.runtime, LW_OK);
}

/* Shutdown seals the lanes just after finding them quiet. These are the steps that follow. */
TEST(callbacks_that_slip_in_as_shutdown_seals_a_lane_still_fire)
{
    struct rig rig = open_rig(1, 1, LW_REJECT);
    struct gate gate = {0};
    struct probe callbacks[2] = {0};
    struct lw_worklist list = {0};
    hold_workers(rig.lane, &gate, 1);
    for (size_t i = 0; i < COUNT_OF(callbacks); i++)
        lw_unref(
            lw_on_done(lw_settled(give(NULL)), rig.lane, probe_done, &callbacks[i], probe_free));
    lw_lane_close(rig.lane, LW_LANE_SEALED, &list);
    lw_lane_discard(rig.lane, false, &list);
    lw_worklist_run(&list);
    gate_open(&gate);
    for (size_t i = 0; i < COUNT_OF(callbacks); i++)
        assert_spent(&callbacks[i], 1);
    close_runtime(rig.runtime, LW_OK);
}

enum { PRODUCERS = 4, MOST_EACH = 2000 };

struct last_orders {
    struct rig rig;
    bool drains;
    counter begun;
    size_t used[PRODUCERS];
    struct probe tasks[PRODUCERS][MOST_EACH], callbacks[PRODUCERS][MOST_EACH];
};

static lw_status offer(struct last_orders *orders, unsigned producer, size_t index)
{
    struct probe *task = &orders->tasks[producer][index];
    struct probe *callback = &orders->callbacks[producer][index];
    if (producer % 2) {
        lw_later *later = submit_probe(orders->rig.lane, LW_NORMAL, task);
        lw_result result = {0};
        lw_poll(lw_on_done(later, orders->rig.other, probe_done, callback, probe_free), &result);
        lw_unref(later);
        return (lw_status)result.error;
    }
    lw_status status = post_probe(orders->rig.lane, LW_NORMAL, task);
    if (status != LW_OK)
        probe_free(task);
    probe_done((lw_result){.error = status}, callback);
    probe_free(callback);
    return status;
}

static void produce_or_shut_down(unsigned index, void *arg)
{
    struct last_orders *orders = arg;
    if (index >= PRODUCERS) {
        EVENTUALLY(count_of(&orders->begun) > 0);
        EVENTUALLY(lw_shutdown(orders->rig.runtime) != LW_TIMED_OUT);
        return;
    }
    while (orders->used[index] < MOST_EACH && offer(orders, index, orders->used[index]++) == LW_OK)
        count_up(&orders->begun);
}

PAIR_TEST(producers_that_race_a_shutdown_have_each_task_run_or_refused)
{
    for (size_t round = 2 * scaled(2, 200); round > 0; round--) {
        struct last_orders *orders = calloc(1, sizeof *orders);
        lw_config *config = rig_config(2, 64, LW_BLOCK);
        assert_non_null(orders);
        orders->drains = round % 2;
        set_config(config, "shutdown.drain-ms", orders->drains ? "forever" : "0");
        orders->rig = open_rig_with(config);
        race(PRODUCERS + 2, produce_or_shut_down, orders);
        assert_int_equal(metrics_of(orders->rig.lane).pending, 0);
        assert_true(lw_close(orders->rig.runtime) != LW_TIMED_OUT);
        for (size_t p = 0; p < PRODUCERS; p++) {
            for (size_t i = 0; i < orders->used[p]; i++) {
                struct probe *task = &orders->tasks[p][i];
                int error = orders->callbacks[p][i].error;
                assert_spent(&orders->callbacks[p][i], 1);
                assert_int_equal(count_of(&task->frees), 1);
                if (orders->drains || error == LW_CLOSED)
                    assert_spent(task, error != LW_CLOSED);
            }
        }
        free(orders);
    }
}
