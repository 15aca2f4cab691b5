/* How a group shares its lane, with other work and among the workers. */
#include "../watchdog/sweeps.h"
#include "lane/inspect.h"
#include "tree.h"

PAIR_TEST(an_idle_worker_takes_the_oldest_member)
{
    struct rig rig = open_rig(2, 2, LW_REJECT);
    struct gate other_worker = {0};
    struct gate parent = {0};
    struct probe probes[50] = {0};
    struct brood brood = {NULL, probes, COUNT_OF(probes), gate_task, &parent};
    hold_workers(rig.lane, &other_worker, 1);
    lw_later *later = start_brood(&brood, rig.lane);
    EVENTUALLY(count_of(&parent.arrived));
    gate_open(&other_worker);
    for (size_t i = 0; i < COUNT_OF(probes); i++) {
        assert_spent(&probes[i], 1);
        assert_true(i == 0 || probes[i].order > probes[i - 1].order);
    }
    gate_open(&parent);
    assert_ok(finish(later));
    close_runtime(rig.runtime, LW_OK);
}

static lw_result post_four_gates(void *gate)
{
    for (int i = 0; i < 4; i++)
        assert_ok(lw_group_post(tree.group, gate_task, gate, NULL));
    return lw_ok(NULL, NULL);
}

static lw_later *start_four_gates(lw_lane *lane, struct gate *gate)
{
    plant_tree(lane, 0);
    assert_ok(lw_group_post(tree.group, post_four_gates, gate, NULL));
    return lw_group_close(tree.group);
}

PAIR_TEST(members_wake_every_worker)
{
    struct rig rig = open_rig(4, 2, LW_REJECT);
    struct gate gate = {0};
    lw_later *later = start_four_gates(rig.lane, &gate);
    EVENTUALLY(count_of(&gate.arrived) == 4);
    gate_open(&gate);
    assert_ok(finish(later));
    close_runtime(rig.runtime, LW_OK);
}

PAIR_TEST(urgent_work_waits_for_one_member_at_most)
{
    struct rig rig = open_rig(1, 4, LW_REJECT);
    struct gate gate = {0};
    struct probe probes[10] = {0};
    struct probe urgent[3] = {0};
    struct brood brood = {NULL, probes, COUNT_OF(probes), gate_task, &gate};
    lw_later *later = start_brood(&brood, rig.lane);
    EVENTUALLY(count_of(&gate.arrived));
    for (size_t i = 0; i < COUNT_OF(urgent); i++)
        assert_ok(post_probe(rig.lane, LW_HIGH, &urgent[i]));
    gate_open(&gate);
    assert_ok(finish(later));
    assert_true(urgent[2].order && urgent[2].order < probes[9].order);
    close_runtime(rig.runtime, LW_OK);
}

static void free_slowly(void *probe)
{
    advance_clock(HOURS(1));
    probe_free(probe);
}

static struct probe slow_probes[10];

static lw_result post_slow_probes(void *gate)
{
    for (size_t i = 0; i < COUNT_OF(slow_probes); i++)
        assert_ok(lw_group_post(tree.group, probe_task, &slow_probes[i], free_slowly));
    return gate_task(gate);
}

static lw_result post_their_parent(void *gate)
{
    return (lw_result){.error = lw_group_post(tree.group, post_slow_probes, gate, NULL)};
}

/* Each member outlasts a turn. */
TEST(equal_work_takes_turns_with_a_group_and_lower_work_waits)
{
    struct rig rig = open_rig(1, 16, LW_REJECT);
    struct gate gate = {0};
    struct probe *probes = slow_probes;
    struct probe equal[10] = {0};
    struct probe lower = {0};
    plant_tree(rig.lane, 0);
    assert_ok(lw_group_post(tree.group, post_their_parent, &gate, NULL));
    lw_later *later = lw_group_close(tree.group);
    EVENTUALLY(count_of(&gate.arrived));
    assert_ok(post_probe(rig.lane, LW_LOW, &lower));
    for (size_t i = 0; i < COUNT_OF(equal); i++)
        assert_ok(post_probe(rig.lane, LW_NORMAL, &equal[i]));
    gate_open(&gate);
    assert_ok(finish(later));
    assert_spent(&lower, 1);
    for (size_t i = 0; i + 1 < COUNT_OF(equal); i++) {
        assert_true(equal[i].order < probes[8 - i].order);
        assert_true(probes[9 - i].order < equal[i + 1].order);
    }
    assert_true(lower.order > probes[0].order);
    close_runtime(rig.runtime, LW_OK);
}

