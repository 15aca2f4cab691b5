/* Accepted work is never refused later, and its pressure reaches the source. */
#include "support.h"

#include <stdlib.h>

static lw_later *offer_stage(lw_lane *lane, struct probe *probe)
{
    return lw_map(lw_settled(give(NULL)), lane, probe_map, probe, probe_free);
}

PAIR_TEST(stages_and_callbacks_wait_in_order_for_a_full_lane_whatever_its_policy)
{
    for (lw_policy policy = LW_REJECT; policy <= LW_BLOCK; policy++) {
        struct rig rig = open_rig(1, 1, policy);
        struct gate gate = {0};
        struct probe probes[9] = {0};
        hold_workers(rig.lane, &gate, 1);
        assert_ok(post_probe(rig.lane, LW_NORMAL, &probes[0]));
        for (size_t i = 1; i < COUNT_OF(probes); i += 2) {
            lw_unref(offer_stage(rig.lane, &probes[i]));
            lw_unref(lw_on_value(lw_settled(give(NULL)), rig.lane, probe_value, &probes[i + 1],
                                 probe_free));
        }
        lw_lane_metrics metrics = metrics_of(rig.lane);
        assert_int_equal(metrics.depth, 1);
        assert_int_equal(metrics.waiting, 8);
        assert_int_equal(metrics.pending, 10);
        gate_open(&gate);
        close_runtime(rig.runtime, LW_OK);
        for (size_t i = 0; i < COUNT_OF(probes); i++) {
            assert_spent(&probes[i], 1);
            assert_int_equal(probes[i].order, probes[0].order + i);
        }
    }
}

PAIR_TEST(waiting_work_enters_ahead_of_new_work)
{
    struct rig rig = open_rig(1, 2, LW_REJECT);
    struct gate gate = {0};
    struct probe stages[200] = {0};
    struct probe newcomer = {0};
    hold_workers(rig.lane, &gate, 1);
    for (size_t i = 0; i < COUNT_OF(stages); i++)
        lw_unref(offer_stage(rig.lane, &stages[i]));
    gate_open(&gate);
    for (int tries = 0; tries < 10000 && count_of(&stages[20].runs) == 0; tries++)
        lw_pause();
    EVENTUALLY(post_probe(rig.lane, LW_NORMAL, &newcomer) == LW_OK);
    close_runtime(rig.runtime, LW_OK);
    assert_true(newcomer.order > stages[COUNT_OF(stages) - 1].order);
}

PAIR_TEST(a_waiting_stage_can_be_cancelled)
{
    struct rig rig = open_rig(1, 1, LW_REJECT);
    struct gate gate = {0};
    struct probe probes[4] = {0};
    lw_later *stages[4];
    hold_workers(rig.lane, &gate, 1);
    for (size_t i = 0; i < 4; i++)
        stages[i] = offer_stage(rig.lane, &probes[i]);
    assert_true(lw_cancel(stages[2]));
    gate_open(&gate);
    for (size_t i = 0; i < 4; i++) {
        assert_status(finish(stages[i]), i == 2 ? LW_CANCELLED : LW_OK);
        assert_spent(&probes[i], i != 2);
    }
    wait_until_idle(rig.lane);
    assert_int_equal(metrics_of(rig.lane).cancelled, 1);
    close_runtime(rig.runtime, LW_OK);
}

enum { SOURCE_CAPACITY = 8 };

/* Starts chains from "work" into a stuck "other" until one is refused. Returns how many began. */
static size_t back_up(struct rig *rig, lw_later **chains)
{
    size_t count = 0;
    for (;; count++) {
        struct gate attached = {0};
        lw_later *source = NULL;
        if (lw_try_submit(rig->lane, LW_NORMAL, gate_task, &attached, NULL, &source) != LW_OK)
            return count;
        assert_in_range(count, 0, SOURCE_CAPACITY);
        chains[count] = lw_map(lw_map(source, NULL, add, NULL, NULL), rig->other, add, NULL, NULL);
        gate_open(&attached);
        wait_until_idle(rig->lane);
    }
}

PAIR_TEST(waiting_stages_use_up_the_room_of_the_lane_where_they_began)
{
    struct rig rig = open_rig_with(
        make_config("lanes: {work: {threads: 1, queue-capacity: %d, backpressure: REJECT},"
                    " other: {threads: 1, queue-capacity: 1}}",
                    SOURCE_CAPACITY));
    struct gate gate = {0};
    lw_later *chains[SOURCE_CAPACITY + 1] = {0};
    hold_workers(rig.other, &gate, 1);
    assert_int_equal(back_up(&rig, chains), SOURCE_CAPACITY + 1);
    assert_int_equal(metrics_of(rig.other).waiting, SOURCE_CAPACITY);
    assert_status(lw_post(rig.lane, LW_NORMAL, do_nothing, NULL, NULL), LW_REJECTED);

    lw_later *room = lw_lane_has_room(rig.lane);
    assert_false(lw_poll(room, NULL));
    gate_open(&gate);
    assert_ok(finish(room));
    for (size_t i = 0; i < COUNT_OF(chains); i++)
        assert_ok(finish(chains[i]));

    struct gate again = {0};
    hold_workers(rig.lane, &again, 1);
    for (size_t i = 0; i < SOURCE_CAPACITY; i++)
        assert_ok(lw_post(rig.lane, LW_NORMAL, do_nothing, NULL, NULL));
    gate_open(&again);
    close_runtime(rig.runtime, LW_OK);
}

