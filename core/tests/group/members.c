/* What a group takes, and in what order it runs it. */
#include "tree.h"

#include <laneway/scatter.h>

PAIR_TEST(members_posts_are_all_taken_whatever_the_policy)
{
    for (int policy = 0; policy <= LW_BLOCK; policy++) {
        struct rig rig = open_rig(2, 1, (lw_policy)policy);
        assert_ok(finish(grow_binary_tree(rig.lane, 9)));
        assert_whole_binary_tree(9);
        lw_lane_metrics metrics = metrics_of(rig.lane);
        assert_int_equal(metrics.offered, 1023);
        assert_int_equal(metrics.completed, 1023);
        close_runtime(rig.runtime, LW_OK);
    }
}

TEST(an_empty_group_succeeds_when_it_is_closed)
{
    struct rig rig = open_rig(1, 1, LW_REJECT);
    lw_later *later = lw_group_close(lw_group_new(rig.lane, LW_LOW));
    assert_null(result_of(later).value);
    assert_ok(error_now(later));
    close_runtime(rig.runtime, LW_OK);
}

TEST(an_open_group_outlasts_its_members)
{
    struct rig rig = open_rig(2, 4, LW_REJECT);
    plant_tree(rig.lane, 2);
    for (int round = 0; round < 3; round++) {
        post_node(3);
        wait_until_idle(rig.lane);
        assert_int_equal(count_of(&tree.freed), 15 * (round + 1));
    }
    assert_ok(finish(lw_group_close(tree.group)));
    close_runtime(rig.runtime, LW_OK);
}

TEST(members_use_no_capacity_and_press_on_nothing)
{
    struct rig rig = open_rig(1, 2, LW_REJECT);
    struct gate gate = {0};
    struct probe probes[100] = {0};
    struct brood brood = {NULL, probes, COUNT_OF(probes), gate_task, &gate};
    lw_later *later = start_brood(&brood, rig.lane);
    EVENTUALLY(count_of(&gate.arrived));
    assert_int_equal(metrics_of(rig.lane).pending, 101);
    fill_up(rig.lane, LW_NORMAL);
    assert_int_equal(metrics_of(rig.lane).depth, 2);
    gate_open(&gate);
    assert_ok(finish(later));
    assert_brood_spent(&brood, 1);
    close_runtime(rig.runtime, LW_OK);
}

TEST(the_wait_times_cover_what_members_post)
{
    struct rig rig = open_rig(1, 2, LW_REJECT);
    struct gate gate = {0};
    struct probe probes[1000] = {0};
    struct brood brood = {NULL, probes, COUNT_OF(probes), gate_task, &gate};
    lw_later *later = start_brood(&brood, rig.lane);
    EVENTUALLY(count_of(&gate.arrived));
    advance_clock(HOURS(1));
    gate_open(&gate);
    assert_ok(finish(later));
    lw_lane_metrics metrics = metrics_of(rig.lane);
    assert_true(metrics.wait.p50_ns > HOURS(1) / 2);
    assert_true(metrics.run.p50_ns < HOURS(1) / 2);
    close_runtime(rig.runtime, LW_OK);
}

static lw_result pass_time_and_post(void *left)
{
    advance_clock(LW_MS(1));
    return (lw_result){.error = left ? lw_group_post(tree.group, pass_time_and_post,
                                                     as_pointer(as_number(left) - 1), NULL)
                                     : LW_OK};
}

TEST(each_long_member_is_timed)
{
    struct rig rig = open_rig(1, 2, LW_REJECT);
    plant_tree(rig.lane, 0);
    assert_ok(lw_group_post(tree.group, pass_time_and_post, as_pointer(299), NULL));
    assert_ok(finish(lw_group_close(tree.group)));
    lw_lane_metrics metrics = metrics_of(rig.lane);
    assert_int_equal(metrics.run.count, 300);
    assert_int_equal(metrics.wait.count, 300);
    close_runtime(rig.runtime, LW_OK);
}

