/* A context is current in all that its work leads to, and is freed once after all of it. */
#include "support.h"

#include <string.h>

static counter checks;

/* Each of these takes the id that it expects. */
static void expect(void *id)
{
    assert_int_equal(lw_context_id(lw_context_current()), as_number(id));
    count_up(&checks);
}

static lw_result expect_task(void *id)
{
    expect(id);
    return lw_ok(id, NULL);
}

static lw_result expect_map(void *value, void *id)
{
    expect(id);
    return lw_ok(value, NULL);
}

static void expect_done(lw_result result, void *id)
{
    (void)result;
    expect(id);
}

static lw_context *enter(uint64_t id, struct probe *owned)
{
    lw_context *context = lw_context_new("request", id, owned, owned ? probe_free : NULL);
    assert_non_null(context);
    return lw_context_swap(context);
}

static void leave(lw_context *outer)
{
    lw_context_unref(lw_context_swap(outer));
}

#define SEVEN as_pointer(7)

TEST(a_context_keeps_what_it_was_given)
{
    char label[200] = "";
    memset(label, 'x', sizeof label - 1);
    struct probe owned = {0};
    lw_context *context = lw_context_new(label, UINT64_MAX, &owned, probe_free);
    assert_string_equal(lw_context_label(context), label);
    assert_true(lw_context_id(context) == UINT64_MAX);
    assert_ptr_equal(lw_context_pointer(context), &owned);
    lw_context_unref(lw_context_ref(context));
    assert_true(untouched(&owned));
    lw_context_unref(context);
    assert_spent(&owned, 0);

    assert_null(lw_context_current());
    assert_string_equal(lw_context_label(NULL), "");
    assert_null(lw_context_pointer(lw_context_ref(NULL)));
    lw_context_unref(NULL);
}

PAIR_TEST(posts_batches_strands_and_the_main_lane_have_it_and_their_neighbours_do_not)
{
    checks = 0;
    struct rig rig = open_rig(1, 64, LW_BLOCK);
    lw_lane *strand = lw_strand_new(rig.lane, 1);
    lw_lane *lanes[] = {rig.lane, strand, strand, strand, rig.main};
    struct probe owned = {0};
    lw_context *context = lw_context_new(NULL, 7, &owned, probe_free);
    for (size_t i = 0; i < COUNT_OF(lanes); i++) {
        lw_context_swap(context);
        assert_ok(lw_post(lanes[i], LW_NORMAL, expect, SEVEN, expect));
        assert_ok(
            lw_post_batch(lanes[i], LW_NORMAL, expect, (void *[]){SEVEN, SEVEN}, 2, NULL, NULL));
        lw_context_swap(NULL);
        assert_ok(lw_post(lanes[i], LW_NORMAL, expect, NULL, NULL));
    }
    lw_context_unref(context);
    assert_true(untouched(&owned));
    /* The context of whoever ticks is not the tasks'. */
    lw_context *outer = enter(8, NULL);
    EVENTUALLY((lw_tick(rig.runtime), count_of(&checks) == 5 * COUNT_OF(lanes)));
    expect(as_pointer(8));
    leave(outer);
    assert_spent(&owned, 0);
    lw_strand_close(strand);
    close_runtime(rig.runtime, LW_OK);
}

static lw_later *submit_next(void *value, void *lane)
{
    expect(value);
    return lw_submit(lane, LW_NORMAL, expect_task, value, NULL);
}

