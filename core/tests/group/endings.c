/* Failure, cancellation, timeouts, and Laters as members. */
#include "tree.h"

static lw_result fail_in_words(void *unused)
{
    (void)unused;
    return lw_fail(7, "no such thing");
}

PAIR_TEST(the_first_failure_is_the_groups_and_the_rest_are_skipped)
{
    struct rig rig = open_rig(1, 4, LW_REJECT);
    struct probe probes[100] = {0};
    struct brood brood = {NULL, probes, COUNT_OF(probes), fail_in_words, NULL};
    lw_later *later = start_brood(&brood, rig.lane);
    assert_string_equal(lw_result_message(result_of(later)), "no such thing");
    assert_brood_spent(&brood, 0);
    assert_int_equal(finish(later), 7);
    lw_lane_metrics metrics = metrics_of(rig.lane);
    assert_int_equal(metrics.completed, 1);
    assert_int_equal(metrics.failed, 1);
    assert_int_equal(metrics.cancelled, 100);
    close_runtime(rig.runtime, LW_OK);
}

static lw_result fail_once_cancelled(void *gate)
{
    assert_false(lw_cancelled());
    gate_pass(gate);
    assert_true(lw_cancelled());
    return lw_fail(8, "too late to matter");
}

TEST(a_failed_group_waits_for_its_running_members_and_takes_no_more)
{
    struct rig rig = open_rig(2, 4, LW_REJECT);
    struct gate gate = {0};
    struct probe running = {0};
    struct probe late = {0};
    lw_group *group = lw_group_new(rig.lane, LW_NORMAL);
    assert_ok(lw_group_post(group, fail_once_cancelled, &gate, NULL));
    EVENTUALLY(count_of(&gate.arrived));
    assert_ok(lw_group_post(group, fail_in_words, &running, probe_free));
    assert_spent(&running, 0);
    assert_status(lw_group_post(group, probe_task, &late, probe_free), LW_CANCELLED);
    lw_later *later = lw_group_close(group);
    assert_false(lw_poll(later, NULL));
    gate_open(&gate);
    assert_int_equal(finish(later), 7);
    assert_true(untouched(&late));
    close_runtime(rig.runtime, LW_OK);
}

PAIR_TEST(a_cancelled_group_settles_only_when_its_members_have_stopped)
{
    struct rig rig = open_rig(1, 4, LW_REJECT);
    struct gate gate = {0};
    struct probe probes[10] = {0};
    struct brood brood = {NULL, probes, COUNT_OF(probes), fail_once_cancelled, &gate};
    lw_later *later = start_brood(&brood, rig.lane);
    EVENTUALLY(count_of(&gate.arrived));
    assert_false(lw_cancel_unstarted(later));
    assert_true(lw_cancel(later));
    assert_false(lw_poll(later, NULL));
    gate_open(&gate);
    assert_status(finish(later), LW_CANCELLED);
    assert_brood_spent(&brood, 0);
    close_runtime(rig.runtime, LW_OK);
}

TEST(a_cancel_skips_posts_from_outside_that_are_queued)
{
    struct rig rig = open_rig(1, 4, LW_REJECT);
    struct gate gate = {0};
    struct probe probes[3] = {0};
    hold_workers(rig.lane, &gate, 1);
    lw_group *group = lw_group_new(rig.lane, LW_NORMAL);
    for (size_t i = 0; i < COUNT_OF(probes); i++)
        assert_ok(lw_group_post(group, probe_task, &probes[i], probe_free));
    lw_group_cancel(group);
    gate_open(&gate);
    assert_status(finish(lw_group_close(group)), LW_CANCELLED);
    assert_brood_spent(&(struct brood){.probes = probes, .count = COUNT_OF(probes)}, 0);
    EVENTUALLY(metrics_of(rig.lane).cancelled == 3);
    close_runtime(rig.runtime, LW_OK);
}

TEST(a_group_settles_only_after_an_argument_has_been_freed)
{
    struct rig rig = open_rig(1, 4, LW_REJECT);
    struct gate gate = {0};
    lw_group *group = lw_group_new(rig.lane, LW_NORMAL);
    assert_ok(lw_group_post(group, give, &gate, gate_pass));
    lw_later *later = lw_group_close(group);
    EVENTUALLY(count_of(&gate.arrived));
    assert_false(lw_poll(later, NULL));
    gate_open(&gate);
    assert_ok(finish(later));
    close_runtime(rig.runtime, LW_OK);
}