TEST(a_sample_of_brief_members_stands_for_them_all)
{
    enum { HEIGHT = 15, MEMBERS = (2 << HEIGHT) - 1 };
    struct rig rig = open_rig(1, 2, LW_REJECT);
    assert_ok(finish(grow_binary_tree(rig.lane, HEIGHT)));
    lw_lane_metrics metrics = metrics_of(rig.lane);
    assert_in_range(metrics.run.count, MEMBERS / 2, MEMBERS * 3 / 2);
    assert_int_equal(metrics.wait.count, metrics.run.count);
    close_runtime(rig.runtime, LW_OK);
}

/* So many posts lose their fences, and the other worker is held until they have. */
static lw_result post_many_and_wait(void *gate)
{
    enum { POSTS = 10000 };
    for (int i = 0; i < POSTS; i++)
        post_node(0);
    gate_open(gate);
    EVENTUALLY(count_of(&tree.freed) == POSTS);
    return lw_ok(NULL, NULL);
}

static lw_result post_a_waiter(void *gate)
{
    return (lw_result){.error = lw_group_post(tree.group, post_many_and_wait, gate, NULL)};
}

TEST(members_without_fences_are_still_taken_during_a_long_one)
{
    struct rig rig = open_rig(2, 4, LW_REJECT);
    struct gate gate = {0};
    plant_tree(rig.lane, 0);
    assert_ok(lw_group_post(tree.group, gate_task, &gate, NULL));
    EVENTUALLY(count_of(&gate.arrived));
    assert_ok(lw_group_post(tree.group, post_a_waiter, &gate, NULL));
    assert_ok(finish(lw_group_close(tree.group)));
    assert_int_equal(count_of(&tree.ran), count_of(&tree.posted));
    close_runtime(rig.runtime, LW_OK);
}

TEST(a_worker_runs_the_newest_member_first)
{
    struct rig rig = open_rig(1, 2, LW_REJECT);
    struct probe probes[100] = {0};
    struct brood brood = {NULL, probes, COUNT_OF(probes), give, NULL};
    assert_ok(finish(start_brood(&brood, rig.lane)));
    for (size_t i = 1; i < COUNT_OF(probes); i++)
        assert_true(probes[i].order < probes[i - 1].order);
    close_runtime(rig.runtime, LW_OK);
}

TEST(memory_follows_depth_and_not_size)
{
    enum { HEIGHT = 15, THREADS = 3 };
    struct rig rig = open_rig(THREADS, 2, LW_REJECT);
    assert_ok(finish(grow_binary_tree(rig.lane, HEIGHT)));
    assert_whole_binary_tree(HEIGHT);
    assert_in_range(count_of(&tree.most_alive), HEIGHT, THREADS * (HEIGHT + 2) * 2);
    close_runtime(rig.runtime, LW_OK);
}

TEST(memory_does_not_follow_the_number_of_posts_from_outside)
{
    enum { ROOTS = 2000, FAN_OUT = 20 };
    struct rig rig = open_rig(1, ROOTS, LW_REJECT);
    struct gate gate = {0};
    hold_workers(rig.lane, &gate, 1);
    plant_tree(rig.lane, FAN_OUT);
    for (int i = 0; i < ROOTS; i++)
        post_node(1);
    gate_open(&gate);
    assert_ok(finish(lw_group_close(tree.group)));
    assert_int_equal(count_of(&tree.ran), ROOTS * (1 + FAN_OUT));
    assert_in_range(count_of(&tree.most_alive), ROOTS, ROOTS + 1100);
    assert_int_equal(metrics_of(rig.lane).completed, 1 + ROOTS * (1 + FAN_OUT));
    close_runtime(rig.runtime, LW_OK);
}

TEST(nor_does_it_on_a_strand)
{
    enum { ROOTS = 200, FAN_OUT = 200, SHARE = 8 };
    struct rig rig = open_rig(1, 2 * SHARE, LW_BLOCK);
    lw_lane *strand = lw_strand_new(rig.lane, 1);
    plant_tree(strand, FAN_OUT);
    lw_strand_close(strand);
    for (int i = 0; i < ROOTS; i++)
        post_node(1);
    assert_ok(finish(lw_group_close(tree.group)));
    assert_int_equal(count_of(&tree.ran), ROOTS * (1 + FAN_OUT));
    assert_in_range(count_of(&tree.most_alive), FAN_OUT, 1024 + (SHARE + 2) * (1 + FAN_OUT));
    close_runtime(rig.runtime, LW_OK);
}