TEST(stages_that_are_attached_later_and_elsewhere_take_their_sources)
{
    struct rig rig = open_rig(1, 64, LW_BLOCK);
    struct probe owned = {0};
    lw_context *outer = enter(7, &owned);
    lw_later *chain = lw_submit(rig.lane, LW_NORMAL, expect_task, SEVEN, NULL);
    leave(outer);
    assert_ok(result_of(chain).error);
    chain = lw_map(chain, NULL, expect_map, SEVEN, NULL);
    assert_null(lw_context_current());
    chain = lw_flat_map(lw_timeout(chain, HOURS(1)), rig.other, submit_next, rig.lane, NULL);
    chain = lw_all((lw_later *[]){lw_settled(lw_ok(NULL, NULL)), lw_shield(chain)}, 2);
    chain = lw_map(lw_with_priority(chain, LW_HIGH), rig.lane, expect_map, SEVEN, expect);
    assert_true(untouched(&owned));
    lw_finally(chain, rig.other, expect_done, SEVEN, NULL);
    assert_spent(&owned, 0);
    assert_int_equal(count_of(&checks), 7);
    close_runtime(rig.runtime, LW_OK);
}

TEST(a_stage_on_a_shared_later_has_the_context_of_whoever_attached_it)
{
    struct rig rig = open_rig(1, 64, LW_BLOCK);
    lw_context *outer = enter(1, NULL);
    struct open_later shared = open_later(rig.runtime);
    leave(outer);
    outer = enter(7, NULL);
    lw_later *stage = lw_map(shared.later, NULL, expect_map, SEVEN, NULL);
    leave(outer);
    outer = enter(2, NULL);
    lw_promise_settle(shared.promise, lw_ok(NULL, NULL));
    expect(as_pointer(2));
    leave(outer);
    assert_ok(finish(stage));
    assert_int_equal(count_of(&checks), 2);
    close_runtime(rig.runtime, LW_OK);
}

TEST(timers_and_every_run_of_a_repeat_have_it)
{
    struct rig rig = open_rig(1, 64, LW_BLOCK);
    struct probe owned = {0};
    lw_context *outer = enter(7, &owned);
    lw_later *once = lw_after(rig.lane, LW_NORMAL, LW_US(1), expect_task, SEVEN, NULL);
    lw_later *repeat = lw_every(rig.lane, LW_NORMAL, LW_US(100), expect, SEVEN, NULL);
    lw_later *never = lw_after(rig.lane, LW_NORMAL, HOURS(1), expect_task, NULL, NULL);
    leave(outer);
    assert_ok(finish(once));
    EVENTUALLY(count_of(&checks) > 4);
    assert_true(lw_cancel(repeat) && lw_cancel(never));
    lw_unref(repeat);
    lw_unref(never);
    assert_spent(&owned, 0);
    close_runtime(rig.runtime, LW_OK);
}

TEST(a_task_that_its_caller_runs_has_it_and_one_that_is_refused_or_dropped_lets_it_go)
{
    for (lw_policy policy = LW_REJECT; policy <= LW_CALLER_RUNS; policy++) {
        struct rig rig = open_rig(1, 1, policy);
        struct gate gate = {0};
        struct probe owned = {0};
        hold_workers(rig.lane, &gate, 1);
        lw_context *outer = enter(7, &owned);
        assert_ok(lw_post(rig.lane, LW_LOW, expect, SEVEN, expect));
        uint32_t before = count_of(&checks);
        assert_status(lw_post(rig.lane, LW_HIGH, expect, SEVEN, NULL),
                      policy == LW_REJECT ? LW_REJECTED : LW_OK);
        assert_int_equal(count_of(&checks) - before,
                         policy == LW_CALLER_RUNS || policy == LW_DROP_LOWEST);
        lw_finally(lw_submit(rig.lane, LW_LOW, expect_task, SEVEN, NULL), NULL, expect_done, SEVEN,
                   NULL);
        leave(outer);
        gate_open(&gate);
        assert_spent(&owned, 0);
        close_runtime(rig.runtime, LW_OK);
    }
}

static lw_group *group;

/* The id is the upper part of the argument, and the depth the lower. */
static lw_result branch(void *arg)
{
    expect(as_pointer(as_number(arg) / 16));
    for (int i = 0; i < 2 && as_number(arg) % 16; i++)
        assert_ok(lw_group_post(group, branch, as_pointer(as_number(arg) - 1), NULL));
    return lw_ok(NULL, NULL);
}

