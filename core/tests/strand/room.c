/* A strand's share of its lane, the policies, and the guards. */
#include "../watchdog/sweeps.h"
#include "slow.h"

PAIR_TEST(a_slow_strand_holds_half_of_the_room_and_others_go_on)
{
    struct slow slow;
    open_slow(&slow, open_rig(2, 16, LW_REJECT));
    fill_up(slow.strand, LW_NORMAL);
    assert_int_equal(metrics_of(slow.rig.lane).waiting, 8);
    assert_status(post_probe(slow.strand, LW_CRITICAL, &slow.probe), LW_REJECTED);
    lw_lane *other = lw_strand_new(slow.rig.lane, 1);
    for (int i = 0; i < 20; i++)
        assert_ok(finish(lw_submit(other, LW_NORMAL, give, NULL, NULL)));
    lw_strand_close(other);
    close_slow(&slow);
    assert_true(untouched(&slow.probe));
}

TEST(a_strands_tasks_count_against_its_lanes_capacity)
{
    struct slow slow;
    open_slow(&slow, open_rig(1, 16, LW_REJECT));
    fill_up(slow.strand, LW_NORMAL);
    fill_up(slow.rig.lane, LW_NORMAL);
    assert_int_equal(metrics_of(slow.rig.lane).depth, 8);
    lw_lane *empty = lw_strand_new(slow.rig.lane, 1);
    assert_status(post_probe(empty, LW_NORMAL, &slow.probe), LW_REJECTED);
    lw_strand_close(empty);
    close_slow(&slow);
}

TEST(a_capacity_of_its_own_replaces_the_half)
{
    struct slow slow;
    open_slow(&slow, open_rig(1, 16, LW_REJECT));
    static const size_t capacities[][2] = {{2, 2}, {0, 8}, {12, 12}, {100, 16}};
    for (size_t i = 0; i < COUNT_OF(capacities); i++) {
        assert_ok(lw_strand_set_capacity(slow.strand, capacities[i][0]));
        fill_up(slow.strand, LW_NORMAL);
        assert_int_equal(metrics_of(slow.rig.lane).waiting, capacities[i][1]);
    }
    close_slow(&slow);
}

TEST(accepted_work_enters_a_lane_that_a_strand_has_filled)
{
    struct slow slow;
    open_slow(&slow, open_rig(2, 4, LW_REJECT));
    assert_ok(lw_strand_set_capacity(slow.strand, 100));
    fill_up(slow.strand, LW_NORMAL);
    assert_status(post_probe(slow.rig.lane, LW_NORMAL, &slow.probe), LW_REJECTED);
    lw_later *source = lw_submit(slow.rig.other, LW_NORMAL, give, NULL, NULL);
    assert_ok(finish(lw_map(source, slow.rig.lane, add, NULL, NULL)));
    source = lw_submit(slow.rig.other, LW_NORMAL, give, NULL, NULL);
    lw_later *behind = lw_map(source, slow.strand, add, NULL, NULL);
    EVENTUALLY(metrics_of(slow.rig.lane).waiting == 5);
    close_slow(&slow);
    assert_ok(error_now(behind));
}

TEST(a_full_strand_drops_the_newest)
{
    struct slow slow;
    open_slow(&slow, open_rig(2, 4, LW_DROP_NEWEST));
    fill_up(slow.strand, LW_NORMAL);
    assert_ok(post_probe(slow.strand, LW_NORMAL, &slow.probe));
    assert_spent(&slow.probe, 0);
    assert_int_equal(metrics_of(slow.rig.lane).dropped, 1);
    close_slow(&slow);
}

TEST(a_strands_task_evicts_lower_work)
{
    struct slow slow;
    open_slow(&slow, open_rig(1, 4, LW_DROP_LOWEST));
    fill_up(slow.rig.lane, LW_LOW);
    assert_ok(post_probe(slow.strand, LW_NORMAL, &slow.probe));
    assert_int_equal(metrics_of(slow.rig.lane).dropped, 1);
    close_slow(&slow);
    assert_spent(&slow.probe, 1);
}

