/* Who frees values and arguments, and when. */
#include "support.h"

TEST(a_value_is_lent_and_lives_until_the_last_unref)
{
    struct probe value = {0};
    lw_later *later = lw_ref(lw_settled(probe_as_value(&value)));
    assert_true(result_of(later).free_value == NULL);
    lw_unref(later);
    assert_true(untouched(&value));
    lw_unref(later);
    assert_spent(&value, 0);
}

TEST(a_later_and_its_value_outlive_their_runtime)
{
    struct rig rig = open_rig(1, 4, LW_REJECT);
    struct probe value = {0};
    lw_later *later = lw_submit(rig.lane, LW_NORMAL, probe_as_value, &value, NULL);
    close_runtime(rig.runtime, LW_OK);
    later = lw_timeout(lw_map(later, NULL, add, NULL, NULL), HOURS(1));
    lw_result result;
    assert_ok(lw_await(later, LW_FOREVER, &result));
    assert_ptr_equal(result.value, &value);
    assert_false(lw_cancel(later));
    assert_true(untouched(&value));
    lw_unref(later);
    assert_spent(&value, 0);
}

TEST(a_task_that_returns_its_argument_hands_it_to_the_later)
{
    struct rig rig = open_rig(1, 4, LW_REJECT);
    struct probe args[2] = {0};
    lw_later *laters[] = {lw_submit(rig.lane, LW_NORMAL, give, &args[0], probe_free),
                          lw_submit(rig.lane, LW_NORMAL, probe_as_value, &args[1], probe_free)};
    close_runtime(rig.runtime, LW_OK);
    for (size_t i = 0; i < COUNT_OF(args); i++) {
        assert_true(untouched(&args[i]));
        assert_ok(error_now(laters[i]));
        assert_spent(&args[i], 0);
    }
}

static lw_result return_arg_once_cancelled(void *probe)
{
    EVENTUALLY((probe_run(probe), lw_cancelled()));
    return probe_as_value(probe);
}

TEST(an_argument_that_a_cancelled_task_returns_is_freed_once)
{
    struct rig rig = open_rig(1, 4, LW_REJECT);
    struct probe arg = {0};
    lw_later *later = lw_submit(rig.lane, LW_NORMAL, return_arg_once_cancelled, &arg, probe_free);
    EVENTUALLY(count_of(&arg.runs));
    assert_true(lw_cancel(later));
    lw_unref(later);
    close_runtime(rig.runtime, LW_OK);
    assert_int_equal(count_of(&arg.frees), 1);
}

TEST(an_argument_is_freed_when_its_work_ends_though_the_later_lives_on)
{
    struct rig rig = open_rig(1, 4, LW_REJECT);
    struct probe task = {0};
    struct probe stage = {0};
    lw_later *later = submit_probe(rig.lane, LW_NORMAL, &task);
    later = lw_map(later, rig.other, probe_map, &stage, probe_free);
    assert_spent(&task, 1);
    assert_spent(&stage, 1);
    assert_ok(finish(later));
    close_runtime(rig.runtime, LW_OK);
}

static lw_result replace_value(void *value, void *probe)
{
    probe_run(value);
    return probe_as_value(probe);
}

static lw_result pass_on_as_owner(void *value, void *arg)
{
    (void)arg;
    return probe_as_value(value);
}

TEST(a_stage_frees_the_value_that_it_replaces_and_keeps_one_that_it_passes_on)
{
    struct rig rig = open_rig(1, 4, LW_REJECT);
    struct probe first = {0};
    struct probe second = {0};
    lw_later *chain = lw_settled(probe_as_value(&first));
    chain = lw_map(chain, rig.lane, replace_value, &second, NULL);
    chain = lw_map(chain, rig.other, add, NULL, NULL);
    chain = lw_map(chain, NULL, pass_on_as_owner, NULL, NULL);
    close_runtime(rig.runtime, LW_OK);
    assert_spent(&first, 1);
    assert_ptr_equal(result_of(chain).value, &second);
    assert_true(untouched(&second));
    lw_unref(chain);
    assert_spent(&second, 0);
}

TEST(a_queued_callback_keeps_the_value_alive)
{
    struct rig rig = open_rig(1, 4, LW_REJECT);
    struct gate gate = {0};
    struct probe value = {0};
    struct probe callback = {0};
    lw_result taken;
    hold_workers(rig.lane, &gate, 1);
    lw_later *later = lw_settled(probe_as_value(&value));
    later = lw_on_value(later, rig.lane, probe_value, &callback, probe_free);
    assert_false(lw_take(later, &taken));
    lw_unref(later);
    assert_true(untouched(&value));
    gate_open(&gate);
    assert_spent(&value, 0);
    assert_spent(&callback, 1);
    close_runtime(rig.runtime, LW_OK);
}

static void assert_takes(lw_later *later, struct probe *value)
{
    lw_result taken = {0};
    assert_true(lw_take(later, &taken));
    assert_ptr_equal(taken.value, value);
    assert_true(taken.free_value == probe_free);
    assert_null(result_of(later).value);
    lw_unref(later);
    assert_true(untouched(value));
}

TEST(only_a_sole_holder_can_take_the_value)
{
    struct rig rig = open_rig(1, 4, LW_REJECT);
    struct open_later source = open_later(rig.runtime);
    struct probe value = {0};
    lw_result taken;
    assert_false(lw_take(source.later, &taken));
    lw_promise_settle(source.promise, probe_as_value(&value));
    lw_later *passed_on = lw_map(lw_ref(source.later), NULL, add, NULL, NULL);
    assert_false(lw_take(source.later, &taken));
    assert_false(lw_take(passed_on, &taken));
    lw_unref(source.later);
    assert_takes(passed_on, &value);
    close_runtime(rig.runtime, LW_OK);
}

