/* Making Laters and waiting for them. */
#include "support.h"

#include <errno.h>
#include <string.h>

PAIR_TEST(await_gives_a_tasks_value)
{
    struct rig rig = open_rig(2, 4, LW_REJECT);
    lw_later *later = lw_submit(rig.lane, LW_NORMAL, give, as_pointer(42), NULL);
    lw_result result = {.error = 1};
    assert_ok(lw_await(later, LW_FOREVER, &result));
    assert_ok(result.error);
    assert_int_equal(as_number(result.value), 42);
    assert_ok(lw_await(later, 0, NULL));
    lw_unref(later);
    close_runtime(rig.runtime, LW_OK);
}

TEST(a_failure_carries_its_message_down_the_chain)
{
    lw_later *later = lw_settled(lw_fail(ENOENT, "no chunk at %d,%d", 3, -4));
    later = lw_map(later, NULL, add, NULL, NULL);
    assert_int_equal(result_of(later).error, ENOENT);
    assert_string_equal(lw_result_message(result_of(later)), "no chunk at 3,-4");
    lw_unref(later);

    later = lw_settled(lw_fail(0, NULL));
    assert_string_equal(lw_result_message(result_of(later)), lw_status_text(LW_INVALID));
    assert_status(finish(later), LW_INVALID);
}

TEST(a_bad_submit_gives_a_failed_later_and_frees_its_argument)
{
    struct rig rig = open_rig(1, 4, LW_REJECT);
    struct probe probes[3] = {0};
    assert_status(error_now(submit_probe(NULL, LW_NORMAL, &probes[0])), LW_INVALID);
    assert_status(error_now(submit_probe(rig.lane, (lw_priority)9, &probes[1])), LW_INVALID);
    assert_status(error_now(lw_submit(rig.lane, LW_NORMAL, NULL, &probes[2], probe_free)),
                  LW_INVALID);
    for (size_t i = 0; i < COUNT_OF(probes); i++)
        assert_spent(&probes[i], 0);

    struct probe kept = {0};
    lw_later *later = NULL;
    assert_status(lw_try_submit(NULL, LW_NORMAL, probe_task, &kept, probe_free, &later),
                  LW_INVALID);
    assert_status(lw_try_submit(rig.lane, LW_NORMAL, probe_task, &kept, probe_free, NULL),
                  LW_INVALID);
    close_runtime(rig.runtime, LW_OK);
    assert_true(untouched(&kept));
}

TEST(a_null_later_is_an_error_and_never_a_crash)
{
    struct probe probes[4] = {0};
    lw_later *none = NULL;
    lw_result result;
    assert_status(error_now(lw_map(NULL, NULL, probe_map, &probes[0], probe_free)), LW_INVALID);
    assert_status(error_now(lw_on_done(NULL, NULL, probe_done, &probes[1], probe_free)),
                  LW_INVALID);
    assert_status(error_now(lw_map(lw_settled(give(NULL)), NULL, NULL, &probes[2], probe_free)),
                  LW_INVALID);
    assert_status(error_now(lw_on_done(lw_settled(give(NULL)), NULL, NULL, &probes[3], probe_free)),
                  LW_INVALID);
    assert_status(error_now(lw_timeout(NULL, 1)), LW_INVALID);
    assert_status(error_now(lw_shield(NULL)), LW_INVALID);
    assert_status(error_now(lw_all(NULL, 1)), LW_INVALID);
    assert_status(error_now(lw_all(&none, 1)), LW_INVALID);
    assert_status(lw_await(NULL, 0, NULL), LW_INVALID);
    assert_false(lw_poll(NULL, NULL) || lw_cancel(NULL) || lw_take(NULL, &result));
    assert_null(lw_ref(NULL));
    lw_unref(NULL);
    for (size_t i = 0; i < COUNT_OF(probes); i++)
        assert_int_equal(count_of(&probes[i].frees), 1);
}

TEST(a_promise_settles_its_later_unless_that_was_cancelled)
{
    struct rig rig = open_rig(1, 4, LW_REJECT);
    struct open_later kept = open_later(rig.runtime);
    assert_false(lw_poll(kept.later, NULL));
    assert_true(lw_promise_settle(kept.promise, give(as_pointer(8))));
    assert_false(lw_cancel(kept.later));
    assert_int_equal(finish_number(kept.later), 8);

    struct probe late = {0};
    struct open_later cancelled = open_later(rig.runtime);
    assert_true(lw_cancel(cancelled.later));
    assert_status(error_now(cancelled.later), LW_CANCELLED);
    assert_false(lw_promise_settle(cancelled.promise, probe_as_value(&late)));
    assert_spent(&late, 0);
    close_runtime(rig.runtime, LW_OK);
}

struct waiter {
    lw_later *later;
    uint64_t timeout;
    counter parks;
    lw_status status;
    lw_result result;
    pthread_t thread;
};

static void *await_once(void *arg)
{
    struct waiter *waiter = arg;
    count_parks(&waiter->parks);
    waiter->status = lw_await(waiter->later, waiter->timeout, &waiter->result);
    return NULL;
}

static void park_waiter(struct waiter *waiter, lw_later *later, uint64_t timeout)
{
    *waiter = (struct waiter){.later = later, .timeout = timeout};
    waiter->thread = start_thread(await_once, waiter);
    EVENTUALLY(count_of(&waiter->parks));
}