TEST(members_have_their_posters_context_or_else_their_groups)
{
    struct rig rig = open_rig(2, 64, LW_BLOCK);
    struct probe owned[2] = {0};
    lw_context *outer = enter(1, &owned[0]);
    group = lw_group_new(rig.lane, LW_NORMAL);
    leave(outer);
    assert_ok(lw_group_post(group, branch, as_pointer(1 * 16 + 8), NULL));
    outer = enter(2, &owned[1]);
    assert_ok(lw_group_post(group, branch, as_pointer(2 * 16 + 8), NULL));
    leave(outer);
    assert_ok(finish(lw_group_close(group)));
    assert_int_equal(count_of(&checks), 2 * 511);
    assert_spent(&owned[0], 0);
    assert_spent(&owned[1], 0);
    close_runtime(rig.runtime, LW_OK);
}

static lw_result post_probes_and_fail(void *probes)
{
    struct probe *probe = probes;
    assert_ok(lw_group_post(group, probe_as_value, &probe[1], probe_free));
    assert_ok(lw_group_post(group, fail_with, SEVEN, expect));
    assert_ok(lw_group_post(group, probe_task, &probe[0], probe_free));
    return lw_ok(NULL, NULL);
}

TEST(members_with_a_context_of_their_own_fail_and_are_freed_as_others_are)
{
    struct rig rig = open_rig(1, 64, LW_BLOCK);
    struct probe probes[3] = {0};
    group = lw_group_new(rig.lane, LW_NORMAL);
    lw_context *outer = enter(7, &probes[2]);
    assert_ok(lw_group_post(group, post_probes_and_fail, probes, NULL));
    leave(outer);
    assert_int_equal(finish(lw_group_close(group)), 7);
    assert_spent(&probes[0], 0);
    assert_int_equal(count_of(&probes[1].frees), 1);
    assert_spent(&probes[2], 0);
    assert_int_equal(count_of(&checks), 1);
    close_runtime(rig.runtime, LW_OK);
}

static lw_result pull(void *id)
{
    static unsigned pulled;
    expect(id);
    return lw_ok(pulled++ < 100 ? id : NULL, NULL);
}

TEST(a_pipelines_source_and_stages_have_it)
{
    struct rig rig = open_rig(2, 64, LW_BLOCK);
    struct probe owned = {0};
    const lw_stage stages[] = {
        {rig.lane, expect_map, false}, {NULL, expect_map, true}, {rig.other, expect_map, true}};
    lw_context *outer = enter(7, &owned);
    lw_later *done = lw_pipeline(rig.lane, pull, stages, 3, 4, SEVEN, expect);
    leave(outer);
    assert_ok(finish(done));
    assert_int_equal(count_of(&checks), 101 + 300 + 1);
    assert_spent(&owned, 0);
    close_runtime(rig.runtime, LW_OK);
}

static counter met;

/* It ends only once another thread is in here too. */
static void meet(void *id)
{
    uint32_t pair = count_up(&met) / 2;
    expect(id);
    EVENTUALLY(count_of(&met) >= 2 * pair + 2);
}

static void meet_in_loop(size_t from, size_t to, void *id)
{
    for (; from < to; from++)
        meet(id);
}

TEST(the_helpers_of_a_loop_or_a_join_have_it_for_as_long_as_they_help)
{
    lw_scatter *pool = lw_scatter_open(&(lw_scatter_options){.threads = 2}, NULL);
    for (uintptr_t id = 2; id-- > 0;) {
        lw_context *outer = id ? enter(id, NULL) : NULL;
        assert_ok(lw_scatter_join(pool, meet, as_pointer(id), meet, as_pointer(id)));
        assert_ok(lw_scatter_for(pool, 0, 2, meet_in_loop, as_pointer(id), &(lw_split){1, 1}));
        leave(outer);
    }
    assert_int_equal(count_of(&checks), 8);
    lw_scatter_close(pool);
}

