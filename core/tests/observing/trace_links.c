/* What a trace says for a replay's sake: strands, sources and deadlines. */
#include "reading.h"

#include <math.h>

static void post_as(const char *label, lw_lane *lane, lw_priority priority, lw_status expected)
{
    use_label(label, 0);
    assert_status(lw_post(lane, priority, do_nothing, NULL, NULL), expected);
    use_label(NULL, 0);
}

static double arg_of(yajl_val trace, const char *kind, const char *name, const char *key)
{
    return number_of(the_event(trace, kind, name), key);
}

TEST(a_task_names_its_strand_and_those_above_it)
{
    struct rig rig = open_rig(1, 16, LW_REJECT);
    lw_lane *outer = lw_strand_new(rig.lane, 3), *inner = lw_strand_new(outer, 1);
    assert_ok(lw_strand_set_capacity(inner, 1));
    struct gate gate = {0};
    hold_workers(rig.lane, &gate, 1);
    FILE *file = start_trace(rig.runtime);
    post_as("inner", inner, LW_NORMAL, LW_OK);
    post_as("too many", inner, LW_NORMAL, LW_REJECTED);
    post_as("lane", rig.lane, LW_NORMAL, LW_OK);
    assert_ok(lw_post(outer, LW_NORMAL, do_nothing, NULL, NULL));
    lw_strand_close(inner);
    lw_strand_close(outer);
    gate_open(&gate);
    wait_until_idle(rig.lane);
    yajl_val trace = stop_trace(rig.runtime, file);

    yajl_val nested = the_event(trace, "task", "inner");
    assert_true(number_of(nested, "width") == 1 && number_of(nested, "capacity") == 1);
    assert_true(number_of(nested, "width2") == 3 && isnan(number_of(nested, "capacity2")));
    assert_true(number_of(nested, "strand2") == arg_of(trace, "task", "do_nothing", "strand"));
    assert_true(number_of(nested, "strand2") != number_of(nested, "strand"));
    assert_true(isnan(number_of(nested, "strand3")));
    assert_true(number_of(nested, "strand") == arg_of(trace, "refused", "too many", "strand"));
    assert_true(isnan(arg_of(trace, "task", "lane", "strand")));
    yajl_tree_free(trace);
    close_runtime(rig.runtime, LW_OK);
}

TEST(a_strand_has_a_number_of_its_own_though_it_may_reuse_an_address)
{
    enum { STRANDS = 20 };
    struct rig rig = open_rig(1, 16, LW_REJECT);
    FILE *file = start_trace(rig.runtime);
    for (int i = 0; i < STRANDS; i++) {
        lw_lane *strand = lw_strand_new(rig.lane, 1);
        post_as(NULL, strand, LW_NORMAL, LW_OK);
        wait_until_idle(rig.lane);
        lw_strand_close(strand);
    }
    yajl_val trace = stop_trace(rig.runtime, file);
    for (size_t i = 0; i < STRANDS; i++)
        assert_true(number_of(nth_event(trace, "task", NULL, i), "strand") == (double)(i + 1));
    yajl_tree_free(trace);
    close_runtime(rig.runtime, LW_OK);
}

TEST(a_post_that_is_evicted_from_a_strand_names_it)
{
    struct rig rig = open_rig(1, 16, LW_DROP_LOWEST);
    lw_lane *strand = lw_strand_new(rig.lane, 1);
    assert_ok(lw_strand_set_capacity(strand, 1));
    struct gate gate = {0};
    hold_workers(strand, &gate, 1);
    FILE *file = start_trace(rig.runtime);
    post_as("victim", strand, LW_LOW, LW_OK);
    post_as("victor", strand, LW_HIGH, LW_OK);
    gate_open(&gate);
    wait_until_idle(rig.lane);
    yajl_val trace = stop_trace(rig.runtime, file);
    assert_true(arg_of(trace, "dropped", "victim", "strand") ==
                arg_of(trace, "task", "victor", "strand"));
    yajl_tree_free(trace);
    lw_strand_close(strand);
    close_runtime(rig.runtime, LW_OK);
}

static bool is_arrival_of(double us, yajl_val task)
{
    return fabs(number_of(task, "ts") - number_of(task, "wait_us") - us) < 0.0005;
}

TEST(an_arrow_names_the_last_task_with_a_lane_as_its_source)
{
    struct rig rig = open_rig(1, 16, LW_REJECT);
    FILE *file = start_trace(rig.runtime);
    struct gate gate = {0};
    lw_later *chain = lw_submit(rig.lane, LW_NORMAL, gate_task, &gate, NULL);
    chain = lw_map(chain, NULL, add, NULL, NULL);
    use_label("last", 0);
    chain = lw_map(chain, rig.other, add, NULL, NULL);
    use_label(NULL, 0);
    gate_open(&gate);
    assert_ok(finish(chain));
    yajl_val trace = stop_trace(rig.runtime, file);
    yajl_val arrow = the_event(trace, "s", NULL), source = the_event(trace, "task", "gate_task");
    assert_true(is_arrival_of(number_of(arrow, "arrival_us"), the_event(trace, "task", "last")));
    assert_true(is_arrival_of(number_of(arrow, "source_arrival_us"), source));
    assert_true(number_of(arrow, "source_ts") == number_of(source, "ts"));
    yajl_tree_free(trace);
    close_runtime(rig.runtime, LW_OK);
}

static lw_result post_a_member(void *group)
{
    assert_ok(lw_group_post(group, give, NULL, NULL));
    return lw_ok(NULL, NULL);
}

static lw_result give_one_item(void *calls)
{
    return lw_ok(count_up(calls) ? NULL : calls, NULL);
}

TEST(members_and_the_calls_of_a_pipeline_have_its_deadline)
{
    struct rig rig = open_rig(1, 16, LW_REJECT);
    struct gate gate = {0};
    hold_workers(rig.lane, &gate, 1);
    FILE *file = start_trace(rig.runtime);
    lw_group *group = lw_group_new(rig.lane, LW_NORMAL);
    assert_ok(lw_group_post(group, post_a_member, group, NULL));
    lw_later *members = lw_timeout(lw_group_close(group), HOURS(2));
    counter calls = 0;
    lw_stage stage = {rig.lane, add, false};
    lw_later *items =
        lw_timeout(lw_pipeline(rig.lane, give_one_item, &stage, 1, 1, &calls, NULL), HOURS(2));
    gate_open(&gate);
    assert_ok(finish(members));
    assert_ok(finish(items));
    yajl_val trace = stop_trace(rig.runtime, file);
    assert_int_equal(count_events(trace, "task", NULL), 5);
    for (size_t i = 0; i < 5; i++)
        assert_true(fabs(number_of(nth_event(trace, "task", NULL, i), "deadline_us") - 7200e6) <
                    600e6);
    yajl_tree_free(trace);
    close_runtime(rig.runtime, LW_OK);
}
