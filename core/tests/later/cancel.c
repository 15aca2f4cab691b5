/* What a cancel stops, and what it leaves alone. */
#include "support.h"

PAIR_TEST(a_cancelled_task_is_skipped_and_its_neighbours_run)
{
    struct rig rig = open_rig(1, 4, LW_REJECT);
    struct gate gate = {0};
    struct probe probes[3] = {0};
    lw_later *laters[3];
    hold_workers(rig.lane, &gate, 1);
    for (size_t i = 0; i < 3; i++)
        laters[i] = submit_probe(rig.lane, LW_NORMAL, &probes[i]);
    assert_true(lw_cancel(laters[1]));
    assert_false(lw_cancel(laters[1]));
    gate_open(&gate);
    for (size_t i = 0; i < 3; i++) {
        assert_status(finish(laters[i]), i == 1 ? LW_CANCELLED : LW_OK);
        assert_spent(&probes[i], i != 1);
    }
    close_runtime(rig.runtime, LW_OK);
}

/* Work that builds a value after a gate. The probe comes first, so probe_free frees this. */
struct builder {
    struct probe arg, value;
    struct gate gate;
    bool saw_cancel;
};

static lw_result build(void *arg)
{
    struct builder *builder = arg;
    assert_false(lw_cancelled());
    gate_pass(&builder->gate);
    builder->saw_cancel = lw_cancelled();
    probe_run(&builder->arg);
    return probe_as_value(&builder->value);
}

static lw_result build_in_map(void *value, void *arg)
{
    lw_result built = build(arg);
    probe_run(value);
    return built;
}

static void cancel_in_mid_build(lw_later *later, struct builder *builder)
{
    struct probe hook = {0};
    lw_on_cancel(later, NULL, probe_run, &hook, probe_free);
    EVENTUALLY(count_of(&builder->gate.arrived));
    assert_true(lw_cancel(later));
    assert_int_equal(count_of(&hook.runs), 1);
    assert_status(error_now(later), LW_CANCELLED);
    assert_true(untouched(&builder->arg));
    gate_open(&builder->gate);
    assert_spent(&builder->arg, 1);
    assert_spent(&builder->value, 0);
    assert_spent(&hook, 1);
    assert_true(builder->saw_cancel);
}

TEST(a_running_task_sees_its_cancel_and_its_result_is_freed)
{
    struct rig rig = open_rig(1, 4, LW_REJECT);
    struct builder builder = {0};
    assert_false(lw_cancelled());
    cancel_in_mid_build(lw_submit(rig.lane, LW_NORMAL, build, &builder, probe_free), &builder);
    close_runtime(rig.runtime, LW_OK);
}

TEST(a_cancel_while_a_map_builds_a_value_frees_that_value_once)
{
    struct rig rig = open_rig(1, 4, LW_REJECT);
    struct builder builder = {0};
    struct probe input = {0};
    lw_later *source = lw_settled(probe_as_value(&input));
    cancel_in_mid_build(lw_map(source, rig.lane, build_in_map, &builder, probe_free), &builder);
    assert_spent(&input, 1);
    close_runtime(rig.runtime, LW_OK);
}

TEST(a_cancel_at_the_end_of_a_chain_stops_every_stage_behind_it)
{
    struct rig rig = open_rig(1, 4, LW_REJECT);
    struct gate gate = {0};
    struct probe probes[3] = {0};
    struct probe hook = {0};
    hold_workers(rig.lane, &gate, 1);
    lw_later *chain = submit_probe(rig.lane, LW_NORMAL, &probes[0]);
    chain = lw_on_cancel(chain, NULL, probe_run, &hook, probe_free);
    chain = lw_map(chain, rig.other, probe_map, &probes[1], probe_free);
    chain = lw_recover(lw_timeout(chain, HOURS(1)), NULL, probe_recover, &probes[2], probe_free);
    assert_true(lw_cancel(chain));
    assert_spent(&hook, 1);
    assert_status(error_now(chain), LW_CANCELLED);
    gate_open(&gate);
    close_runtime(rig.runtime, LW_OK);
    for (size_t i = 0; i < COUNT_OF(probes); i++)
        assert_spent(&probes[i], 0);
}

