/* How items go through a pipeline. */
#include "../watchdog/sweeps.h"
#include "lane/inspect.h"
#include "line.h"

PAIR_TEST(an_ordered_stage_sees_every_item_in_order_within_the_window)
{
    struct rig rig = open_rig(3, 2, LW_REJECT);
    struct line line = {.length = scaled(500, 100000), .window = 7};
    lw_stage stages[] = {{rig.lane, pass, false}, {rig.other, pass, false}, {rig.lane, sink, true}};
    finish_line(&line, start_line(&line, rig.lane, stages, 3), LW_OK);
    wait_until_idle(rig.lane);
    wait_until_idle(rig.other);
    /* A turn that finds the source in use counts too. */
    assert_in_range(metrics_of(rig.lane).completed, 3 * line.length + 1, 4 * line.length + 2);
    assert_int_equal(metrics_of(rig.other).completed, line.length);
    close_runtime(rig.runtime, LW_OK);
}

static lw_result copy(void *item, void *line)
{
    return new_item(line, ((struct item *)item)->number);
}

static lw_result take_and_return(void *item, void *line)
{
    (void)line;
    lw_result taken = {0};
    assert_true(lw_take_input(&taken));
    assert_ptr_equal(taken.value, item);
    return taken;
}

TEST(any_shape_of_pipeline_keeps_order_and_frees_each_value_once)
{
    uint64_t seed = 1;
    for (int policy = 0; policy <= LW_BLOCK; policy++) {
        struct rig rig = open_rig(3, 2, (lw_policy)policy);
        lw_lane *lanes[] = {rig.lane, rig.other, lw_strand_new(rig.lane, 1),
                            lw_strand_new(rig.lane, 2), NULL};
        static const lw_map_fn functions[] = {pass, copy, take_and_return};
        for (size_t round = scaled(60, 5000); round > 0; round--) {
            struct line line = {.length = random_below(&seed, 60),
                                .window = 1 + random_below(&seed, 40)};
            lw_stage stages[5];
            size_t count = 1 + random_below(&seed, 5);
            for (size_t i = 0; i < count; i++)
                stages[i] = (lw_stage){lanes[random_below(&seed, 5)],
                                       functions[random_below(&seed, 3)], random_below(&seed, 2)};
            lw_stage *ordered = &stages[random_below(&seed, (uint32_t)count)];
            *ordered = (lw_stage){ordered->lane, sink, true};
            lw_later *later = start_line(&line, lanes[random_below(&seed, 4)], stages, count);
            lw_spin(random_below(&seed, 50000));
            bool cancelled = random_below(&seed, 3) == 0 && lw_cancel(later);
            assert_ok(lw_await(later, LW_FOREVER, NULL));
            finish_line(&line, later, cancelled ? LW_CANCELLED : LW_OK);
            /* Whoever let an item out of a strand may be pressing on this small lane yet. */
            wait_until_idle(rig.lane);
        }
        lw_strand_close(lanes[2]);
        lw_strand_close(lanes[3]);
        close_runtime(rig.runtime, LW_OK);
    }
}

TEST(a_pipeline_with_no_stages_frees_what_it_pulls)
{
    struct rig rig = open_rig(2, 2, LW_REJECT);
    struct line line = {.length = 10, .window = 3};
    assert_ok(finish(start_line(&line, rig.lane, NULL, 0)));
    assert_int_equal(count_of(&line.freed), 10);
    close_runtime(rig.runtime, LW_OK);
}

PAIR_TEST(other_stages_run_side_by_side)
{
    struct rig rig = open_rig(3, 2, LW_REJECT);
    struct line line = {.length = 10, .window = 3, .held_below = 3};
    lw_stage stages[] = {{rig.lane, hold_or_fail, false}, {NULL, sink, true}};
    lw_later *later = start_line(&line, rig.lane, stages, 2);
    EVENTUALLY(count_of(&line.gate.arrived) == 3);
    gate_open(&line.gate);
    finish_line(&line, later, LW_OK);
    close_runtime(rig.runtime, LW_OK);
}

TEST(items_that_wait_for_their_turn_hold_no_thread_and_no_room)
{
    struct rig rig = open_rig(2, 2, LW_REJECT);
    struct line line;
    lw_later *later = start_held_line(&line, rig.other, rig.lane);
    EVENTUALLY(metrics_of(rig.lane).completed == 3 && metrics_of(rig.lane).busy == 1);
    wait_until_idle(rig.other);
    assert_int_equal(count_of(&line.made), 4);
    assert_int_equal(line.sunk, 0);
    gate_open(&line.gate);
    finish_line(&line, later, LW_OK);
    close_runtime(rig.runtime, LW_OK);
}