TEST(an_eviction_lets_the_next_in_and_may_end_a_closed_strand)
{
    struct rig rig = open_rig(1, 4, LW_DROP_LOWEST);
    struct gate gate = {0};
    struct probe probes[3] = {0};
    lw_lane *strands[] = {lw_strand_new(rig.lane, 1), lw_strand_new(rig.lane, 1)};
    hold_workers(rig.lane, &gate, 1);
    assert_ok(post_probe(strands[0], LW_LOW, &probes[0]));
    assert_ok(post_probe(strands[0], LW_HIGH, &probes[2]));
    assert_ok(post_probe(strands[1], LW_LOW, &probes[1]));
    lw_strand_close(strands[0]);
    lw_strand_close(strands[1]);
    fill_up(rig.lane, LW_NORMAL);
    for (size_t i = 0; i < 2; i++) {
        assert_ok(lw_post(rig.lane, LW_CRITICAL, do_nothing, NULL, NULL));
        assert_spent(&probes[i], 0);
    }
    gate_open(&gate);
    assert_spent(&probes[2], 1);
    close_runtime(rig.runtime, LW_OK);
}

TEST(a_full_strand_blocks_its_producer_and_never_runs_on_it)
{
    static const lw_policy policies[] = {LW_BLOCK, LW_CALLER_RUNS};
    for (size_t i = 0; i < COUNT_OF(policies); i++) {
        struct slow slow;
        open_slow(&slow, open_rig(2, 4, policies[i]));
        fill_up(slow.strand, LW_NORMAL);
        pthread_t producer = block_on_slow(&slow);
        assert_ok(finish(lw_submit(slow.rig.lane, LW_NORMAL, give, NULL, NULL)));
        assert_true(untouched(&slow.probe));
        gate_open(&slow.gate);
        assert_ok(status_of(producer));
        assert_spent(&slow.probe, 1);
        assert_int_equal(metrics_of(slow.rig.lane).caller_ran, 0);
        close_slow(&slow);
    }
}

TEST(a_producer_waits_for_a_strand_no_longer_than_block_ms)
{
    lw_config *config = rig_config(1, 4, LW_BLOCK);
    set_config(config, "lanes.work.block-ms", "3600000");
    struct slow slow;
    open_slow(&slow, open_rig_with(config));
    fill_up(slow.strand, LW_NORMAL);
    pthread_t producer = block_on_slow(&slow);
    advance_clock(HOURS(1));
    assert_status(status_of(producer), LW_REJECTED);
    close_slow(&slow);
    assert_true(untouched(&slow.probe));
}

TEST(has_room_and_idle_follow_the_strand_and_not_its_lane)
{
    struct slow slow;
    struct gate elsewhere = {0};
    open_slow(&slow, open_rig(3, 4, LW_REJECT));
    hold_workers(slow.rig.lane, &elsewhere, 1);
    assert_ok(error_now(lw_lane_has_room(slow.strand)));
    fill_up(slow.strand, LW_NORMAL);
    lw_later *unwanted[] = {lw_lane_has_room(slow.strand), lw_lane_idle(slow.strand)};
    lw_later *room = lw_lane_has_room(slow.strand);
    lw_later *idle = lw_lane_idle(slow.strand);
    for (size_t i = 0; i < COUNT_OF(unwanted); i++) {
        assert_true(lw_cancel(unwanted[i]));
        lw_unref(unwanted[i]);
    }
    assert_ok(error_now(lw_lane_has_room(slow.rig.lane)));
    assert_false(lw_poll(room, NULL) || lw_poll(idle, NULL));
    gate_open(&slow.gate);
    assert_ok(finish(room));
    assert_ok(finish(idle));
    gate_open(&elsewhere);
    close_slow(&slow);
}