TEST(every_waiter_wakes_for_a_value_or_a_cancel)
{
    struct rig rig = open_rig(1, 4, LW_REJECT);
    for (int cancel = 0; cancel < 2; cancel++) {
        struct open_later source = open_later(rig.runtime);
        struct waiter waiters[8];
        for (size_t i = 0; i < COUNT_OF(waiters); i++)
            park_waiter(&waiters[i], source.later, i % 2 ? LW_FOREVER : HOURS(1));
        if (cancel)
            assert_true(lw_cancel(source.later));
        assert_int_equal(lw_promise_settle(source.promise, give(&rig)), !cancel);
        for (size_t i = 0; i < COUNT_OF(waiters); i++) {
            join_thread(waiters[i].thread);
            assert_ok(waiters[i].status);
            assert_status(waiters[i].result.error, cancel ? LW_CANCELLED : LW_OK);
            assert_ptr_equal(waiters[i].result.value, cancel ? NULL : &rig);
        }
        lw_unref(source.later);
    }
    close_runtime(rig.runtime, LW_OK);
}

TEST(an_await_that_times_out_leaves_the_later_as_it_is)
{
    struct rig rig = open_rig(1, 4, LW_REJECT);
    struct open_later source = open_later(rig.runtime);
    struct waiter hasty;
    struct waiter patient;
    assert_status(lw_await(source.later, 0, NULL), LW_TIMED_OUT);
    park_waiter(&hasty, source.later, HOURS(1));
    park_waiter(&patient, source.later, LW_FOREVER - 1);
    advance_clock(HOURS(1));
    join_thread(hasty.thread);
    assert_status(hasty.status, LW_TIMED_OUT);
    assert_true(lw_promise_settle(source.promise, give(NULL)));
    join_thread(patient.thread);
    assert_ok(patient.status);
    assert_ok(finish(source.later));
    close_runtime(rig.runtime, LW_OK);
}

TEST(a_cancel_spares_a_stage_that_someone_is_awaiting)
{
    struct rig rig = open_rig(1, 4, LW_REJECT);
    struct open_later source = open_later(rig.runtime);
    struct waiter waiter;
    lw_later *stage = lw_map(lw_ref(source.later), NULL, add, NULL, NULL);
    park_waiter(&waiter, source.later, LW_FOREVER);
    assert_true(lw_cancel(stage));
    assert_true(lw_promise_settle(source.promise, give(NULL)));
    join_thread(waiter.thread);
    assert_ok(waiter.result.error);
    lw_unref(stage);
    lw_unref(source.later);
    close_runtime(rig.runtime, LW_OK);
}

TEST(a_failure_that_nobody_observed_is_logged_once)
{
    lw_unref(lw_map(lw_settled(lw_fail(EIO, "disk on fire")), NULL, add, NULL, NULL));
    assert_int_equal(logged("disk on fire"), 1);
}

TEST(a_failure_that_was_observed_is_not_logged)
{
    struct probe probes[3] = {0};
    assert_int_equal(finish(lw_settled(lw_fail(EIO, "polled"))), EIO);
    lw_unref(lw_on_error(lw_settled(lw_fail(EIO, "seen")), NULL, probe_done, &probes[0], NULL));
    lw_unref(lw_on_done(lw_settled(lw_fail(EIO, "seen")), NULL, probe_done, &probes[1], NULL));
    lw_unref(lw_recover(lw_settled(lw_fail(EIO, "mended")), NULL, probe_recover, &probes[2], NULL));
    lw_unref(lw_settled(lw_fail(LW_CANCELLED, NULL)));
    assert_int_equal(logged(""), 0);
}

TEST(a_flood_of_unobserved_failures_does_not_flood_the_log)
{
    for (int i = 0; i < 10000; i++)
        lw_unref(lw_settled(lw_fail(EIO, "flood")));
    assert_in_range(logged("flood"), 1, 200);
    advance_clock(HOURS(1));
    lw_unref(lw_settled(lw_fail(EIO, "afterwards")));
    assert_int_equal(logged("afterwards"), 1);
}

static void assert_names(lw_later *failed, const char *cause)
{
    assert_status(result_of(failed).error, LW_INVALID);
    assert_non_null(strstr(lw_result_message(result_of(failed)), cause));
    lw_unref(failed);
}

TEST(a_bad_argument_is_named)
{
    struct rig rig = open_rig(1, 1, LW_REJECT);
    assert_names(lw_submit(NULL, LW_NORMAL, give, NULL, NULL), "the lane");
    assert_names(lw_submit(rig.lane, (lw_priority)3, give, NULL, NULL), "the priority");
    assert_names(lw_after(rig.lane, LW_NORMAL, 1, NULL, NULL, NULL), "the function");
    assert_names(lw_every(rig.lane, LW_NORMAL, 0, do_nothing, NULL, NULL), "period");
    assert_names(lw_map(NULL, rig.lane, add, NULL, NULL), "the source");
    assert_names(lw_pipeline(rig.lane, give, NULL, 0, 0, NULL, NULL), "the window");
    close_runtime(rig.runtime, LW_OK);
}