static lw_result outlast_deadline(void *gates)
{
    gate_pass(gates);
    assert_in_range(lw_time_left(), 1, HOURS(1));
    return fail_once_cancelled((struct gate *)gates + 1);
}

TEST(a_timeout_is_the_members_deadline_and_cancels_them)
{
    struct rig rig = open_rig(1, 4, LW_REJECT);
    struct gate gates[2] = {0};
    struct probe probes[10] = {0};
    struct brood brood = {NULL, probes, COUNT_OF(probes), outlast_deadline, gates};
    lw_later *group = start_brood(&brood, rig.lane);
    lw_later *timed = lw_timeout(lw_ref(group), HOURS(1));
    gate_open(&gates[0]);
    EVENTUALLY(count_of(&gates[1].arrived));
    advance_clock(HOURS(1));
    assert_status(finish(timed), LW_TIMED_OUT);
    gate_open(&gates[1]);
    assert_status(finish(group), LW_CANCELLED);
    assert_brood_spent(&brood, 0);
    close_runtime(rig.runtime, LW_OK);
}

TEST(a_group_waits_for_an_added_later_and_frees_its_value)
{
    struct rig rig = open_rig(1, 4, LW_REJECT);
    struct probe value = {0};
    struct open_later added = open_later(rig.runtime);
    lw_group *group = lw_group_new(rig.lane, LW_NORMAL);
    assert_ok(lw_group_add(group, added.later));
    assert_ok(lw_group_add(group, lw_settled(give(NULL))));
    assert_ok(lw_group_add(group, grow_binary_tree(rig.other, 3)));
    lw_later *later = lw_group_close(group);
    assert_false(lw_poll(later, NULL));
    lw_promise_settle(added.promise, probe_as_value(&value));
    assert_ok(finish(later));
    assert_whole_binary_tree(3);
    assert_spent(&value, 0);
    close_runtime(rig.runtime, LW_OK);
}

TEST(an_added_failure_cancels_the_other_laters_and_waits_for_their_work)
{
    struct rig rig = open_rig(1, 4, LW_REJECT);
    struct gate gate = {0};
    struct probe probes[2] = {0};
    lw_group *group = lw_group_new(rig.lane, LW_NORMAL);
    assert_ok(lw_group_add(group, lw_submit(rig.other, LW_LOW, fail_once_cancelled, &gate, NULL)));
    EVENTUALLY(count_of(&gate.arrived));
    assert_ok(lw_group_add(group, submit_probe(rig.other, LW_NORMAL, &probes[0])));
    assert_ok(lw_group_add(group, lw_settled(fail_in_words(NULL))));
    assert_ok(lw_group_add(group, submit_probe(rig.other, LW_NORMAL, &probes[1])));
    lw_later *later = lw_group_close(group);
    assert_false(lw_poll(later, NULL));
    gate_open(&gate);
    assert_string_equal(lw_result_message(result_of(later)), "no such thing");
    assert_int_equal(finish(later), 7);
    assert_brood_spent(&(struct brood){.probes = probes, .count = COUNT_OF(probes)}, 0);
    close_runtime(rig.runtime, LW_OK);
}

TEST(an_added_later_that_is_cancelled_fails_the_group)
{
    struct rig rig = open_rig(1, 4, LW_REJECT);
    lw_later *timer = lw_after(rig.lane, LW_NORMAL, HOURS(1), give, NULL, NULL);
    lw_group *group = lw_group_new(rig.lane, LW_NORMAL);
    assert_ok(lw_group_add(group, lw_ref(timer)));
    assert_true(lw_cancel(timer));
    lw_unref(timer);
    assert_status(finish(lw_group_close(group)), LW_CANCELLED);
    close_runtime(rig.runtime, LW_OK);
}

