/* All who wait for room stand in one line. */
#include "support.h"

struct producer {
    lw_lane *lane;
    lw_priority priority;
    struct probe probe;
    pthread_t thread;
};

static void *produce(void *arg)
{
    struct producer *producer = arg;
    assert_ok(post_probe(producer->lane, producer->priority, &producer->probe));
    return NULL;
}

static void join_line(struct producer *producer, lw_lane *lane, lw_priority priority)
{
    uint64_t blocked = metrics_of(lane).blocked;
    *producer = (struct producer){.lane = lane, .priority = priority};
    producer->thread = start_thread(produce, producer);
    EVENTUALLY(metrics_of(lane).blocked == blocked + 1);
}

/* One task at a time, and so slowly that a producer's turn is one post. */
static void run_slowly(struct rig *rig, struct probe *until)
{
    while (!count_of(&until->frees)) {
        advance_clock(LW_SECONDS(1));
        assert_ok(lw_main_drain(rig->runtime));
    }
}

static struct rig open_with_full_main_lane(void)
{
    lw_config *config = rig_config(1, 1, LW_REJECT);
    set_config(config, "main.queue-capacity", "1");
    set_config(config, "main.backpressure", "BLOCK");
    set_config(config, "main.block-ms", "forever");
    struct rig rig = open_rig_with(config);
    assert_ok(lw_post(rig.main, LW_NORMAL, do_nothing, NULL, NULL));
    return rig;
}

TEST(accepted_work_goes_first_and_then_producers_by_priority_and_arrival)
{
    struct rig rig = open_with_full_main_lane();
    const lw_priority priorities[] = {LW_LOW, LW_NORMAL, LW_HIGH, LW_NORMAL, LW_HIGH};
    const int served[] = {2, 4, 1, 3, 0};
    struct producer producers[COUNT_OF(priorities)];
    struct probe stage = {0};
    for (size_t i = 0; i < COUNT_OF(producers); i++)
        join_line(&producers[i], rig.main, priorities[i]);
    lw_unref(lw_map(lw_settled(give(NULL)), rig.main, probe_map, &stage, probe_free));
    run_slowly(&rig, &producers[0].probe);
    for (size_t i = 0; i < COUNT_OF(producers); i++) {
        join_thread(producers[served[i]].thread);
        assert_int_equal(producers[served[i]].probe.order, stage.order + 1 + i);
    }
    close_runtime(rig.runtime, LW_OK);
}

TEST(a_room_watcher_is_answered_in_its_turn_and_its_unused_place_lapses)
{
    struct rig rig = open_with_full_main_lane();
    struct producer before;
    struct producer after;
    struct probe answer = {0};
    join_line(&before, rig.main, LW_NORMAL);
    lw_finally(lw_lane_has_room(rig.main), NULL, probe_done, &answer, probe_free);
    join_line(&after, rig.main, LW_NORMAL);
    run_slowly(&rig, &after.probe);
    join_thread(before.thread);
    join_thread(after.thread);
    assert_spent(&answer, 1);
    assert_ok(answer.error);
    /* The first producer's task gives its room back as it starts. */
    assert_int_equal(answer.order + 1, before.probe.order);
    assert_true(after.probe.order > before.probe.order);
    close_runtime(rig.runtime, LW_OK);
}

static void post_on_answer(lw_result result, void *arg)
{
    assert_ok(result.error);
    produce(arg);
}

TEST(a_room_watchers_post_gets_in_ahead_of_the_producers_behind_it)
{
    struct rig rig = open_with_full_main_lane();
    struct producer watcher = {.lane = rig.main};
    struct producer behind;
    lw_finally(lw_lane_has_room(rig.main), NULL, post_on_answer, &watcher, NULL);
    join_line(&behind, rig.main, LW_NORMAL);
    run_slowly(&rig, &behind.probe);
    join_thread(behind.thread);
    assert_spent(&watcher.probe, 1);
    assert_true(watcher.probe.order < behind.probe.order);
    close_runtime(rig.runtime, LW_OK);
}

enum { CROWD = 100, ROUNDS = 3 };

struct crowd {
    lw_lane *lane;
    counter posts, done, runs[CROWD];
    uint32_t total;
};

struct share {
    struct crowd *crowd;
    counter *runs;
};

/* Lasts until whoever it made room for is back in the line, so that the line alone decides. */
static void count_run(void *arg)
{
    struct share *share = arg;
    struct crowd *crowd = share->crowd;
    if (crowd->total == CROWD * ROUNDS)
        return;
    uint32_t admitted = crowd->total + 2;
    EVENTUALLY(count_of(&crowd->posts) == admitted + CROWD);
    EVENTUALLY(metrics_of(crowd->lane).blocked == CROWD);
    advance_clock(LW_SECONDS(1));
    count_up(share->runs);
    if (++crowd->total == CROWD * ROUNDS)
        count_up(&crowd->done);
}

static void *post_until_closed(void *arg)
{
    struct share *share = arg;
    do
        count_up(&share->crowd->posts);
    while (lw_post(share->crowd->lane, LW_NORMAL, count_run, share, NULL) == LW_OK);
    return NULL;
}

TEST(a_crowd_of_blocked_producers_gets_even_shares)
{
    struct rig rig = open_rig(1, 1, LW_BLOCK);
    struct crowd crowd = {.lane = rig.lane};
    struct share shares[CROWD];
    struct gate gate = {0};
    pthread_t threads[CROWD];
    hold_workers(rig.lane, &gate, 1);
    for (int i = 0; i < CROWD; i++) {
        shares[i] = (struct share){&crowd, &crowd.runs[i]};
        threads[i] = start_thread(post_until_closed, &shares[i]);
    }
    EVENTUALLY(metrics_of(rig.lane).blocked == CROWD);
    gate_open(&gate);
    EVENTUALLY(count_of(&crowd.done));
    assert_ok(lw_shutdown(rig.runtime));
    for (int i = 0; i < CROWD; i++) {
        join_thread(threads[i]);
        assert_in_range(count_of(&crowd.runs[i]), ROUNDS - 1, ROUNDS + 1);
    }
    close_runtime(rig.runtime, LW_OK);
}
