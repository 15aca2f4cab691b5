/* A strand through reload, shutdown and fork. */
#include "slow.h"

static void post_all(lw_lane *strand, struct probe *probes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        assert_ok(post_probe(strand, (lw_priority)(i % 3), &probes[i]));
}

static void assert_ran_in_order(struct probe *probes, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        assert_spent(&probes[i], 1);
        assert_true(i == 0 || probes[i].order > probes[i - 1].order);
    }
}

TEST(a_strand_keeps_its_order_through_reloads_of_threads_and_backends)
{
    struct rig rig = open_rig(4, 64, LW_BLOCK);
    lw_lane *strand = lw_strand_new(rig.lane, 1);
    for (unsigned round = 0; round < pair_count(); round++) {
        struct gate gate = {0};
        struct probe probes[40] = {0};
        hold_workers(strand, &gate, 1);
        post_all(strand, probes, 10);
        reload_next_pair(rig, 1 + round % 4, 32 << round % 2);
        gate_open(&gate);
        post_all(strand, probes + 10, 30);
        assert_ran_in_order(probes, COUNT_OF(probes));
    }
    lw_strand_close(strand);
    close_runtime(rig.runtime, LW_OK);
}

TEST(a_strand_finishes_on_a_removed_lane_and_takes_no_more)
{
    struct slow slow;
    struct probe probes[5] = {0};
    open_slow(&slow, open_rig(2, 16, LW_REJECT));
    post_all(slow.strand, probes, COUNT_OF(probes));
    remove_work_lane(slow.rig);
    assert_status(post_probe(slow.strand, LW_NORMAL, &slow.probe), LW_CLOSED);
    gate_open(&slow.gate);
    assert_ran_in_order(probes, COUNT_OF(probes));
    close_slow(&slow);
}

TEST(a_full_strand_on_a_removed_lane_says_that_it_is_closed)
{
    struct slow slow;
    open_slow(&slow, open_rig(2, 4, LW_DROP_NEWEST));
    fill_up(slow.strand, LW_NORMAL);
    remove_work_lane(slow.rig);
    assert_status(post_probe(slow.strand, LW_NORMAL, &slow.probe), LW_CLOSED);
    assert_status(error_now(lw_lane_has_room(slow.strand)), LW_CLOSED);
    close_slow(&slow);
}

PAIR_TEST(a_drain_runs_all_that_a_strand_has_accepted)
{
    struct slow slow;
    struct probe probes[8] = {0};
    struct shutdown shutdown;
    open_slow(&slow, open_rig_draining(2, "auto"));
    post_all(slow.strand, probes, COUNT_OF(probes));
    start_shutdown(&shutdown, slow.rig.runtime);
    assert_status(post_probe(slow.strand, LW_NORMAL, &slow.probe), LW_CLOSED);
    assert_status(error_now(lw_lane_has_room(slow.strand)), LW_CLOSED);
    advance_clock(HOURS(1));
    gate_open(&slow.gate);
    assert_ok(finish_shutdown(&shutdown));
    assert_ran_in_order(probes, COUNT_OF(probes));
    close_slow(&slow);
}

TEST(shutdown_turns_away_those_who_wait_for_a_strand)
{
    struct slow slow;
    struct shutdown shutdown;
    open_slow(&slow, open_rig(2, 4, LW_BLOCK));
    fill_up(slow.strand, LW_NORMAL);
    pthread_t producer = block_on_slow(&slow);
    lw_later *room = lw_lane_has_room(slow.strand);
    start_shutdown(&shutdown, slow.rig.runtime);
    assert_status(status_of(producer), LW_CLOSED);
    gate_open(&slow.gate);
    assert_status(finish(room), LW_CLOSED);
    assert_ok(finish_shutdown(&shutdown));
    close_slow(&slow);
    assert_true(untouched(&slow.probe));
}

TEST(a_producer_gets_into_a_slow_strand_when_other_work_has_left_the_lane)
{
    struct slow slow;
    struct gate gate = {0};
    open_slow(&slow, open_rig(2, 8, LW_BLOCK));
    assert_ok(lw_post(slow.strand, LW_NORMAL, do_nothing, NULL, NULL));
    hold_workers(slow.rig.lane, &gate, 1);
    fill_up(slow.rig.lane, LW_NORMAL);
    pthread_t producer = block_on_slow(&slow);
    gate_open(&gate);
    assert_ok(status_of(producer));
    close_slow(&slow);
}

TEST(a_hard_limit_cuts_off_what_is_behind_a_stuck_task_but_for_callbacks)
{
    struct slow slow;
    struct probe probes[4] = {0};
    struct shutdown shutdown;
    open_slow(&slow, open_rig_draining(2, "3600000"));
    post_all(slow.strand, probes, COUNT_OF(probes));
    lw_later *cut = lw_submit(slow.strand, LW_NORMAL, give, NULL, NULL);
    lw_unref(lw_on_done(lw_settled(give(NULL)), slow.strand, probe_done, &slow.probe, probe_free));
    lw_later *idle = lw_lane_idle(slow.strand);
    lw_strand_close(slow.strand);
    start_shutdown(&shutdown, slow.rig.runtime);
    advance_clock(HOURS(1));
    assert_status(finish(cut), LW_CANCELLED);
    assert_status(finish(idle), LW_CANCELLED);
    for (size_t i = 0; i < COUNT_OF(probes); i++)
        assert_spent(&probes[i], 0);
    assert_true(untouched(&slow.probe));
    gate_open(&slow.gate);
    finish_lossy_shutdown(&shutdown);
    assert_spent(&slow.probe, 1);
}

TEST(a_closed_strand_on_a_main_lane_that_nobody_serves_is_cut_off)
{
    struct rig rig = open_rig(1, 4, LW_REJECT);
    struct probe probes[20] = {0};
    lw_lane *strand = lw_strand_new(rig.main, 1);
    post_all(strand, probes, COUNT_OF(probes));
    lw_strand_close(strand);
    close_runtime(rig.runtime, LW_CANCELLED);
    for (size_t i = 0; i < COUNT_OF(probes); i++)
        assert_spent(&probes[i], 0);
}

TEST(a_strand_may_outlive_its_runtime)
{
    struct rig rig = open_rig(1, 4, LW_REJECT);
    lw_lane *strand = lw_strand_new(rig.lane, 1);
    close_runtime(rig.runtime, LW_OK);
    assert_status(lw_post(strand, LW_NORMAL, do_nothing, NULL, NULL), LW_CLOSED);
    lw_strand_close(strand);
}

static void find_strand_closed(void *strand)
{
    assert_status(lw_post(strand, LW_NORMAL, do_nothing, NULL, NULL), LW_CLOSED);
    assert_status(error_now(lw_submit(strand, LW_NORMAL, give, NULL, NULL)), LW_CLOSED);
    assert_status(error_now(lw_lane_idle(strand)), LW_CLOSED);
    assert_status(lw_strand_set_capacity(strand, 1), LW_CLOSED);
    lw_strand_close(lw_strand_new(strand, 1));
    lw_strand_close(strand);
}

TEST(a_forked_child_finds_a_strand_closed_and_the_parent_carries_on)
{
    struct slow slow;
    open_slow(&slow, open_rig(1, 4, LW_REJECT));
    assert_ok(post_probe(slow.strand, LW_NORMAL, &slow.probe));
    run_in_fork(find_strand_closed, slow.strand);
    close_slow(&slow);
    assert_spent(&slow.probe, 1);
}
