/* What gives when a lane is full. */
#include "support.h"

/* One worker at a gate, and behind it a full queue of probes. */
struct full_lane {
    struct rig rig;
    struct gate gate;
    struct probe queued[3];
};

static void open_full(struct full_lane *full, lw_policy policy)
{
    full->rig = open_rig(1, COUNT_OF(full->queued), policy);
    hold_workers(full->rig.lane, &full->gate, 1);
    for (size_t i = 0; i < COUNT_OF(full->queued); i++)
        assert_ok(post_probe(full->rig.lane, LW_NORMAL, &full->queued[i]));
}

static void close_with_queue_intact(struct full_lane *full)
{
    gate_open(&full->gate);
    close_runtime(full->rig.runtime, LW_OK);
    for (size_t i = 0; i < COUNT_OF(full->queued); i++)
        assert_spent(&full->queued[i], 1);
}

/* A refused post leaves its argument with the caller; a refused submit frees it. */
static void assert_refuses(lw_lane *lane, lw_priority priority, lw_status status)
{
    struct probe posted = {0};
    struct probe submitted = {0};
    uint64_t rejected = metrics_of(lane).rejected;
    assert_status(post_probe(lane, priority, &posted), status);
    assert_true(untouched(&posted));
    assert_status(finish(submit_probe(lane, priority, &submitted)), status);
    assert_spent(&submitted, 0);
    assert_int_equal(metrics_of(lane).rejected, rejected + 2);
}

PAIR_TEST(reject_refuses_even_the_most_important_newcomer)
{
    struct full_lane full = {0};
    open_full(&full, LW_REJECT);
    assert_refuses(full.rig.lane, LW_CRITICAL, LW_REJECTED);
    close_with_queue_intact(&full);
}

PAIR_TEST(drop_newest_cancels_the_newcomer_quietly)
{
    struct full_lane full = {0};
    struct probe posted = {0};
    struct probe submitted = {0};
    open_full(&full, LW_DROP_NEWEST);
    assert_ok(post_probe(full.rig.lane, LW_CRITICAL, &posted));
    assert_status(finish(submit_probe(full.rig.lane, LW_CRITICAL, &submitted)), LW_CANCELLED);
    assert_spent(&posted, 0);
    assert_spent(&submitted, 0);
    assert_int_equal(metrics_of(full.rig.lane).dropped, 2);
    close_with_queue_intact(&full);
    assert_int_equal(logged(""), 0);
}

PAIR_TEST(drop_lowest_evicts_the_oldest_task_of_the_lowest_level)
{
    static const lw_priority levels[] = {LW_NORMAL, LW_LOW, LW_IDLE, LW_LOW, LW_IDLE};
    static const size_t victims[] = {2, 4, 1, 3, 0};
    struct rig rig = open_rig(1, 5, LW_DROP_LOWEST);
    struct gate gate = {0};
    struct probe queued[5] = {0};
    struct probe newcomers[5] = {0};
    lw_later *laters[5] = {0};
    hold_workers(rig.lane, &gate, 1);
    for (size_t i = 0; i < 5; i++) {
        if (i < 3)
            laters[i] = submit_probe(rig.lane, levels[i], &queued[i]);
        else
            assert_ok(post_probe(rig.lane, levels[i], &queued[i]));
    }
    for (size_t i = 0; i < 5; i++) {
        assert_true(untouched(&queued[victims[i]]));
        assert_ok(post_probe(rig.lane, LW_HIGH, &newcomers[i]));
        if (laters[victims[i]])
            assert_status(finish(laters[victims[i]]), LW_CANCELLED);
        assert_spent(&queued[victims[i]], 0);
        assert_int_equal(metrics_of(rig.lane).depth, 5);
        assert_int_equal(metrics_of(rig.lane).dropped, i + 1);
    }
    gate_open(&gate);
    close_runtime(rig.runtime, LW_OK);
    for (size_t i = 0; i < 5; i++)
        assert_spent(&newcomers[i], 1);
}