TEST(a_shared_source_is_cancelled_only_with_its_last_stage)
{
    struct rig rig = open_rig(1, 4, LW_REJECT);
    struct open_later source = open_later(rig.runtime);
    lw_later *first = lw_map(lw_ref(source.later), NULL, add, NULL, NULL);
    lw_later *second = lw_map(lw_ref(source.later), NULL, add, NULL, NULL);
    assert_true(lw_cancel(first));
    assert_false(lw_poll(source.later, NULL) || lw_poll(second, NULL));
    assert_true(lw_cancel(second));
    assert_status(error_now(source.later), LW_CANCELLED);
    assert_false(lw_promise_settle(source.promise, give(NULL)));
    lw_unref(first);
    lw_unref(second);
    close_runtime(rig.runtime, LW_OK);
}

TEST(neither_an_unref_nor_a_shielded_cancel_stops_the_source)
{
    struct rig rig = open_rig(1, 4, LW_REJECT);
    struct gate gate = {0};
    struct probe dropped = {0};
    struct probe shielded = {0};
    hold_workers(rig.lane, &gate, 1);
    lw_unref(lw_map(lw_submit(rig.lane, LW_NORMAL, give, NULL, NULL), NULL, probe_map, &dropped,
                    probe_free));
    lw_later *shield = lw_shield(submit_probe(rig.lane, LW_NORMAL, &shielded));
    assert_true(lw_cancel(shield));
    assert_status(error_now(shield), LW_CANCELLED);
    gate_open(&gate);
    close_runtime(rig.runtime, LW_OK);
    assert_spent(&dropped, 1);
    assert_spent(&shielded, 1);
}

struct nesting {
    struct gate gate;
    struct open_later inner;
    struct probe hook;
};

static lw_later *start_inner(void *value, void *arg)
{
    (void)value;
    struct nesting *nesting = arg;
    gate_pass(&nesting->gate);
    return lw_on_cancel(nesting->inner.later, NULL, probe_run, &nesting->hook, probe_free);
}

TEST(cancelling_a_flat_map_fires_its_inner_cancel_hook_once)
{
    struct rig rig = open_rig(1, 4, LW_REJECT);
    for (int while_running = 0; while_running < 2; while_running++) {
        struct nesting nesting = {.inner = open_later(rig.runtime)};
        lw_later *outer =
            lw_flat_map(lw_settled(give(NULL)), rig.lane, start_inner, &nesting, NULL);
        EVENTUALLY(count_of(&nesting.gate.arrived));
        if (while_running)
            assert_true(lw_cancel(outer));
        gate_open(&nesting.gate);
        wait_until_idle(rig.lane);
        assert_int_equal(lw_cancel(outer), !while_running);
        assert_status(error_now(outer), LW_CANCELLED);
        assert_false(lw_promise_settle(nesting.inner.promise, give(NULL)));
        assert_spent(&nesting.hook, 1);
    }
    close_runtime(rig.runtime, LW_OK);
}

struct own_cancel {
    struct gate gate;
    lw_later *self;
};

static lw_result cancel_self(void *arg)
{
    struct own_cancel *own = arg;
    gate_pass(&own->gate);
    assert_true(lw_cancel(own->self));
    assert_true(lw_cancelled());
    return give(NULL);
}

static void assert_not_cancelled(void *arg)
{
    (void)arg;
    assert_false(lw_cancelled());
}

TEST(a_task_may_cancel_itself_and_the_next_one_does_not_notice)
{
    struct rig rig = open_rig(1, 4, LW_REJECT);
    struct own_cancel own = {0};
    own.self = lw_submit(rig.lane, LW_NORMAL, cancel_self, &own, NULL);
    assert_ok(lw_post(rig.lane, LW_NORMAL, assert_not_cancelled, NULL, NULL));
    gate_open(&own.gate);
    close_runtime(rig.runtime, LW_OK);
    assert_status(error_now(own.self), LW_CANCELLED);
}

TEST(a_cancel_can_be_limited_to_work_that_has_not_started)
{
    struct rig rig = open_rig(1, 4, LW_REJECT);
    struct gate gate = {0};
    struct probe queued = {0};
    lw_later *running =
        lw_map(lw_submit(rig.lane, LW_NORMAL, gate_task, &gate, NULL), rig.other, add, NULL, NULL);
    lw_later *waiting = lw_timeout(submit_probe(rig.lane, LW_NORMAL, &queued), HOURS(1));
    EVENTUALLY(count_of(&gate.arrived));
    assert_false(lw_cancel_unstarted(running));
    assert_true(lw_cancel_unstarted(waiting));
    assert_false(lw_cancel_unstarted(waiting));
    gate_open(&gate);
    assert_ok(finish(running));
    assert_status(finish(waiting), LW_CANCELLED);
    assert_spent(&queued, 0);
    close_runtime(rig.runtime, LW_OK);
}