TEST(a_deep_group_needs_no_stack)
{
    struct rig rig = open_rig(1, 2, LW_REJECT);
    size_t depth = scaled(500000, 5000000);
    plant_tree(rig.lane, 1);
    post_node(depth);
    assert_ok(finish(lw_group_close(tree.group)));
    assert_int_equal(count_of(&tree.ran), depth + 1);
    close_runtime(rig.runtime, LW_OK);
}

/* A group on a full lane, whose one worker is held. */
struct crowd {
    struct rig rig;
    struct gate gate;
    lw_group *group;
    struct probe probe;
};

static void open_crowd(struct crowd *crowd, lw_policy policy, lw_priority of_the_rest)
{
    *crowd = (struct crowd){.rig = open_rig(1, 2, policy)};
    hold_workers(crowd->rig.lane, &crowd->gate, 1);
    fill_up(crowd->rig.lane, of_the_rest);
    crowd->group = lw_group_new(crowd->rig.lane, LW_NORMAL);
}

static lw_status join_crowd(struct crowd *crowd)
{
    return lw_group_post(crowd->group, probe_task, &crowd->probe, probe_free);
}

static void close_crowd(struct crowd *crowd, int error)
{
    gate_open(&crowd->gate);
    assert_status(finish(lw_group_close(crowd->group)), error);
    close_runtime(crowd->rig.runtime, LW_OK);
}

TEST(a_refused_post_is_no_member)
{
    struct crowd crowd;
    open_crowd(&crowd, LW_REJECT, LW_NORMAL);
    assert_status(join_crowd(&crowd), LW_REJECTED);
    close_crowd(&crowd, LW_OK);
    assert_true(untouched(&crowd.probe));
}

TEST(a_dropped_post_fails_the_group)
{
    struct crowd crowd;
    open_crowd(&crowd, LW_DROP_NEWEST, LW_NORMAL);
    assert_ok(join_crowd(&crowd));
    close_crowd(&crowd, LW_CANCELLED);
    assert_spent(&crowd.probe, 0);
}

TEST(a_post_from_outside_evicts_lower_work_and_its_own_eviction_fails_the_group)
{
    struct crowd crowd;
    open_crowd(&crowd, LW_DROP_LOWEST, LW_LOW);
    assert_ok(join_crowd(&crowd));
    assert_int_equal(metrics_of(crowd.rig.lane).dropped, 1);
    for (int i = 0; i < 2; i++)
        assert_ok(lw_post(crowd.rig.lane, LW_HIGH, do_nothing, NULL, NULL));
    close_crowd(&crowd, LW_CANCELLED);
    assert_spent(&crowd.probe, 0);
}

TEST(a_member_that_runs_on_its_caller_may_post_more)
{
    struct crowd crowd;
    open_crowd(&crowd, LW_CALLER_RUNS, LW_NORMAL);
    tree = (struct tree){.group = crowd.group, .fan_out = 2};
    post_node(4);
    assert_int_equal(count_of(&tree.ran), 1);
    close_crowd(&crowd, LW_OK);
    assert_whole_binary_tree(4);
}

static void *join_crowd_on_thread(void *crowd)
{
    assert_ok(join_crowd(crowd));
    return NULL;
}

TEST(a_post_from_outside_blocks_until_there_is_room)
{
    struct crowd crowd;
    open_crowd(&crowd, LW_BLOCK, LW_NORMAL);
    pthread_t producer = start_thread(join_crowd_on_thread, &crowd);
    EVENTUALLY(metrics_of(crowd.rig.lane).blocked == 1);
    gate_open(&crowd.gate);
    join_thread(producer);
    close_crowd(&crowd, LW_OK);
    assert_spent(&crowd.probe, 1);
}

static void post_leaves(size_t from, size_t to, void *unused)
{
    (void)unused;
    for (; from < to; from++)
        post_node(0);
}

static lw_result post_from_a_loop(void *pool)
{
    return (lw_result){.error = lw_scatter_for(pool, 0, 2000, post_leaves, NULL, NULL)};
}

static lw_result post_the_loop(void *pool)
{
    return (lw_result){.error = lw_group_post(tree.group, post_from_a_loop, pool, NULL)};
}

