/* A pipeline through failure, cancellation, reload, shutdown and fork. */
#include "line.h"

PAIR_TEST(a_failure_stops_the_rest_and_frees_the_parked_items)
{
    struct rig rig = open_rig(2, 2, LW_REJECT);
    struct line line;
    lw_later *later = start_held_line(&line, rig.lane, rig.lane);
    line.fails = true;
    gate_open(&line.gate);
    assert_string_equal(lw_result_message(result_of(later)), "a bad item");
    finish_line(&line, later, 7);
    assert_int_equal(line.pulled, 4);
    assert_int_equal(line.sunk, 0);
    assert_int_equal(metrics_of(rig.lane).failed, 1);
    close_runtime(rig.runtime, LW_OK);
}

static lw_result pull_or_fail(void *arg)
{
    struct line *line = arg;
    return line->pulled == 5 ? lw_fail(8, "the source broke") : pull(line);
}

TEST(a_failure_of_the_source_is_the_pipelines)
{
    struct rig rig = open_rig(2, 2, LW_REJECT);
    struct line line = {.length = 100, .window = 3};
    lw_stage stage = {rig.other, sink, true};
    finish_line(&line, lw_pipeline(rig.lane, pull_or_fail, &stage, 1, 3, &line, end_line), 8);
    assert_int_equal(count_of(&line.made), 5);
    close_runtime(rig.runtime, LW_OK);
}

TEST(a_cancelled_pipeline_settles_only_when_its_functions_have_returned)
{
    struct rig rig = open_rig(2, 2, LW_REJECT);
    struct line line;
    lw_later *later = start_held_line(&line, rig.lane, rig.lane);
    assert_false(lw_cancel_unstarted(later));
    assert_true(lw_cancel(later));
    assert_false(lw_poll(later, NULL));
    gate_open(&line.gate);
    finish_line(&line, later, LW_CANCELLED);
    assert_int_equal(line.sunk, 0);
    close_runtime(rig.runtime, LW_OK);
}

TEST(a_queued_item_of_a_cancelled_pipeline_counts_as_cancelled)
{
    struct rig rig = open_rig(1, 8, LW_REJECT);
    struct line line;
    lw_later *later = start_held_line(&line, rig.other, rig.lane);
    EVENTUALLY(metrics_of(rig.lane).depth == 3);
    assert_true(lw_cancel(later));
    gate_open(&line.gate);
    finish_line(&line, later, LW_CANCELLED);
    assert_int_equal(metrics_of(rig.lane).completed, 1);
    assert_int_equal(metrics_of(rig.lane).cancelled, 3);
    close_runtime(rig.runtime, LW_OK);
}

static lw_result wait_for_cancel(void *item, void *arg)
{
    struct line *line = arg;
    EVENTUALLY(lw_time_left() <= HOURS(1) || line->held_below == 0);
    count_up(&line->gate.arrived);
    EVENTUALLY(lw_cancelled());
    return lw_ok(item, NULL);
}

TEST(a_timeout_is_the_stages_deadline_and_cancels_them)
{
    struct rig rig = open_rig(2, 2, LW_REJECT);
    struct line line = {.length = 10, .window = 3, .held_below = 1};
    lw_later *later = start_line(&line, rig.lane, &(lw_stage){rig.lane, wait_for_cancel, true}, 1);
    lw_later *timed = lw_timeout(lw_ref(later), HOURS(1));
    EVENTUALLY(count_of(&line.gate.arrived));
    advance_clock(HOURS(1));
    assert_status(finish(timed), LW_TIMED_OUT);
    finish_line(&line, later, LW_CANCELLED);
    assert_int_equal(count_of(&line.gate.arrived), 1);
    close_runtime(rig.runtime, LW_OK);
}

static lw_result end_thread(void *item, void *line)
{
    (void)item;
    pthread_exit(line);
}

TEST(a_stage_that_ends_the_main_thread_cancels_its_pipeline)
{
    struct rig rig = open_rig(1, 4, LW_REJECT);
    struct line line = {.length = 10, .window = 3};
    lw_later *later = start_line(&line, rig.lane, &(lw_stage){rig.main, end_thread, true}, 1);
    drain_until_thread_exits(rig.runtime);
    assert_status(tick_until_settled(rig.runtime, later), LW_CANCELLED);
    assert_int_equal(count_of(&line.ended), 1);
    close_runtime(rig.runtime, LW_OK);
}

