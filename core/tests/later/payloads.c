/* A failure's payload goes wherever the failure does, and is freed once. */
#include "support.h"

enum { BROKEN = 7 };

static lw_result fail_carrying(void *probe)
{
    return lw_fail_with(BROKEN, "it broke", probe, probe_free);
}

static lw_result fail_in_stage(void *value, void *probe)
{
    (void)value;
    return fail_carrying(probe);
}

static void expect_payload(lw_result result, struct probe *payload)
{
    assert_int_equal(result.error, BROKEN);
    assert_string_equal(lw_result_message(result), "it broke");
    assert_ptr_equal(lw_result_payload(result, probe_free), payload);
    assert_true(untouched(payload));
}

static void expect_carried(lw_later *later, struct probe *payload)
{
    expect_payload(result_of(later), payload);
    lw_unref(later);
    assert_spent(payload, 0);
}

TEST(a_payload_is_shown_only_to_those_who_name_its_free_function)
{
    struct probe payload = {0};
    lw_result failure = lw_fail_with(LW_REJECTED, NULL, &payload, probe_free);
    assert_string_equal(lw_result_message(failure), lw_status_text(LW_REJECTED));
    assert_null(lw_result_payload(failure, do_nothing));
    assert_null(lw_result_payload(lw_ok(&payload, probe_free), probe_free));
    assert_null(lw_result_payload(lw_fail(BROKEN, NULL), probe_free));
    failure.free_value(failure.value);
    assert_spent(&payload, 0);

    failure = lw_fail(BROKEN, "only %s", "words");
    assert_null(lw_result_payload(failure, NULL));
    failure.free_value(failure.value);
}

static lw_result keep_failing(lw_result failure, void *payload)
{
    expect_payload(failure, payload);
    return failure;
}

static lw_later *start_failing(void *value, void *payload)
{
    (void)value;
    return lw_settled(fail_carrying(payload));
}

TEST(a_payload_passes_through_every_stage)
{
    struct rig rig = open_rig(2, 8, LW_REJECT);
    struct probe payload = {0};
    struct open_later start = open_later(rig.runtime);
    lw_later *later = lw_flat_map(start.later, rig.lane, start_failing, &payload, NULL);
    later = lw_timeout(lw_map(later, rig.other, add, NULL, NULL), HOURS(1));
    later = lw_recover(lw_shield(later), rig.lane, keep_failing, &payload, NULL);
    later = lw_with_priority(later, LW_HIGH);
    later = lw_any((lw_later *[]){lw_all(&later, 1)}, 1);
    assert_true(lw_promise_settle(start.promise, give(NULL)));
    expect_carried(later, &payload);
    close_runtime(rig.runtime, LW_OK);
}

TEST(a_payload_is_freed_once_its_failure_is_recovered_from_or_comes_too_late)
{
    struct rig rig = open_rig(1, 8, LW_REJECT);
    struct probe recovered = {0}, late = {0}, handler = {0};
    lw_later *later = lw_submit(rig.lane, LW_NORMAL, fail_carrying, &recovered, NULL);
    later = lw_recover(later, NULL, probe_recover, &handler, NULL);
    assert_ok(result_of(later).error);
    assert_spent(&recovered, 0);
    lw_unref(later);

    struct open_later slow = open_later(rig.runtime);
    assert_status(finish(lw_timeout(slow.later, 0)), LW_TIMED_OUT);
    assert_false(lw_promise_settle(slow.promise, fail_carrying(&late)));
    assert_spent(&late, 0);
    close_runtime(rig.runtime, LW_OK);
}

TEST(all_settled_lends_each_payload)
{
    struct probe payloads[2] = {0};
    lw_later *both = lw_all_settled(
        (lw_later *[]){start_failing(NULL, &payloads[0]), start_failing(NULL, &payloads[1])}, 2);
    const lw_results *results = result_of(both).value;
    expect_payload(results->items[0], &payloads[0]);
    expect_payload(results->items[1], &payloads[1]);
    lw_unref(both);
    assert_spent(&payloads[0], 0);
    assert_spent(&payloads[1], 0);
}

TEST(a_group_or_pipeline_keeps_the_payload_of_its_first_failure)
{
    struct rig rig = open_rig(1, 8, LW_REJECT);
    struct probe member = {0}, first = {0}, second = {0}, source = {0}, stage = {0};
    lw_group *group = lw_group_new(rig.lane, LW_NORMAL);
    assert_ok(lw_group_post(group, fail_carrying, &member, NULL));
    expect_carried(lw_group_close(group), &member);

    group = lw_group_new(rig.lane, LW_NORMAL);
    assert_ok(lw_group_add(group, start_failing(NULL, &first)));
    assert_ok(lw_group_add(group, start_failing(NULL, &second)));
    expect_carried(lw_group_close(group), &first);
    assert_spent(&second, 0);

    expect_carried(lw_pipeline(rig.lane, fail_carrying, NULL, 0, 1, &source, NULL), &source);
    lw_stage failing = {rig.other, fail_in_stage, true};
    expect_carried(lw_pipeline(rig.lane, give, &failing, 1, 1, &stage, NULL), &stage);
    close_runtime(rig.runtime, LW_OK);
}

TEST(taking_a_failure_takes_its_payload)
{
    struct probe payload = {0};
    lw_later *later = lw_map(start_failing(NULL, &payload), NULL, add, NULL, NULL);
    lw_result taken;
    assert_true(lw_take(later, &taken));
    assert_null(lw_result_payload(result_of(later), probe_free));
    lw_unref(later);
    expect_payload(taken, &payload);
    taken.free_value(taken.value);
    assert_spent(&payload, 0);
}