struct return_trip {
    struct gate gate;
    lw_lane *lane;
};

static lw_later *submit_back(void *value, void *arg)
{
    struct return_trip *trip = arg;
    gate_pass(&trip->gate);
    lw_later *both[] = {lw_submit(trip->lane, LW_NORMAL, give, value, NULL),
                        lw_submit(trip->lane, LW_NORMAL, give, value, NULL)};
    return lw_all(both, COUNT_OF(both));
}

static void *post_from_outside(void *lane)
{
    assert_ok(lw_post(lane, LW_NORMAL, do_nothing, NULL, NULL));
    return NULL;
}

/* Only that worker can relieve the pressure, so it would wait for itself. */
TEST(pressure_does_not_hold_back_a_flat_map_that_returns_to_the_lane_where_it_began)
{
    struct rig rig = open_rig_with(
        make_config("lanes: {work: {threads: 1, queue-capacity: 1, backpressure: BLOCK,"
                    " block-ms: forever}, other: {threads: 1, queue-capacity: 1}}"));
    struct return_trip trip = {.lane = rig.lane};
    struct gate busy = {0};
    lw_later *sources[4];
    for (size_t i = 0; i < COUNT_OF(sources); i++)
        sources[i] = lw_submit(rig.lane, LW_NORMAL, give, NULL, NULL);
    wait_until_idle(rig.lane);
    hold_workers(rig.lane, &busy, 1);
    for (size_t i = 0; i < COUNT_OF(sources); i++)
        sources[i] = lw_flat_map(sources[i], rig.other, submit_back, &trip, NULL);
    pthread_t outsider = start_thread(post_from_outside, rig.lane);
    EVENTUALLY(metrics_of(rig.lane).blocked == 1);
    gate_open(&trip.gate);
    EVENTUALLY(metrics_of(rig.lane).waiting == 2 * COUNT_OF(sources) - 1);
    gate_open(&busy);
    assert_ok(finish(lw_all(sources, COUNT_OF(sources))));
    join_thread(outsider);
    close_runtime(rig.runtime, LW_OK);
}

struct bouncing {
    lw_lane *lanes[2];
    counter finished;
};

static void count_finished(void *value, void *arg)
{
    assert_int_equal(as_number(value), 4);
    count_up(&((struct bouncing *)arg)->finished);
}

static void start_bouncing_chains(unsigned index, void *arg)
{
    struct bouncing *bouncing = arg;
    for (size_t i = scaled(20, 20000); i > 0; i--) {
        lw_later *chain = lw_submit(bouncing->lanes[index], LW_NORMAL, give, NULL, NULL);
        for (unsigned hop = 1; hop <= 4; hop++)
            chain = lw_map(chain, bouncing->lanes[(index + hop) % 2], add, as_pointer(1), NULL);
        lw_unref(lw_on_value(chain, bouncing->lanes[index], count_finished, bouncing, NULL));
    }
}

PAIR_TEST(two_tiny_lanes_that_press_on_each_other_never_jam)
{
    struct rig rig = open_rig_with(
        make_config("lanes: {work: &tiny {threads: 1, queue-capacity: 1, backpressure: BLOCK,"
                    " block-ms: forever}, other: *tiny}"));
    struct bouncing bouncing = {{rig.lane, rig.other}, 0};
    race(2, start_bouncing_chains, &bouncing);
    EVENTUALLY(count_of(&bouncing.finished) == 2 * scaled(20, 20000));
    close_runtime(rig.runtime, LW_OK);
}

enum { RESULTS = 5000 };

struct pipeline {
    lw_runtime *runtime;
    struct probe *applied;
};

static void *feed(void *arg)
{
    struct pipeline *pipeline = arg;
    lw_lane *io = lw_lane_get(pipeline->runtime, "io");
    for (size_t i = 0; i < RESULTS; i++) {
        assert_ok(finish(lw_lane_has_room(io)));
        lw_later *chain = lw_submit(io, LW_NORMAL, give, as_pointer(i), NULL);
        chain = lw_map(chain, lw_lane_get(pipeline->runtime, "compute"), add, as_pointer(1), NULL);
        lw_unref(lw_map(chain, lw_lane_get(pipeline->runtime, "main"), probe_map,
                        &pipeline->applied[i], probe_free));
    }
    return NULL;
}

TEST(five_thousand_results_all_reach_a_slow_main_lane_with_the_default_lanes)
{
    lw_config *config = lw_config_new();
    set_config(config, "lanes.io.block-ms", "forever");
    struct pipeline pipeline = {open_runtime(config), new_probes(RESULTS)};
    lw_lane *main_lane = lw_lane_get(pipeline.runtime, "main");
    assert_ok(lw_main_bind(pipeline.runtime));
    pthread_t feeder = start_thread(feed, &pipeline);
    EVENTUALLY(metrics_of(main_lane).waiting >= 2048);
    EVENTUALLY(lw_tick(pipeline.runtime) == LW_OK && metrics_of(main_lane).completed == RESULTS);
    join_thread(feeder);
    close_runtime(pipeline.runtime, LW_OK);
    for (size_t i = 0; i < RESULTS; i++) {
        assert_spent(&pipeline.applied[i], 1);
        assert_int_equal(as_number(pipeline.applied[i].value), i + 1);
    }
    free(pipeline.applied);
}