TEST(a_cancel_at_any_moment_frees_every_member_once)
{
    struct rig rig = open_rig(3, 4, LW_BLOCK);
    uint64_t seed = 1;
    for (size_t round = scaled(300, 30000); round > 0; round--) {
        lw_later *later = grow_binary_tree(rig.lane, 8);
        lw_spin(random_below(&seed, 60000));
        bool cancelled = lw_cancel(later);
        assert_ok(lw_await(later, LW_FOREVER, NULL));
        assert_status(finish(later), cancelled ? LW_CANCELLED : LW_OK);
        assert_int_equal(count_of(&tree.freed), count_of(&tree.posted));
        assert_true(cancelled || count_of(&tree.ran) == 511);
    }
    close_runtime(rig.runtime, LW_OK);
}

static lw_result end_thread(void *unused)
{
    pthread_exit(unused);
}

TEST(a_member_that_ends_the_main_thread_cancels_its_group)
{
    struct rig rig = open_rig(1, 4, LW_REJECT);
    struct probe probes[10] = {0};
    struct brood brood = {NULL, probes, COUNT_OF(probes), end_thread, NULL};
    lw_later *later = start_brood(&brood, rig.main);
    drain_until_thread_exits(rig.runtime);
    assert_status(tick_until_settled(rig.runtime, later), LW_CANCELLED);
    assert_brood_spent(&brood, 0);
    close_runtime(rig.runtime, LW_OK);
}

struct abandonment {
    lw_lane *lane;
    struct probe member;
    counter returned;
};

static void post_and_abandon(void *arg)
{
    struct abandonment *scene = arg;
    lw_group *group = lw_group_new(scene->lane, LW_NORMAL);
    assert_ok(lw_group_post(group, probe_task, &scene->member, probe_free));
    lw_group_abandon(group);
    count_up(&scene->returned);
}

TEST(the_only_worker_of_a_lane_abandons_a_group_with_a_member_queued_there)
{
    struct rig rig = open_rig(1, 4, LW_REJECT);
    lw_lane *strand = lw_strand_new(rig.lane, 1);
    struct abandonment scenes[] = {{.lane = rig.lane}, {.lane = strand}};
    for (size_t i = 0; i < COUNT_OF(scenes); i++) {
        assert_ok(lw_post(rig.lane, LW_NORMAL, post_and_abandon, &scenes[i], NULL));
        EVENTUALLY(count_of(&scenes[i].returned));
        wait_until_idle(rig.lane);
        assert_spent(&scenes[i].member, 0);
    }
    lw_strand_close(strand);
    close_runtime(rig.runtime, LW_OK);
}

struct late_need {
    struct rig rig;
    struct probe member;
    counter started, returned;
};

static lw_later *need_the_abandoners_lane(void *value, void *arg)
{
    (void)value;
    struct late_need *scene = arg;
    count_up(&scene->started);
    EVENTUALLY(lw_cancelled());
    lw_group *inner = lw_group_new(scene->rig.lane, LW_NORMAL);
    assert_ok(lw_group_post(inner, probe_task, &scene->member, probe_free));
    return lw_group_close(inner);
}

static void add_and_abandon(void *arg)
{
    struct late_need *scene = arg;
    lw_group *group = lw_group_new(scene->rig.lane, LW_NORMAL);
    lw_later *first = lw_submit(scene->rig.other, LW_NORMAL, give, NULL, NULL);
    assert_ok(lw_group_add(
        group, lw_flat_map(first, scene->rig.other, need_the_abandoners_lane, scene, NULL)));
    EVENTUALLY(count_of(&scene->started));
    lw_group_abandon(group);
    count_up(&scene->returned);
}

TEST(abandoning_gives_up_on_an_added_later_that_comes_to_need_the_only_worker)
{
    struct late_need scene = {.rig = open_rig(1, 4, LW_REJECT)};
    assert_ok(lw_post(scene.rig.lane, LW_NORMAL, add_and_abandon, &scene, NULL));
    EVENTUALLY(count_of(&scene.started));
    EVENTUALLY((advance_clock(LW_SECONDS(11)), count_of(&scene.returned)));
    assert_int_equal(logged("was abandoned 10 s ago"), 1);
    EVENTUALLY(count_of(&scene.member.frees));
    close_runtime(scene.rig.runtime, LW_OK);
}