PAIR_TEST(drop_lowest_refuses_a_newcomer_with_nothing_below_it)
{
    struct full_lane full = {0};
    open_full(&full, LW_DROP_LOWEST);
    assert_refuses(full.rig.lane, LW_IDLE, LW_REJECTED);
    assert_refuses(full.rig.lane, LW_NORMAL, LW_REJECTED);
    close_with_queue_intact(&full);
}

PAIR_TEST(drop_lowest_takes_no_room_from_a_task_that_already_gave_it_back)
{
    struct rig rig = open_rig(1, 1, LW_DROP_LOWEST);
    struct gate gate = {0};
    struct probe live = {0};
    hold_workers(rig.lane, &gate, 1);
    lw_later *dead = lw_submit(rig.lane, LW_IDLE, give, NULL, NULL);
    assert_true(lw_cancel(dead));
    lw_unref(dead);
    assert_ok(post_probe(rig.lane, LW_LOW, &live));
    assert_ok(lw_post(rig.lane, LW_HIGH, do_nothing, NULL, NULL));
    assert_spent(&live, 0);
    assert_int_equal(metrics_of(rig.lane).depth, 1);
    gate_open(&gate);
    close_runtime(rig.runtime, LW_OK);
}

PAIR_TEST(drop_lowest_takes_the_room_of_accepted_work_and_leaves_it_its_turn)
{
    struct rig rig = open_rig(1, 4, LW_DROP_LOWEST);
    struct gate gate = {0};
    struct probe probes[4] = {0}; /* a callback, a post, a stage and a post */
    struct probe urgent[3] = {0};
    hold_workers(rig.lane, &gate, 1);
    lw_finally(lw_settled(give(NULL)), rig.lane, probe_done, &probes[0], probe_free);
    assert_ok(post_probe(rig.lane, LW_NORMAL, &probes[1]));
    lw_later *stage = lw_map(lw_settled(give(NULL)), rig.lane, probe_map, &probes[2], probe_free);
    assert_ok(post_probe(rig.lane, LW_NORMAL, &probes[3]));
    for (size_t i = 0; i < COUNT_OF(urgent); i++) {
        assert_ok(post_probe(rig.lane, LW_HIGH, &urgent[i]));
        assert_int_equal(count_of(&probes[1].frees), i > 0);
    }
    lw_lane_metrics metrics = metrics_of(rig.lane);
    assert_int_equal(metrics.depth, 4);
    assert_int_equal(metrics.waiting, 2);
    assert_int_equal(metrics.dropped, 1);
    gate_open(&gate);
    assert_ok(finish(stage));
    close_runtime(rig.runtime, LW_OK);
    for (size_t i = 0; i < COUNT_OF(probes); i++)
        assert_spent(&probes[i], i != 1);
    assert_true(urgent[2].order < probes[0].order);
    assert_true(probes[0].order < probes[2].order && probes[2].order < probes[3].order);
}

PAIR_TEST(a_stage_that_has_given_up_its_room_can_still_be_cancelled)
{
    struct rig rig = open_rig(1, 1, LW_DROP_LOWEST);
    struct gate gate = {0};
    struct probe probe = {0};
    hold_workers(rig.lane, &gate, 1);
    lw_later *stage = lw_map(lw_settled(give(NULL)), rig.lane, probe_map, &probe, probe_free);
    assert_ok(lw_post(rig.lane, LW_HIGH, do_nothing, NULL, NULL));
    assert_refuses(rig.lane, LW_HIGH, LW_REJECTED);
    assert_true(lw_cancel(stage));
    assert_spent(&probe, 0);
    assert_int_equal(metrics_of(rig.lane).waiting, 0);
    lw_unref(stage);
    gate_open(&gate);
    close_runtime(rig.runtime, LW_OK);
}