TEST(a_pipeline_runs_whole_through_reloads_of_threads_and_backends)
{
    struct rig rig = open_rig(4, 4, LW_BLOCK);
    for (unsigned round = 0; round < pair_count(); round++) {
        struct line line = {.length = scaled(1000, 50000), .window = 9};
        lw_stage stages[] = {{rig.lane, pass, false}, {rig.lane, sink, true}};
        lw_later *later = start_line(&line, rig.lane, stages, 2);
        reload_next_pair(rig, 1 + round % 4, 2 + round % 3);
        finish_line(&line, later, LW_OK);
    }
    close_runtime(rig.runtime, LW_OK);
}

TEST(a_pipeline_fails_when_it_needs_a_removed_lane_that_has_stopped)
{
    struct rig rig = open_rig(1, 4, LW_REJECT);
    struct line line = {.length = 10, .window = 1, .held_below = 1};
    lw_stage stages[] = {{rig.other, hold_or_fail, false}, {rig.lane, sink, true}};
    lw_later *later = start_line(&line, rig.other, stages, 2);
    EVENTUALLY(count_of(&line.gate.arrived));
    remove_work_lane(rig);
    EVENTUALLY(metrics_of(rig.lane).threads == 0);
    gate_open(&line.gate);
    finish_line(&line, later, LW_CLOSED);
    close_runtime(rig.runtime, LW_OK);
}

PAIR_TEST(shutdown_stops_the_source_finishes_the_live_items_and_cancels)
{
    struct rig rig = open_rig_draining(2, "auto");
    struct line line;
    struct shutdown shutdown;
    lw_later *later = start_held_line(&line, rig.other, rig.lane);
    start_shutdown(&shutdown, rig.runtime);
    advance_clock(HOURS(1));
    gate_open(&line.gate);
    finish_line(&line, later, LW_CANCELLED);
    assert_int_equal(line.pulled, 4);
    assert_int_equal(line.sunk, 4);
    finish_lossy_shutdown(&shutdown);
}

TEST(a_pipeline_whose_source_has_ended_succeeds_in_a_drain)
{
    struct rig rig = open_rig_draining(1, "auto");
    struct line line = {.length = 2, .window = 4, .held_below = 1};
    struct shutdown shutdown;
    lw_stage stages[] = {{rig.lane, hold_or_fail, false}, {rig.lane, sink, true}};
    lw_later *later = start_line(&line, rig.other, stages, 2);
    EVENTUALLY(metrics_of(rig.other).completed == 3);
    start_shutdown(&shutdown, rig.runtime);
    gate_open(&line.gate);
    finish_line(&line, later, LW_OK);
    assert_ok(finish_shutdown(&shutdown));
    close_runtime(rig.runtime, LW_OK);
}

TEST(a_hard_limit_cancels_a_stuck_stage)
{
    struct rig rig = open_rig_draining(1, "3600000");
    struct line line = {.length = 10, .window = 4};
    struct shutdown shutdown;
    lw_later *later =
        start_line(&line, rig.other, &(lw_stage){rig.lane, wait_for_cancel, false}, 1);
    EVENTUALLY(count_of(&line.gate.arrived));
    start_shutdown(&shutdown, rig.runtime);
    advance_clock(HOURS(1));
    finish_line(&line, later, LW_CANCELLED);
    finish_lossy_shutdown(&shutdown);
}

TEST(a_stage_on_a_main_lane_that_nobody_serves_cancels_its_pipeline)
{
    struct rig rig = open_rig(1, 4, LW_REJECT);
    struct line line = {.length = 2, .window = 4};
    lw_later *later = start_line(&line, rig.lane, &(lw_stage){rig.main, sink, true}, 1);
    wait_until_idle(rig.lane);
    close_runtime(rig.runtime, LW_CANCELLED);
    finish_line(&line, later, LW_CANCELLED);
}

static lw_result fork_at_first_item(void *item, void *line)
{
    ((struct line *)line)->held_below = 1 + (size_t)fork();
    return lw_ok(item, NULL);
}

TEST(a_child_that_a_stage_forks_runs_no_more_of_the_pipeline)
{
    struct rig rig = open_rig(1, 4, LW_REJECT);
    struct line line = {.length = 1, .window = 2};
    lw_stage stages[] = {{rig.main, fork_at_first_item, false}, {NULL, sink, true}};
    lw_later *later = start_line(&line, rig.main, stages, 2);
    EVENTUALLY((lw_main_drain(rig.runtime), line.held_below));
    pid_t child = (pid_t)(line.held_below - 1);
    if (child == 0) {
        assert_status(error_now(lw_pipeline(rig.lane, give, NULL, 0, 1, NULL, NULL)), LW_CLOSED);
        assert_status(lw_await(later, LW_FOREVER, NULL), LW_CLOSED);
        _exit(line.sunk != 0);
    }
    expect_child_to_succeed(child);
    assert_ok(tick_until_settled(rig.runtime, later));
    assert_int_equal(line.sunk, 1);
    close_runtime(rig.runtime, LW_OK);
}