TEST(an_endless_group_does_not_starve_another)
{
    struct rig rig = open_rig(1, 4, LW_REJECT);
    counter stop = 0;
    struct probe probes[200] = {0};
    struct brood brood = {NULL, probes, COUNT_OF(probes), give, NULL};
    lw_later *endless = start_endless_group(rig.lane, &stop);
    assert_ok(finish(start_brood(&brood, rig.lane)));
    count_up(&stop);
    assert_ok(finish(endless));
    close_runtime(rig.runtime, LW_OK);
}

TEST(a_group_on_the_main_lane_keeps_to_the_budget)
{
    struct rig rig = open_rig(1, 4, LW_REJECT);
    counter stop = 0;
    lw_later *later = start_endless_group(rig.main, &stop);
    EVENTUALLY((lw_main_drain(rig.runtime), count_of(&tree.ran) > 2));
    count_up(&stop);
    assert_ok(tick_until_settled(rig.runtime, later));
    close_runtime(rig.runtime, LW_OK);
}

TEST(a_group_on_a_strand_keeps_to_its_width)
{
    struct rig rig = open_rig(4, 8, LW_REJECT);
    struct gate gate = {0};
    lw_lane *strand = lw_strand_new(rig.lane, 2);
    lw_later *later = start_four_gates(strand, &gate);
    lw_strand_close(strand);
    EVENTUALLY(count_of(&gate.arrived) == 2);
    assert_ok(finish(lw_submit(rig.lane, LW_IDLE, give, NULL, NULL)));
    EVENTUALLY(metrics_of(rig.lane).busy == 2);
    assert_int_equal(count_of(&gate.arrived), 2);
    gate_open(&gate);
    assert_ok(finish(later));
    close_runtime(rig.runtime, LW_OK);
}

TEST(an_endless_group_lets_its_strands_other_tasks_in)
{
    struct rig rig = open_rig(2, 8, LW_REJECT);
    counter stop = 0;
    lw_lane *strand = lw_strand_new(rig.lane, 1);
    lw_later *endless = start_endless_group(strand, &stop);
    EVENTUALLY(count_of(&tree.ran) > 2);
    assert_ok(finish(lw_submit(strand, LW_NORMAL, give, NULL, NULL)));
    count_up(&stop);
    assert_ok(finish(endless));
    lw_strand_close(strand);
    close_runtime(rig.runtime, LW_OK);
}

TEST(a_worker_may_await_a_group_on_another_lane_but_not_on_its_own)
{
    struct rig rig = open_rig(2, 4, LW_REJECT);
    counter stop = 0;
    lw_later *group = start_endless_group(rig.lane, &stop);
    assert_status(finish(lw_submit(rig.lane, LW_NORMAL, await_task, group, NULL)),
                  LW_WOULD_DEADLOCK);
    lw_later *waiter = lw_submit(rig.other, LW_NORMAL, await_task, group, NULL);
    count_up(&stop);
    assert_ok(finish(waiter));
    assert_ok(finish(group));
    close_runtime(rig.runtime, LW_OK);
}

TEST(a_worker_may_not_await_a_group_whose_added_later_needs_its_lane)
{
    struct rig rig = open_rig(1, 4, LW_REJECT);
    struct open_later source = open_later(rig.runtime);
    lw_group *group = lw_group_new(rig.other, LW_NORMAL);
    assert_ok(lw_group_add(group, lw_map(source.later, rig.lane, add, NULL, NULL)));
    lw_later *later = lw_group_close(group);
    assert_status(finish(lw_submit(rig.lane, LW_NORMAL, await_task, later, NULL)),
                  LW_WOULD_DEADLOCK);
    lw_promise_settle(source.promise, give(NULL));
    assert_ok(finish(later));
    close_runtime(rig.runtime, LW_OK);
}

TEST(the_watchdog_names_a_stuck_member_that_others_wait_behind)
{
    struct rig rig = open_rig_with(watched_config(1));
    struct gate gate = {0};
    struct probe probes[3] = {0};
    struct brood brood = {NULL, probes, COUNT_OF(probes), gate_task, &gate};
    lw_later *later = start_brood(&brood, rig.lane);
    EVENTUALLY(count_of(&gate.arrived));
    struct lw_worker_view view;
    assert_true(lw_lane_view_worker(rig.lane, 0, &view));
    assert_true(view.function == (void (*)(void))post_brood);
    pass_time_until_alarms(rig, 1);
    assert_int_equal(logged("lane \"work\" is stalled: 3 queued, 1 busy"), 1);
    gate_open(&gate);
    assert_ok(finish(later));
    close_runtime(rig.runtime, LW_OK);
}