PAIR_TEST(caller_runs_runs_the_newcomer_before_returning)
{
    struct full_lane full = {0};
    struct probe posted = {0};
    open_full(&full, LW_CALLER_RUNS);
    assert_ok(post_probe(full.rig.lane, LW_NORMAL, &posted));
    assert_int_equal(count_of(&posted.runs), 1);
    assert_true(pthread_equal(posted.thread, pthread_self()));
    assert_spent(&posted, 1);
    lw_later *failing = lw_submit(full.rig.lane, LW_NORMAL, fail_with, as_pointer(7), NULL);
    assert_true(lw_poll(failing, NULL));
    assert_int_equal(finish(failing), 7);

    lw_lane_metrics metrics = metrics_of(full.rig.lane);
    assert_int_equal(metrics.caller_ran, 2);
    assert_int_equal(metrics.completed, 1);
    assert_int_equal(metrics.failed, 1);
    close_with_queue_intact(&full);
}

PAIR_TEST(the_main_thread_is_neither_blocked_nor_made_to_run_a_task)
{
    for (lw_policy policy = LW_CALLER_RUNS; policy <= LW_BLOCK; policy++) {
        struct full_lane full = {0};
        open_full(&full, policy);
        assert_ok(lw_main_bind(full.rig.runtime));
        assert_refuses(full.rig.lane, LW_NORMAL, LW_MAIN_THREAD_BLOCKED);
        assert_ok(lw_post(full.rig.other, LW_NORMAL, do_nothing, NULL, NULL));
        close_with_queue_intact(&full);
    }
}

TEST(try_submit_never_blocks_drops_or_runs_inline)
{
    for (lw_policy policy = LW_REJECT; policy <= LW_BLOCK; policy++) {
        struct full_lane full = {0};
        struct probe probe = {0};
        lw_later *later = NULL;
        open_full(&full, policy);
        assert_status(
            lw_try_submit(full.rig.lane, LW_CRITICAL, probe_task, &probe, probe_free, &later),
            LW_REJECTED);
        assert_null(later);
        close_with_queue_intact(&full);
        assert_true(untouched(&probe));
    }
}

/* A lane numbers the free functions that it sees, in a table that the process shares. */
TEST(posts_keep_their_rules_after_thousands_of_different_free_functions)
{
    struct full_lane full = {0};
    struct probe evicted = {0};
    struct probe kept = {0};
    struct rig refusing = open_rig(1, 1, LW_REJECT);
    assert_ok(lw_shutdown(refusing.runtime));
    for (uintptr_t never_called = 1; never_called < 100000; never_called++)
        assert_status(lw_post(refusing.lane, LW_NORMAL, do_nothing, NULL, (lw_free_fn)never_called),
                      LW_CLOSED);
    close_runtime(refusing.runtime, LW_OK);

    open_full(&full, LW_REJECT);
    assert_refuses(full.rig.lane, LW_NORMAL, LW_REJECTED);
    reload_runtime(full.rig.runtime, rig_config(1, COUNT_OF(full.queued) + 1, LW_DROP_LOWEST));
    assert_ok(post_probe(full.rig.lane, LW_LOW, &evicted));
    assert_ok(
        lw_post_batch(full.rig.lane, LW_HIGH, probe_run, (void *[]){&kept}, 1, probe_free, NULL));
    assert_spent(&evicted, 0);
    close_with_queue_intact(&full);
    assert_spent(&kept, 1);
}

struct producer {
    lw_lane *lane;
    struct probe probe;
    counter parks;
    lw_status status;
    pthread_t thread;
};

static void *post_once(void *arg)
{
    struct producer *producer = arg;
    count_parks(&producer->parks);
    producer->status = post_probe(producer->lane, LW_NORMAL, &producer->probe);
    return NULL;
}

static void block_producer(struct producer *producer, lw_lane *lane)
{
    producer->lane = lane;
    producer->thread = start_thread(post_once, producer);
    EVENTUALLY(count_of(&producer->parks));
}

static lw_status outcome_of(struct producer *producer)
{
    join_thread(producer->thread);
    return producer->status;
}

