/* A group through reload, shutdown and fork. */
#include "tree.h"

TEST(a_group_runs_whole_through_reloads_of_threads_and_backends)
{
    struct rig rig = open_rig(4, 4, LW_BLOCK);
    for (unsigned round = 0; round < pair_count(); round++) {
        lw_later *later = grow_binary_tree(rig.lane, 12);
        reload_next_pair(rig, 1 + round % 4, 2 + round % 3);
        assert_ok(finish(later));
        assert_whole_binary_tree(12);
    }
    close_runtime(rig.runtime, LW_OK);
}

TEST(a_retiring_worker_hands_its_members_on)
{
    struct rig rig = open_rig(2, 4, LW_BLOCK);
    struct gate gates[2] = {0};
    struct probe probes[2][10] = {0};
    struct brood broods[2] = {{NULL, probes[0], 10, gate_task, &gates[0]},
                              {NULL, probes[1], 10, gate_task, &gates[1]}};
    struct gate held = {0};
    hold_workers(rig.lane, &held, 1);
    lw_later *first = start_brood(&broods[0], rig.lane);
    EVENTUALLY(count_of(&gates[0].arrived));
    lw_later *second = start_brood(&broods[1], rig.lane);
    gate_open(&held);
    EVENTUALLY(count_of(&gates[1].arrived));
    reload_runtime(rig.runtime, rig_config(1, 4, LW_BLOCK));
    gate_open(&gates[0]);
    gate_open(&gates[1]);
    assert_ok(finish(first));
    assert_ok(finish(second));
    assert_brood_spent(&broods[0], 1);
    assert_brood_spent(&broods[1], 1);
    close_runtime(rig.runtime, LW_OK);
}

static lw_result post_gates_and_wait(void *gates)
{
    for (int i = 0; i < 3; i++)
        assert_ok(lw_group_post(tree.group, gate_task, gates, NULL));
    return gate_task((struct gate *)gates + 1);
}

TEST(workers_that_a_reload_adds_take_members_that_were_posted_before)
{
    struct rig rig = open_rig(1, 4, LW_BLOCK);
    struct gate gates[2] = {0};
    struct brood brood = {.last = post_gates_and_wait, .last_arg = gates};
    plant_tree(rig.lane, 0);
    brood.group = tree.group;
    assert_ok(lw_group_post(tree.group, post_parent, &brood, NULL));
    EVENTUALLY(count_of(&gates[1].arrived));
    reload_runtime(rig.runtime, rig_config(3, 4, LW_BLOCK));
    gate_open(&gates[1]);
    EVENTUALLY(count_of(&gates[0].arrived) == 3);
    gate_open(&gates[0]);
    assert_ok(finish(lw_group_close(tree.group)));
    close_runtime(rig.runtime, LW_OK);
}

/* The first posts earn it light fences, so that the others are not announced. */
static lw_result post_around_a_gate(void *gate)
{
    for (int i = 0; i < 10000; i++)
        post_node(0);
    (void)gate_task(gate);
    for (int i = 0; i < 10000; i++)
        post_node(0);
    EVENTUALLY(count_of(&tree.ran));
    return lw_ok(NULL, NULL);
}

TEST(workers_that_a_reload_adds_help_a_long_member_that_goes_on_posting)
{
    struct rig rig = open_rig(1, 4, LW_BLOCK);
    struct gate gate = {0};
    plant_tree(rig.lane, 0);
    struct brood brood = {.group = tree.group, .last = post_around_a_gate, .last_arg = &gate};
    assert_ok(lw_group_post(tree.group, post_parent, &brood, NULL));
    EVENTUALLY(count_of(&gate.arrived));
    reload_runtime(rig.runtime, rig_config(3, 4, LW_BLOCK));
    gate_open(&gate);
    assert_ok(finish(lw_group_close(tree.group)));
    assert_int_equal(count_of(&tree.ran), count_of(&tree.posted));
    close_runtime(rig.runtime, LW_OK);
}

TEST(a_group_finishes_on_a_removed_lane_which_takes_nothing_from_outside)
{
    struct rig rig = open_rig(2, 4, LW_BLOCK);
    struct gate gate = {0};
    hold_workers(rig.lane, &gate, 2);
    plant_tree(rig.lane, 2);
    post_node(8);
    remove_work_lane(rig);
    assert_status(lw_group_post(tree.group, give, NULL, NULL), LW_CLOSED);
    gate_open(&gate);
    assert_ok(finish(lw_group_close(tree.group)));
    assert_whole_binary_tree(8);
    close_runtime(rig.runtime, LW_OK);
}

PAIR_TEST(a_drain_runs_what_members_go_on_posting)
{
    struct rig rig = open_rig(2, 4, LW_REJECT);
    struct gate gate = {0};
    struct shutdown shutdown;
    hold_workers(rig.lane, &gate, 2);
    plant_tree(rig.lane, 2);
    post_node(8);
    start_shutdown(&shutdown, rig.runtime);
    assert_status(lw_group_post(tree.group, give, NULL, NULL), LW_CLOSED);
    gate_open(&gate);
    assert_ok(finish_shutdown(&shutdown));
    close_runtime(rig.runtime, LW_OK);
    assert_ok(error_now(lw_group_close(tree.group)));
    assert_whole_binary_tree(8);
}