TEST(a_wide_window_of_parked_items_needs_no_stack)
{
    struct rig rig = open_rig(2, 2, LW_REJECT);
    size_t window = scaled(50000, 1000000);
    struct line line = {.length = window, .window = window, .held_below = 1};
    lw_stage stages[] = {{rig.lane, hold_or_fail, false}, {NULL, sink, true}};
    lw_later *later = start_line(&line, rig.lane, stages, 2);
    EVENTUALLY(count_of(&line.made) == window);
    gate_open(&line.gate);
    finish_line(&line, later, LW_OK);
    close_runtime(rig.runtime, LW_OK);
}

static lw_result hold_the_last_two(void *item, void *arg)
{
    struct line *line = arg;
    if (((struct item *)item)->number + 2 >= line->length)
        gate_pass(&line->gate);
    return lw_ok(item, NULL);
}

static lw_result pull_briefly(void *arg)
{
    struct line *line = arg;
    static struct item item;
    if (line->pulled + 2 >= line->length)
        return pull(line);
    line->pulled++;
    return lw_ok(&item, NULL);
}

TEST(a_second_worker_joins_in_when_brief_items_turn_long)
{
    struct rig rig = open_rig(2, 8, LW_REJECT);
    struct line line = {.length = scaled(50000, 1000000), .window = 1 << 20};
    lw_stage stage = {rig.lane, hold_the_last_two, false};
    lw_later *later = lw_pipeline(rig.lane, pull_briefly, &stage, 1, 8, &line, end_line);
    EVENTUALLY(count_of(&line.gate.arrived) == 2);
    gate_open(&line.gate);
    assert_ok(finish(later));
    close_runtime(rig.runtime, LW_OK);
}

static lw_result pull_for_ever(void *pulled)
{
    count_up(pulled);
    return lw_ok(pulled, NULL);
}

TEST(an_endless_pipeline_lets_equal_work_in)
{
    struct rig rig = open_rig(1, 4, LW_REJECT);
    for (size_t window = 1; window < 4; window++) {
        counter pulled = 0;
        lw_later *later = lw_pipeline(rig.lane, pull_for_ever, &(lw_stage){rig.lane, pass, true}, 1,
                                      window, &pulled, NULL);
        EVENTUALLY(count_of(&pulled) > 10);
        assert_ok(finish(lw_submit(rig.lane, LW_NORMAL, give, NULL, NULL)));
        assert_true(lw_cancel(later));
        assert_status(finish(later), LW_CANCELLED);
    }
    close_runtime(rig.runtime, LW_OK);
}

static void expect_nothing_sunk(void *line)
{
    assert_int_equal(((struct line *)line)->sunk, 0);
}

TEST(urgent_work_waits_for_one_stage_at_most)
{
    struct rig rig = open_rig(1, 4, LW_REJECT);
    struct line line = {.length = 3, .window = 1, .held_below = 1};
    lw_stage stages[] = {{rig.lane, hold_or_fail, false}, {rig.lane, sink, true}};
    lw_later *later = start_line(&line, rig.lane, stages, 2);
    EVENTUALLY(count_of(&line.gate.arrived));
    assert_ok(lw_post(rig.lane, LW_HIGH, expect_nothing_sunk, &line, NULL));
    gate_open(&line.gate);
    finish_line(&line, later, LW_OK);
    close_runtime(rig.runtime, LW_OK);
}

static lw_result sink_on_main(void *item, void *line)
{
    assert_int_equal(lw_worker_index(), -1);
    return sink(item, line);
}

TEST(a_stage_may_be_on_the_main_lane_or_on_a_strand_that_has_been_closed)
{
    struct rig rig = open_rig(2, 4, LW_REJECT);
    struct line line = {.length = 100, .window = 8};
    lw_lane *strand = lw_strand_new(rig.lane, 1);
    lw_stage stages[] = {{strand, copy, false}, {rig.main, sink_on_main, true}};
    lw_later *later = start_line(&line, rig.lane, stages, 2);
    lw_strand_close(strand);
    assert_ok(tick_until_settled(rig.runtime, later));
    assert_int_equal(line.sunk, 100);
    close_runtime(rig.runtime, LW_OK);
}

TEST(only_the_first_call_meets_the_policy)
{
    static const int errors[] = {[LW_REJECT] = LW_REJECTED,
                                 [LW_DROP_NEWEST] = LW_CANCELLED,
                                 [LW_DROP_LOWEST] = LW_REJECTED,
                                 [LW_CALLER_RUNS] = LW_OK,
                                 [LW_BLOCK] = LW_MAIN_THREAD_BLOCKED};
    for (int policy = 0; policy <= LW_BLOCK; policy++) {
        struct rig rig = open_rig(1, 2, (lw_policy)policy);
        struct gate gate = {0};
        struct line line = {.length = 20, .window = 8};
        hold_workers(rig.lane, &gate, 1);
        fill_up(rig.lane, LW_NORMAL);
        if (policy == LW_BLOCK)
            assert_ok(lw_main_bind(rig.runtime));
        lw_later *later = start_line(&line, rig.lane, &(lw_stage){rig.lane, sink, true}, 1);
        assert_int_equal(line.pulled, policy == LW_CALLER_RUNS);
        gate_open(&gate);
        finish_line(&line, later, errors[policy]);
        close_runtime(rig.runtime, LW_OK);
    }
}