TEST(a_larger_capacity_lets_in_those_who_wait)
{
    struct slow slow;
    open_slow(&slow, open_rig(1, 4, LW_BLOCK));
    fill_up(slow.strand, LW_NORMAL);
    pthread_t producer = block_on_slow(&slow);
    assert_ok(lw_strand_set_capacity(slow.strand, 3));
    assert_ok(status_of(producer));
    close_slow(&slow);
}

static lw_result post_to_slow_task(void *slow)
{
    return (lw_result){.error = (int)as_number(post_to_slow(slow))};
}

TEST(neither_a_worker_of_its_lane_nor_the_main_thread_waits_for_a_strand)
{
    struct slow slow;
    open_slow(&slow, open_rig(2, 4, LW_BLOCK));
    fill_up(slow.strand, LW_NORMAL);
    assert_status(finish(lw_submit(slow.rig.lane, LW_NORMAL, post_to_slow_task, &slow, NULL)),
                  LW_WOULD_DEADLOCK);
    lw_later *idle = lw_lane_idle(slow.strand);
    assert_status(finish(lw_submit(slow.rig.lane, LW_NORMAL, await_task, idle, NULL)),
                  LW_WOULD_DEADLOCK);
    lw_unref(idle);
    assert_ok(lw_main_bind(slow.rig.runtime));
    assert_status(post_probe(slow.strand, LW_NORMAL, &slow.probe), LW_MAIN_THREAD_BLOCKED);
    assert_int_equal(logged("the main thread posted to a strand of lane \"work\""), 1);
    close_slow(&slow);
}

struct cycle {
    struct rig rig;
    lw_lane *strand;
    bool is_for_room;
};

static lw_result wait_for_strand(void *arg)
{
    struct cycle *cycle = arg;
    if (cycle->is_for_room) {
        fill_up(cycle->strand, LW_NORMAL);
        return (lw_result){.error = lw_post(cycle->strand, LW_NORMAL, do_nothing, NULL, NULL)};
    }
    lw_later *later = lw_submit(cycle->strand, LW_NORMAL, give, NULL, NULL);
    lw_result result = await_task(later);
    lw_unref(later);
    return result;
}

static lw_result wait_for_other(void *arg)
{
    struct cycle *cycle = arg;
    lw_later *later = lw_submit(cycle->rig.other, LW_NORMAL, wait_for_strand, cycle, NULL);
    lw_result result = await_task(later);
    result.error = result.error ? result.error : result_of(later).error;
    lw_unref(later);
    return result;
}

TEST(a_cycle_through_a_strand_is_refused_though_its_lane_has_idle_workers)
{
    for (unsigned is_for_room = 0; is_for_room < 2; is_for_room++) {
        struct cycle cycle = {open_rig(3, 8, LW_BLOCK), NULL, is_for_room};
        cycle.strand = lw_strand_new(cycle.rig.lane, 1);
        assert_status(finish(lw_submit(cycle.strand, LW_NORMAL, wait_for_other, &cycle, NULL)),
                      LW_WOULD_DEADLOCK);
        close_runtime(cycle.rig.runtime, LW_OK);
        lw_strand_close(cycle.strand);
        assert_int_equal(logged("a strand of work"), is_for_room + 1);
    }
}

TEST(the_same_waits_are_allowed_on_a_wider_strand)
{
    struct cycle cycle = {open_rig(3, 8, LW_BLOCK), NULL, false};
    cycle.strand = lw_strand_new(cycle.rig.lane, 2);
    assert_ok(finish(lw_submit(cycle.strand, LW_NORMAL, wait_for_other, &cycle, NULL)));
    lw_strand_close(cycle.strand);
    close_runtime(cycle.rig.runtime, LW_OK);
}

TEST(the_watchdog_sees_tasks_behind_a_strands_stuck_one)
{
    struct slow slow;
    open_slow(&slow, open_rig_with(watched_config(2)));
    assert_ok(post_probe(slow.strand, LW_NORMAL, &slow.probe));
    pass_time_until_alarms(slow.rig, 1);
    assert_int_equal(logged("lane \"work\" is stalled: 1 queued, 1 busy"), 1);
    close_slow(&slow);
}
