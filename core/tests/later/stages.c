/* Each combinator, on each outcome of its source, attached early or late, on a lane or on none. */
#include "support.h"

enum { USER_ERROR = 7, VALUE = 40 };

static lw_later *probe_flat_map(void *value, void *probe)
{
    return lw_settled(probe_map(value, probe));
}

typedef lw_later *attach_fn(lw_later *source, lw_lane *lane, struct probe *probe);

static lw_later *attach_map(lw_later *source, lw_lane *lane, struct probe *probe)
{
    return lw_map(source, lane, probe_map, probe, probe_free);
}

static lw_later *attach_flat_map(lw_later *source, lw_lane *lane, struct probe *probe)
{
    return lw_flat_map(source, lane, probe_flat_map, probe, probe_free);
}

static lw_later *attach_recover(lw_later *source, lw_lane *lane, struct probe *probe)
{
    return lw_recover(source, lane, probe_recover, probe, probe_free);
}

static lw_later *attach_timeout(lw_later *source, lw_lane *lane, struct probe *probe)
{
    (void)lane;
    probe_free(probe);
    return lw_timeout(source, HOURS(1));
}

static lw_later *attach_shield(lw_later *source, lw_lane *lane, struct probe *probe)
{
    (void)lane;
    probe_free(probe);
    return lw_shield(source);
}

static void check_stage(attach_fn *attach, int error, uint32_t runs, int final_error)
{
    struct rig rig = open_rig(1, 4, LW_REJECT);
    for (int variant = 0; variant < 4; variant++) {
        bool early = variant & 1;
        lw_lane *lane = variant & 2 ? rig.lane : NULL;
        struct probe probe = {0};
        struct open_later source = open_later(rig.runtime);
        lw_later *stage = early ? attach(source.later, lane, &probe) : NULL;
        if (early)
            assert_false(lw_poll(stage, NULL));
        lw_promise_settle(source.promise, error ? lw_fail(error, NULL) : give(as_pointer(VALUE)));
        if (!early)
            stage = attach(source.later, lane, &probe);

        if (!error)
            assert_int_equal(as_number(result_of(stage).value), VALUE);
        assert_status(finish(stage), final_error);
        assert_spent(&probe, runs);
        if (runs) {
            assert_int_equal(probe.error, error);
            assert_int_equal(pthread_equal(probe.thread, pthread_self()) != 0, lane == NULL);
        }
    }
    close_runtime(rig.runtime, LW_OK);
}

static void check_passes_failures_on(attach_fn *attach)
{
    check_stage(attach, USER_ERROR, 0, USER_ERROR);
    check_stage(attach, LW_CANCELLED, 0, LW_CANCELLED);
}

TEST(map_runs_only_for_a_value)
{
    check_stage(attach_map, LW_OK, 1, LW_OK);
    check_passes_failures_on(attach_map);
}

TEST(flat_map_runs_only_for_a_value)
{
    check_stage(attach_flat_map, LW_OK, 1, LW_OK);
    check_passes_failures_on(attach_flat_map);
}

TEST(recover_runs_only_for_a_failure)
{
    check_stage(attach_recover, LW_OK, 0, LW_OK);
    check_stage(attach_recover, USER_ERROR, 1, LW_OK);
    check_stage(attach_recover, LW_TIMED_OUT, 1, LW_OK);
    check_stage(attach_recover, LW_CANCELLED, 0, LW_CANCELLED);
}

TEST(a_timeout_that_is_beaten_settles_as_its_source)
{
    check_stage(attach_timeout, LW_OK, 0, LW_OK);
    check_passes_failures_on(attach_timeout);
}

TEST(a_shield_settles_as_its_source)
{
    check_stage(attach_shield, LW_OK, 0, LW_OK);
    check_passes_failures_on(attach_shield);
}

static lw_result map_to_failure(void *value, void *arg)
{
    (void)value;
    return fail_with(arg);
}

TEST(a_stage_that_fails_skips_those_after_it)
{
    struct probe skipped = {0};
    lw_later *chain = lw_map(lw_settled(give(NULL)), NULL, map_to_failure, as_pointer(9), NULL);
    assert_int_equal(error_now(attach_map(chain, NULL, &skipped)), 9);
    assert_spent(&skipped, 0);
}

