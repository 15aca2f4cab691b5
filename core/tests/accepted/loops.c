/* Loops and deep chains, and work that a thread has put off. */
#include "support.h"

#include <malloc.h>
#include <stdlib.h>

#if defined __GLIBC__ && !INSTRUMENTED
struct loop {
    lw_lane *lane;
    bool has_values;
    size_t round, early_bytes, late_bytes;
};

static lw_result make_value(void *loop)
{
    return ((struct loop *)loop)->has_values ? lw_ok(malloc(64), free) : give(NULL);
}

static lw_later *go_round(void *value, void *arg)
{
    struct loop *loop = arg;
    lw_result taken;
    if (value && lw_take_input(&taken))
        taken.free_value(taken.value);
    if (++loop->round == 1000)
        loop->early_bytes = mallinfo2().uordblks;
    if (loop->round == 100000) {
        loop->late_bytes = mallinfo2().uordblks;
        return lw_settled(give(as_pointer(7)));
    }
    return lw_flat_map(lw_submit(loop->lane, LW_NORMAL, make_value, loop, NULL), loop->lane,
                       go_round, loop, NULL);
}

TEST(a_loop_whose_rounds_keep_nothing_runs_in_constant_memory)
{
    struct rig rig = open_rig(1, 4, LW_REJECT);
    for (int has_values = 0; has_values < 2; has_values++) {
        struct loop loop = {.lane = rig.lane, .has_values = has_values};
        assert_int_equal(finish_number(go_round(NULL, &loop)), 7);
        assert_true(loop.late_bytes < loop.early_bytes + 100000);
    }
    close_runtime(rig.runtime, LW_OK);
}
#endif

static lw_later *return_later(void *value, void *later)
{
    (void)value;
    return lw_ref(*(lw_later **)later);
}

TEST(a_flat_map_that_would_follow_itself_fails)
{
    struct rig rig = open_rig(1, 4, LW_REJECT);
    struct open_later source = open_later(rig.runtime);
    lw_later *end;
    lw_later *stage = lw_flat_map(source.later, rig.lane, return_later, (void *)&end, NULL);
    end = lw_map(stage, NULL, add, NULL, NULL);
    assert_true(lw_promise_settle(source.promise, give(NULL)));
    assert_status(result_of(end).error, LW_WOULD_DEADLOCK);
    close_runtime(rig.runtime, LW_OK);
    lw_unref(end);
}

TEST(a_timeout_reaches_work_behind_any_depth_of_stages_that_have_no_runtime)
{
    struct rig rig = open_rig(1, 4, LW_REJECT);
    struct open_later source = open_later(rig.runtime);
    lw_later *chain = source.later;
    for (int i = 0; i < 20000; i++)
        chain = i % 2 ? lw_map(chain, NULL, add, NULL, NULL) : lw_all(&chain, 1);
    chain = lw_timeout(chain, HOURS(1));
    advance_clock(HOURS(2));
    assert_status(finish(chain), LW_TIMED_OUT);
    (void)lw_promise_settle(source.promise, give(NULL));
    close_runtime(rig.runtime, LW_OK);
}

enum { DEPTH = 200 };

static lw_result nest_and_await(void *value, void *depth)
{
    if (as_number(depth) == DEPTH)
        return give(value);
    lw_later *inner = lw_map(lw_settled(add(value, as_pointer(1))), NULL, nest_and_await,
                             as_pointer(as_number(depth) + 1), NULL);
    lw_result result;
    assert_ok(lw_await(inner, LW_FOREVER, &result));
    lw_unref(inner);
    return result;
}

static lw_result nest_and_poll(void *value, void *depth)
{
    if (as_number(depth) == DEPTH)
        return give(value);
    lw_later *inner = lw_map(lw_settled(add(value, as_pointer(1))), NULL, nest_and_poll,
                             as_pointer(as_number(depth) + 1), NULL);
    lw_result result;
    EVENTUALLY(lw_poll(inner, &result));
    lw_unref(inner);
    return result;
}

TEST(a_thread_that_waits_for_work_which_it_has_put_off_does_that_work)
{
    assert_int_equal(as_number(nest_and_await(NULL, NULL).value), DEPTH);
    assert_int_equal(as_number(nest_and_poll(NULL, NULL).value), DEPTH);
}

struct borrower {
    lw_lane *lane;
    struct gate gate;
    struct probe *lent;
};

static lw_result use_borrowed(void *arg)
{
    struct borrower *borrower = arg;
    gate_pass(&borrower->gate);
    probe_run(borrower->lent);
    return give(NULL);
}

static lw_later *lend_through_a_shield(void *value, void *arg)
{
    struct borrower *borrower = arg;
    borrower->lent = value;
    return lw_shield(lw_submit(borrower->lane, LW_NORMAL, use_borrowed, borrower, NULL));
}

TEST(what_a_flat_map_lends_outlives_shielded_work_that_it_started)
{
    struct rig rig = open_rig(1, 4, LW_REJECT);
    struct borrower borrower = {.lane = rig.lane};
    struct probe value = {0};
    lw_later *chain = lw_flat_map(lw_settled(probe_as_value(&value)), NULL, lend_through_a_shield,
                                  &borrower, NULL);
    EVENTUALLY(count_of(&borrower.gate.arrived));
    assert_true(lw_cancel(chain));
    lw_unref(chain);
    assert_true(untouched(&value));
    gate_open(&borrower.gate);
    assert_spent(&value, 1);
    close_runtime(rig.runtime, LW_OK);
}

static void take_value(lw_result result, void *taken)
{
    (void)result;
    lw_result own;
    assert_true(lw_take_input(&own));
    own.free_value(own.value);
    count_up(taken);
}

static lw_result allocate(void *arg)
{
    (void)arg;
    return lw_ok(malloc(1), free);
}

TEST(the_end_of_a_chain_can_always_take_its_value)
{
    struct rig rig = open_rig(2, 64, LW_BLOCK);
    counter taken = 0;
    size_t count = scaled(20000, 1000000);
    for (size_t i = 0; i < count; i++)
        lw_finally(lw_submit(rig.lane, LW_NORMAL, allocate, NULL, NULL), i % 2 ? rig.other : NULL,
                   take_value, (void *)&taken, NULL);
    close_runtime(rig.runtime, LW_OK);
    assert_int_equal(count_of(&taken), count);
}

static void release(void *releases)
{
    count_up(releases);
}

static lw_result share_argument(void *releases)
{
    return lw_ok_new_ref(releases, release);
}

static lw_result share_input(void *releases, void *arg)
{
    (void)arg;
    return lw_ok_new_ref(releases, release);
}

TEST(a_new_reference_to_an_argument_or_an_input_is_released_as_well)
{
    struct rig rig = open_rig(1, 4, LW_REJECT);
    counter releases = 0;
    lw_later *task = lw_submit(rig.lane, LW_NORMAL, share_argument, (void *)&releases, release);
    assert_ok(finish(lw_map(task, rig.lane, share_input, NULL, NULL)));
    close_runtime(rig.runtime, LW_OK);
    assert_int_equal(count_of(&releases), 3);
}