/* The worker that settled it may not have let go yet, and must not count as a reader. */
TEST(take_straight_after_an_await_always_succeeds)
{
    struct rig rig = open_rig(1, 4, LW_REJECT);
    for (size_t round = scaled(5000, 500000); round > 0; round--) {
        struct probe value = {0};
        lw_later *later = lw_submit(rig.lane, LW_NORMAL, probe_as_value, &value, NULL);
        if (round % 2)
            later = lw_map(later, rig.other, add, NULL, NULL);
        if (round % 3 == 0)
            later = lw_timeout(later, HOURS(1));
        assert_ok(lw_await(later, LW_FOREVER, NULL));
        assert_takes(later, &value);
    }
    close_runtime(rig.runtime, LW_OK);
}

static lw_result try_to_take(void *value, void *took)
{
    lw_result taken = {0};
    if (!lw_take_input(&taken))
        return give(NULL);
    assert_ptr_equal(taken.value, value);
    *(bool *)took = true;
    return taken;
}

TEST(a_stage_can_take_its_input_unless_another_can_read_it)
{
    struct rig rig = open_rig(1, 4, LW_REJECT);
    struct probe value = {0};
    bool took = false;
    lw_result nothing;
    assert_false(lw_take_input(&nothing));
    lw_later *source = lw_settled(probe_as_value(&value));
    assert_ok(finish(lw_map(lw_ref(source), rig.lane, try_to_take, &took, NULL)));
    assert_false(took);
    wait_until_idle(rig.lane);
    lw_later *stage = lw_map(source, rig.lane, try_to_take, &took, NULL);
    close_runtime(rig.runtime, LW_OK);
    assert_true(took);
    assert_takes(stage, &value);
}

struct borrower {
    struct probe arg; /* first, so that probe_free frees this */
    struct probe *value;
    struct gate gate;
    lw_lane *lane;
    bool as_chain;
};

static lw_result use_borrowed(void *arg)
{
    struct borrower *borrower = arg;
    gate_pass(&borrower->gate);
    probe_run(borrower->value);
    return probe_task(&borrower->arg);
}

static lw_later *lend_to_inner(void *value, void *arg)
{
    struct borrower *borrower = arg;
    borrower->value = value;
    lw_later *inner = lw_submit(borrower->lane, LW_NORMAL, use_borrowed, borrower, NULL);
    if (borrower->as_chain) {
        inner = lw_timeout(lw_map(inner, NULL, add, NULL, NULL), HOURS(1));
        inner = lw_all(&inner, 1);
    }
    return inner;
}

TEST(a_flat_maps_value_and_argument_outlive_inner_work_that_runs_on_after_a_cancel)
{
    struct rig rig = open_rig(1, 4, LW_REJECT);
    for (int as_chain = 0; as_chain < 2; as_chain++) {
        struct probe value = {0};
        struct borrower borrower = {.lane = rig.lane, .as_chain = as_chain};
        lw_later *outer = lw_flat_map(lw_settled(probe_as_value(&value)), NULL, lend_to_inner,
                                      &borrower, probe_free);
        EVENTUALLY(count_of(&borrower.gate.arrived));
        assert_true(lw_cancel(outer));
        lw_unref(outer);
        assert_true(untouched(&value) && untouched(&borrower.arg));
        gate_open(&borrower.gate);
        assert_spent(&value, 1);
        assert_spent(&borrower.arg, 1);
    }
    close_runtime(rig.runtime, LW_OK);
}

static lw_later *settle_with_borrowed(void *value, void *arg)
{
    (void)arg;
    return lw_settled(give(value));
}

TEST(a_flat_map_whose_inner_later_returns_the_borrowed_value_passes_it_on)
{
    struct probe value = {0};
    lw_later *outer =
        lw_flat_map(lw_settled(probe_as_value(&value)), NULL, settle_with_borrowed, NULL, NULL);
    assert_ptr_equal(result_of(outer).value, &value);
    assert_true(untouched(&value));
    lw_unref(outer);
    assert_spent(&value, 0);
}

struct ring {
    struct probe probe; /* first, for probe_free */
    lw_later *stage;
    int length;
};

static lw_later *cancel_and_follow_self(void *value, void *arg)
{
    (void)value;
    struct ring *ring = arg;
    assert_true(lw_cancel(ring->stage));
    lw_later *inner = lw_ref(ring->stage);
    for (int i = 0; i < ring->length; i++)
        inner = i % 2 ? lw_all(&inner, 1) : lw_map(inner, NULL, add, NULL, NULL);
    return inner;
}

TEST(a_cancelled_flat_map_that_would_follow_itself_still_frees_its_argument)
{
    struct rig rig = open_rig(1, 4, LW_REJECT);
    for (int length = 0; length < 4; length++) {
        struct ring ring = {.length = length};
        struct open_later start = open_later(rig.runtime);
        ring.stage = lw_flat_map(start.later, NULL, cancel_and_follow_self, &ring, probe_free);
        assert_true(lw_promise_settle(start.promise, give(NULL)));
        assert_status(error_now(ring.stage), LW_CANCELLED);
        assert_int_equal(count_of(&ring.probe.frees), 1);
    }
    close_runtime(rig.runtime, LW_OK);
}