PAIR_TEST(block_lets_the_producer_in_as_soon_as_one_task_starts)
{
    struct rig rig = open_rig(1, 100, LW_BLOCK);
    struct gate first = {0};
    struct gate second = {0};
    struct producer producer = {0};
    hold_workers(rig.lane, &first, 1);
    for (int i = 0; i < 100; i++)
        assert_ok(lw_post(rig.lane, LW_NORMAL, gate_pass, &second, NULL));
    block_producer(&producer, rig.lane);
    assert_int_equal(metrics_of(rig.lane).blocked, 1);
    gate_open(&first);
    assert_ok(outcome_of(&producer));
    assert_int_equal(metrics_of(rig.lane).blocked, 0);
    gate_open(&second);
    close_runtime(rig.runtime, LW_OK);
    assert_spent(&producer.probe, 1);
}

PAIR_TEST(block_gives_up_after_its_limit)
{
    struct full_lane full = {0};
    struct producer producer = {0};
    open_full(&full, LW_BLOCK);
    lw_config *limited = rig_config(1, COUNT_OF(full.queued), LW_BLOCK);
    set_config(limited, "lanes.work.block-ms", "3600000");
    reload_runtime(full.rig.runtime, limited);
    block_producer(&producer, full.rig.lane);

    uint32_t parks = count_of(&producer.parks);
    advance_clock(HOURS(1) / 2);
    EVENTUALLY(count_of(&producer.parks) > parks || (advance_clock(1), false));
    advance_clock(HOURS(1) / 2);
    assert_status(outcome_of(&producer), LW_REJECTED);
    assert_true(untouched(&producer.probe));
    close_with_queue_intact(&full);
}

PAIR_TEST(a_cancel_makes_room_for_a_blocked_producer)
{
    struct rig rig = open_rig(1, 1, LW_BLOCK);
    struct gate gate = {0};
    struct producer producer = {0};
    hold_workers(rig.lane, &gate, 1);
    lw_later *queued = lw_submit(rig.lane, LW_NORMAL, give, NULL, NULL);
    block_producer(&producer, rig.lane);
    assert_true(lw_cancel(queued));
    lw_unref(queued);
    assert_ok(outcome_of(&producer));
    gate_open(&gate);
    close_runtime(rig.runtime, LW_OK);
}

TEST(a_reload_that_adds_room_or_removes_the_lane_wakes_a_blocked_producer)
{
    struct full_lane full = {0};
    struct producer admitted = {0};
    struct producer refused = {0};
    open_full(&full, LW_BLOCK);
    block_producer(&admitted, full.rig.lane);
    reload_runtime(full.rig.runtime, rig_config(1, COUNT_OF(full.queued) + 1, LW_BLOCK));
    assert_ok(outcome_of(&admitted));
    block_producer(&refused, full.rig.lane);
    reload_runtime(full.rig.runtime, make_config("lanes: {other: {threads: 1}}"));
    assert_status(outcome_of(&refused), LW_CLOSED);
    close_with_queue_intact(&full);
    assert_spent(&admitted.probe, 1);
}

static void post_a_few(unsigned index, void *lane)
{
    (void)index;
    for (size_t i = scaled(5, 2000); i > 0; i--)
        assert_ok(lw_post(lane, LW_NORMAL, do_nothing, NULL, NULL));
}

PAIR_TEST(eight_producers_all_get_through_a_blocking_lane_of_one)
{
    struct rig rig = open_rig(1, 1, LW_BLOCK);
    race(8, post_a_few, rig.lane);
    wait_until_idle(rig.lane);
    assert_int_equal(metrics_of(rig.lane).completed, 8 * scaled(5, 2000));
    close_runtime(rig.runtime, LW_OK);
}

PAIR_TEST(shutdown_wakes_every_blocked_producer)
{
    struct full_lane full = {0};
    struct producer producers[8] = {0};
    open_full(&full, LW_BLOCK);
    for (size_t i = 0; i < COUNT_OF(producers); i++)
        block_producer(&producers[i], full.rig.lane);
    struct shutdown shutdown;
    start_shutdown(&shutdown, full.rig.runtime);
    for (size_t i = 0; i < COUNT_OF(producers); i++) {
        assert_status(outcome_of(&producers[i]), LW_CLOSED);
        assert_true(untouched(&producers[i].probe));
    }
    gate_open(&full.gate);
    assert_ok(finish_shutdown(&shutdown));
    close_with_queue_intact(&full);
}