static void forget_to_swap_back(void *context)
{
    lw_context_swap(context);
}

/* Enough that some are timed and some are not. */
enum { FORGETFUL_RUNS = 100 };

static void expect_none(void *unused)
{
    (void)unused;
    expect(NULL);
}

static lw_result forget_in_member(void *context)
{
    lw_context_swap(context);
    return lw_ok(NULL, NULL);
}

static lw_result post_a_forgetful_member(void *context)
{
    assert_ok(lw_group_post(group, expect_task, NULL, NULL));
    for (int i = 0; i < FORGETFUL_RUNS; i++)
        assert_ok(lw_group_post(group, forget_in_member, context, expect_none));
    return lw_ok(NULL, NULL);
}

TEST(the_end_of_a_task_undoes_its_swap)
{
    struct rig rig = open_rig(1, 64, LW_BLOCK);
    lw_context *context = lw_context_new("left behind", 1, NULL, NULL);
    lw_lane *strand = lw_strand_new(rig.lane, 1);
    for (int i = 0; i < 4; i++) {
        assert_ok(
            lw_post(i % 2 ? strand : rig.lane, LW_NORMAL, forget_to_swap_back, context, NULL));
        assert_ok(lw_post(i / 2 ? strand : rig.lane, LW_NORMAL, expect, NULL, NULL));
        wait_until_idle(rig.lane);
    }
    lw_strand_close(strand);
    group = lw_group_new(rig.lane, LW_NORMAL);
    assert_ok(lw_group_post(group, post_a_forgetful_member, context, NULL));
    assert_ok(finish(lw_group_close(group)));
    assert_int_equal(count_of(&checks), 5 + FORGETFUL_RUNS);
    lw_context_unref(context);
    close_runtime(rig.runtime, LW_OK);
}

static void free_item(void *context)
{
    expect(SEVEN);
    lw_context_unref(context);
}

/* Each item is a context, which is current only in the call that makes it so. */
static lw_result pull_a_context(void *left)
{
    expect(SEVEN);
    if (!(*(unsigned *)left)--)
        return lw_ok(NULL, NULL);
    lw_context_swap(lw_context_new("item", 1, NULL, NULL));
    return lw_ok(lw_context_current(), free_item);
}

static lw_result forget_in_stage(void *context, void *unused)
{
    (void)unused;
    expect(SEVEN);
    lw_context_swap(context);
    return lw_ok(context, NULL);
}

TEST(the_end_of_a_pipelines_step_undoes_its_swap)
{
    struct rig rig = open_rig(1, 64, LW_BLOCK);
    unsigned items = 10;
    const lw_stage stages[] = {{NULL, forget_in_stage, false},
                               {rig.lane, forget_in_stage, false},
                               {NULL, forget_in_stage, true}};
    lw_context *outer = enter(7, NULL);
    lw_later *done = lw_pipeline(rig.lane, pull_a_context, stages, 3, 4, &items, NULL);
    leave(outer);
    assert_ok(finish(done));
    assert_int_equal(count_of(&checks), 11 + 30 + 10);
    close_runtime(rig.runtime, LW_OK);
}

TEST(work_that_shutdown_discards_lets_it_go)
{
    struct rig rig = open_rig(1, 64, LW_BLOCK);
    struct probe owned = {0};
    lw_context *outer = enter(7, &owned);
    assert_ok(lw_post(rig.main, LW_NORMAL, expect, NULL, NULL));
    lw_unref(lw_map(lw_after(rig.lane, LW_NORMAL, LW_FOREVER, give, NULL, NULL), rig.lane,
                    expect_map, NULL, NULL));
    leave(outer);
    close_runtime(rig.runtime, LW_CANCELLED);
    assert_int_equal(count_of(&owned.frees), 1);
    assert_int_equal(count_of(&checks), 0);
}