static lw_result wait_then_go_on(void *gate)
{
    static counter never;
    gate_pass(gate);
    return go_on_until(&never);
}

TEST(an_automatic_drain_finishes_the_first_members_and_cuts_later_ones_short)
{
    struct rig rig = open_rig_draining(1, "auto");
    struct gate gate = {0};
    struct probe probes[10] = {0};
    struct brood brood = {NULL, probes, COUNT_OF(probes), wait_then_go_on, &gate};
    struct shutdown shutdown;
    plant_tree(rig.lane, 0);
    brood.group = tree.group;
    assert_ok(lw_group_post(tree.group, post_parent, &brood, NULL));
    lw_later *later = lw_group_close(tree.group);
    EVENTUALLY(count_of(&gate.arrived));
    start_shutdown(&shutdown, rig.runtime);
    advance_clock(HOURS(1));
    gate_open(&gate);
    for (size_t i = 0; i < COUNT_OF(probes); i++)
        assert_spent(&probes[i], 1);
    EVENTUALLY((advance_clock(LW_MS(100)), lw_poll(later, NULL)));
    assert_status(finish(later), LW_CANCELLED);
    finish_lossy_shutdown(&shutdown);
}

static lw_result wait_for_cancel(void *arrived)
{
    count_up(arrived);
    EVENTUALLY(lw_cancelled());
    return lw_ok(NULL, NULL);
}

static void cut_short(struct rig rig, size_t members)
{
    counter arrived = 0;
    struct probe probes[10] = {0};
    struct brood brood = {NULL, probes, members, wait_for_cancel, &arrived};
    struct shutdown shutdown;
    lw_later *later = start_brood(&brood, rig.lane);
    EVENTUALLY(count_of(&arrived));
    start_shutdown(&shutdown, rig.runtime);
    EVENTUALLY((advance_clock(LW_MS(500)), lw_poll(later, NULL)));
    assert_status(finish(later), LW_CANCELLED);
    assert_brood_spent(&brood, 0);
    finish_lossy_shutdown(&shutdown);
}

TEST(a_hard_limit_cancels_a_group_even_in_its_last_member)
{
    cut_short(open_rig_draining(1, "5000"), 10);
    cut_short(open_rig_draining(1, "5000"), 0);
}

TEST(an_automatic_drain_gives_up_on_a_stuck_member)
{
    lw_config *config = rig_config(1, 4, LW_REJECT);
    set_config(config, "shutdown.drain-ms", "auto");
    cut_short(open_rig_with(config), 10);
    assert_int_equal(logged("shutdown gives up on lane \"work\""), 1);
}

TEST(a_group_on_a_main_lane_that_nobody_serves_is_cancelled)
{
    struct rig rig = open_rig(1, 4, LW_REJECT);
    plant_tree(rig.main, 2);
    post_node(3);
    lw_later *later = lw_group_close(tree.group);
    close_runtime(rig.runtime, LW_CANCELLED);
    assert_status(error_now(later), LW_CANCELLED);
    assert_int_equal(count_of(&tree.ran), 0);
    assert_int_equal(count_of(&tree.freed), 1);
}

static void find_group_closed(void *group)
{
    lw_later *settled = lw_settled(give(NULL));
    assert_status(lw_group_post(group, give, NULL, NULL), LW_CLOSED);
    assert_status(lw_group_add(group, settled), LW_CLOSED);
    lw_group_cancel(group);
    assert_status(lw_await(lw_group_close(group), LW_FOREVER, NULL), LW_CLOSED);
}

TEST(a_forked_child_finds_a_group_closed_and_the_parent_carries_on)
{
    struct rig rig = open_rig(1, 4, LW_REJECT);
    struct gate gate = {0};
    hold_workers(rig.lane, &gate, 1);
    plant_tree(rig.lane, 2);
    post_node(5);
    run_in_fork(find_group_closed, tree.group);
    gate_open(&gate);
    assert_ok(finish(lw_group_close(tree.group)));
    assert_whole_binary_tree(5);
    close_runtime(rig.runtime, LW_OK);
}

static lw_result fork_here(void *child)
{
    *(pid_t *)child = fork();
    return lw_ok(NULL, NULL);
}

TEST(a_child_that_a_member_forks_runs_no_other_member)
{
    struct rig rig = open_rig(1, 4, LW_REJECT);
    pid_t child = -1;
    struct probe probes[10] = {0};
    struct brood brood = {NULL, probes, COUNT_OF(probes), fork_here, &child};
    lw_later *later = start_brood(&brood, rig.main);
    EVENTUALLY((lw_main_drain(rig.runtime), child >= 0));
    if (child == 0)
        _exit(!untouched(&probes[9]) || lw_poll(later, NULL));
    expect_child_to_succeed(child);
    assert_ok(tick_until_settled(rig.runtime, later));
    assert_brood_spent(&brood, 1);
    close_runtime(rig.runtime, LW_OK);
}