TEST(an_item_is_never_evicted)
{
    struct rig rig = open_rig(1, 2, LW_DROP_LOWEST);
    struct gate gate = {0};
    struct line line = {.length = 20, .window = 2};
    hold_workers(rig.lane, &gate, 1);
    lw_later *later = start_line(&line, rig.other, &(lw_stage){rig.lane, sink, true}, 1);
    /* An item counts in the depth before it is pushed, and can be displaced only after that. */
    wait_until_idle(rig.other);
    assert_int_equal(metrics_of(rig.lane).depth, 1);
    for (int i = 0; i < 2; i++)
        assert_ok(lw_post(rig.lane, LW_HIGH, do_nothing, NULL, NULL));
    gate_open(&gate);
    finish_line(&line, later, LW_OK);
    close_runtime(rig.runtime, LW_OK);
}

TEST(a_worker_may_not_await_a_pipeline_that_has_a_stage_on_its_lane)
{
    struct rig rig = open_rig(2, 4, LW_REJECT);
    struct line line;
    lw_later *later = start_held_line(&line, rig.other, rig.lane);
    lw_lane *lanes[] = {rig.lane, rig.other};
    for (size_t i = 0; i < COUNT_OF(lanes); i++) {
        EVENTUALLY(metrics_of(rig.lane).completed == 3);
        assert_status(finish(lw_submit(lanes[i], LW_NORMAL, await_task, later, NULL)),
                      LW_WOULD_DEADLOCK);
    }
    gate_open(&line.gate);
    finish_line(&line, later, LW_OK);
    close_runtime(rig.runtime, LW_OK);
}

TEST(the_watchdog_names_a_stuck_stage)
{
    for (int has_lane = 0; has_lane < 2; has_lane++) {
        struct rig rig = open_rig_with(watched_config(1));
        struct line line = {.length = 5, .window = 2, .held_below = 1};
        lw_stage stages[] = {{has_lane ? rig.lane : NULL, hold_or_fail, false}, {NULL, sink, true}};
        lw_later *later = start_line(&line, rig.lane, stages, 2);
        EVENTUALLY(count_of(&line.gate.arrived));
        struct lw_worker_view view;
        assert_true(lw_lane_view_worker(rig.lane, 0, &view));
        assert_true(view.function == (void (*)(void))hold_or_fail);
        pass_time_until_alarms(rig, 1);
        gate_open(&line.gate);
        finish_line(&line, later, LW_OK);
        close_runtime(rig.runtime, LW_OK);
    }
}

TEST(the_watchdog_sees_items_that_are_parked_behind_a_stuck_stage)
{
    struct rig rig = open_rig_with(watched_config(2));
    struct line line = {.length = 9, .window = 4, .held_below = 1};
    lw_stage stages[] = {{rig.lane, hold_or_fail, true}, {NULL, sink, true}};
    lw_later *later = start_line(&line, rig.other, stages, 2);
    EVENTUALLY(count_of(&line.made) == 4 && count_of(&line.gate.arrived));
    wait_until_idle(rig.other);
    pass_time_until_alarms(rig, 1);
    assert_int_equal(logged("lane \"work\" is stalled: 3 queued, 1 busy"), 1);
    gate_open(&line.gate);
    finish_line(&line, later, LW_OK);
    assert_int_equal(lw_lane_unstarted_items(rig.lane), 0);
    close_runtime(rig.runtime, LW_OK);
}

TEST(bad_arguments_give_a_failed_later_and_free_the_argument)
{
    struct rig rig = open_rig(1, 4, LW_REJECT);
    const lw_stage good = {NULL, pass, false};
    const struct {
        lw_lane *lane;
        lw_task_fn next;
        const lw_stage *stages;
        size_t count, window;
    } calls[] = {{NULL, give, &good, 1, 1},
                 {rig.lane, NULL, &good, 1, 1},
                 {rig.lane, give, NULL, 1, 1},
                 {rig.lane, give, &(lw_stage){rig.lane, NULL, false}, 1, 1},
                 {rig.lane, give, &good, 1025, 1},
                 {rig.lane, give, &good, 1, 0},
                 {rig.lane, give, &good, 1, (1 << 20) + 1}};
    for (size_t i = 0; i < COUNT_OF(calls); i++) {
        struct probe probe = {0};
        assert_status(error_now(lw_pipeline(calls[i].lane, calls[i].next, calls[i].stages,
                                            calls[i].count, calls[i].window, &probe, probe_free)),
                      LW_INVALID);
        assert_spent(&probe, 0);
    }
    close_runtime(rig.runtime, LW_OK);
}