TEST(the_items_of_a_members_loop_post_as_members)
{
    struct rig rig = open_rig(1, 1, LW_REJECT);
    lw_scatter *pool = lw_scatter_open(&(lw_scatter_options){.threads = 3}, NULL);
    plant_tree(rig.lane, 0);
    assert_ok(lw_group_post(tree.group, post_the_loop, pool, NULL));
    assert_ok(finish(lw_group_close(tree.group)));
    assert_int_equal(count_of(&tree.ran), 2000);
    close_runtime(rig.runtime, LW_OK);
    lw_scatter_close(pool);
}

static lw_result give_back_argument(void *probe)
{
    probe_run(probe);
    return probe_as_value(probe);
}

TEST(a_members_value_is_freed_once_even_if_it_is_the_argument)
{
    struct rig rig = open_rig(1, 4, LW_REJECT);
    struct probe probes[2] = {0};
    lw_group *group = lw_group_new(rig.lane, LW_NORMAL);
    assert_ok(lw_group_post(group, give_back_argument, &probes[0], NULL));
    assert_ok(lw_group_post(group, give_back_argument, &probes[1], probe_free));
    assert_ok(finish(lw_group_close(group)));
    assert_brood_spent(&(struct brood){.probes = probes, .count = 2}, 1);
    close_runtime(rig.runtime, LW_OK);
}

TEST(bad_arguments_are_refused_and_nothing_is_taken)
{
    struct rig rig = open_rig(1, 4, LW_REJECT);
    struct probe probe = {0};
    lw_later *later = lw_settled(give(NULL));
    assert_null(lw_group_new(NULL, LW_NORMAL));
    assert_null(lw_group_new(rig.lane, (lw_priority)(LW_CRITICAL + 1)));
    assert_status(lw_group_post(NULL, probe_task, &probe, probe_free), LW_INVALID);
    assert_status(lw_group_add(NULL, later), LW_INVALID);
    lw_group_cancel(NULL);
    assert_status(error_now(lw_group_close(NULL)), LW_INVALID);

    lw_group *group = lw_group_new(rig.lane, LW_NORMAL);
    assert_status(lw_group_post(group, NULL, &probe, probe_free), LW_INVALID);
    assert_status(lw_group_add(group, NULL), LW_INVALID);
    assert_ok(error_now(lw_group_close(group)));
    assert_ok(error_now(later));
    assert_true(untouched(&probe));
    close_runtime(rig.runtime, LW_OK);
}

struct poster {
    lw_group *group;
    struct gate gate;
    struct probe probe;
};

static lw_result post_after_gate(void *arg)
{
    struct poster *poster = arg;
    gate_pass(&poster->gate);
    return (lw_result){.error =
                           lw_group_post(poster->group, probe_task, &poster->probe, probe_free)};
}

TEST(an_added_laters_post_is_taken_by_a_full_lane_and_a_strangers_is_not)
{
    for (int is_closed = 0; is_closed < 2; is_closed++) {
        struct rig rig = open_rig(1, 2, LW_REJECT);
        struct gate gate = {0};
        lw_group *group = lw_group_new(rig.lane, LW_NORMAL);
        struct poster member = {.group = group}, stranger = {.group = group};
        hold_workers(rig.lane, &gate, 1);
        fill_up(rig.lane, LW_NORMAL);
        lw_later *refused = lw_submit(rig.other, LW_NORMAL, post_after_gate, &stranger, NULL);
        lw_later *taken = lw_submit(rig.other, LW_NORMAL, post_after_gate, &member, NULL);
        assert_ok(lw_group_add(group, lw_map(lw_ref(taken), NULL, add, NULL, NULL)));
        uint64_t rejected = metrics_of(rig.lane).rejected;
        gate_open(&stranger.gate);
        assert_status(finish(refused), LW_REJECTED);
        lw_later *whole = is_closed ? lw_group_close(group) : NULL;
        gate_open(&member.gate);
        assert_ok(finish(taken));
        assert_int_equal(metrics_of(rig.lane).rejected, rejected + 1);
        gate_open(&gate);
        assert_ok(finish(whole ? whole : lw_group_close(group)));
        assert_spent(&member.probe, 1);
        close_runtime(rig.runtime, LW_OK);
    }
}