static lw_later *hand_over(void *value, void *inner)
{
    (void)value;
    return inner;
}

TEST(flat_map_waits_for_its_inner_later_and_settles_as_it_does)
{
    static const int errors[] = {LW_OK, USER_ERROR, LW_CANCELLED};
    struct rig rig = open_rig(1, 4, LW_REJECT);
    for (size_t i = 0; i < COUNT_OF(errors); i++) {
        struct open_later inner = open_later(rig.runtime);
        lw_later *outer = lw_flat_map(lw_settled(give(NULL)), NULL, hand_over, inner.later, NULL);
        assert_false(lw_poll(outer, NULL));
        lw_promise_settle(inner.promise, errors[i] ? lw_fail(errors[i], NULL) : give(&rig));
        assert_ptr_equal(result_of(outer).value, errors[i] ? NULL : &rig);
        assert_status(finish(outer), errors[i]);
    }
    assert_status(error_now(lw_flat_map(lw_settled(give(NULL)), NULL, hand_over, NULL, NULL)),
                  LW_INVALID);
    close_runtime(rig.runtime, LW_OK);
}

PAIR_TEST(a_chain_crosses_lanes_at_the_priority_of_its_source)
{
    struct rig rig = open_rig(1, 8, LW_REJECT);
    struct gate gate = {0};
    struct probe low = {0};
    struct probe normal = {0};
    struct probe high = {0};
    hold_workers(rig.lane, &gate, 1);
    lw_unref(attach_map(lw_submit(rig.other, LW_LOW, give, NULL, NULL), rig.lane, &low));
    assert_ok(post_probe(rig.lane, LW_NORMAL, &normal));
    lw_later *chain = lw_submit(rig.other, LW_HIGH, give, as_pointer(1), NULL);
    chain = lw_map(chain, rig.other, add, as_pointer(2), NULL);
    lw_unref(lw_on_value(chain, rig.lane, probe_value, &high, probe_free));
    wait_until_idle(rig.other);
    gate_open(&gate);
    close_runtime(rig.runtime, LW_OK);
    assert_int_equal(as_number(high.value), 3);
    assert_true(high.order < normal.order && normal.order < low.order);
}

TEST(a_chain_may_cross_from_one_runtime_to_another)
{
    struct rig first = open_rig(1, 4, LW_REJECT);
    struct rig second = open_rig(1, 1, LW_REJECT);
    struct gate gate = {0};
    hold_workers(second.lane, &gate, 1);
    assert_ok(lw_post(second.lane, LW_NORMAL, do_nothing, NULL, NULL));
    lw_later *chain = lw_submit(first.lane, LW_NORMAL, give, as_pointer(1), NULL);
    chain = lw_map(chain, second.lane, add, as_pointer(2), NULL);
    EVENTUALLY(metrics_of(second.lane).waiting == 1);
    close_runtime(first.runtime, LW_OK);
    gate_open(&gate);
    assert_int_equal(finish_number(chain), 3);
    close_runtime(second.runtime, LW_OK);
}

TEST(a_chain_can_change_its_priority)
{
    struct rig rig = open_rig(1, 4, LW_REJECT);
    struct gate gate = {0};
    struct probe probes[3] = {0};
    const lw_priority priorities[] = {LW_LOW, LW_NORMAL, LW_HIGH};
    hold_workers(rig.lane, &gate, 1);
    for (size_t i = 0; i < COUNT_OF(probes); i++) {
        lw_later *source = lw_submit(rig.other, LW_CRITICAL, give, NULL, NULL);
        lw_unref(lw_map(lw_with_priority(source, priorities[i]), rig.lane, probe_map, &probes[i],
                        probe_free));
    }
    wait_until_idle(rig.other); /* the depth rises before a stage has its place in the order */
    assert_int_equal(metrics_of(rig.lane).depth, COUNT_OF(probes));
    gate_open(&gate);
    close_runtime(rig.runtime, LW_OK);
    assert_true(probes[2].order < probes[1].order && probes[1].order < probes[0].order);
    assert_status(error_now(lw_with_priority(lw_settled(give(NULL)), (lw_priority)3)), LW_INVALID);
}
