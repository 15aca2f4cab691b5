/* A lane holds exactly its capacity, and room comes back exactly once. */
#include "lane/state.h"
#include "support.h"

static size_t fill(lw_lane *lane)
{
    size_t taken = 0;
    lw_status status;
    while ((status = lw_post(lane, (lw_priority)(LW_IDLE + (int)(taken % LW_PRIORITY_COUNT)),
                             do_nothing, NULL, NULL)) == LW_OK)
        assert_true(++taken < 100000);
    assert_status(status, LW_REJECTED);
    return taken;
}

static void assert_holds(lw_lane *lane, size_t capacity)
{
    struct gate gate = {0};
    hold_workers(lane, &gate, 1);
    assert_int_equal(fill(lane), capacity);
    assert_int_equal(metrics_of(lane).depth, capacity);
    gate_open(&gate);
    wait_until_idle(lane);
}

PAIR_TEST(the_five_levels_share_exactly_the_capacity)
{
    static const size_t capacities[] = {1, 3, 10, 1000};
    for (size_t i = 0; i < COUNT_OF(capacities); i++) {
        struct rig rig = open_rig(1, capacities[i], LW_REJECT);
        assert_holds(rig.lane, capacities[i]);
        assert_holds(rig.lane, capacities[i]);
        close_runtime(rig.runtime, LW_OK);
    }
}

PAIR_TEST(order_and_depth_survive_the_wrap_of_the_admission_counters)
{
    enum { STEP = 7 };
    struct rig rig = open_rig(1, STEP, LW_REJECT);
    struct lw_admission *admission = &rig.lane->admission;
    assert_in_range(lw_count_between(lw_load(&admission->admitted, LW_RELAXED), 0), 1, 1000);
    while (lw_count_between(0, lw_load(&admission->released, LW_RELAXED)) < 2 * STEP) {
        struct gate gate = {0};
        struct probe probes[STEP] = {0};
        hold_workers(rig.lane, &gate, 1);
        for (size_t i = 0; i < STEP; i++)
            assert_ok(post_probe(rig.lane, LW_NORMAL, &probes[i]));
        assert_int_equal(fill(rig.lane), 0);
        assert_int_equal(metrics_of(rig.lane).depth, STEP);
        gate_open(&gate);
        wait_until_idle(rig.lane);
        for (size_t i = 0; i < STEP; i++)
            assert_int_equal(probes[i].order, probes[0].order + i);
    }
    close_runtime(rig.runtime, LW_OK);
}

struct scramble {
    lw_lane *lane;
    LW_ATOMIC(size_t) taken;
};

static void grab_room(unsigned index, void *arg)
{
    (void)index;
    struct scramble *scramble = arg;
    scramble->taken += fill(scramble->lane);
}

PAIR_TEST(racing_producers_get_exactly_the_capacity_between_them)
{
    struct rig rig = open_rig(1, 5000, LW_REJECT);
    struct gate gate = {0};
    struct scramble scramble = {rig.lane, 0};
    hold_workers(rig.lane, &gate, 1);
    race(4, grab_room, &scramble);
    assert_int_equal(scramble.taken, 5000);
    gate_open(&gate);
    close_runtime(rig.runtime, LW_OK);
}

enum { CAPACITY = 10 };

static void fill_and_cancel(lw_lane *lane, struct probe *probes)
{
    lw_later *laters[CAPACITY];
    for (size_t i = 0; i < CAPACITY; i++)
        assert_ok(lw_try_submit(lane, LW_NORMAL, probe_task, &probes[i], probe_free, &laters[i]));
    for (size_t i = 0; i < CAPACITY; i++) {
        assert_true(lw_cancel(laters[i]));
        assert_status(finish(laters[i]), LW_CANCELLED);
    }
}

PAIR_TEST(cancelling_everything_in_a_full_lane_gives_the_room_back_at_once)
{
    struct rig rig = open_rig(1, CAPACITY, LW_REJECT);
    struct gate gate = {0};
    struct probe probes[CAPACITY] = {0};
    hold_workers(rig.lane, &gate, 1);
    fill_and_cancel(rig.lane, probes);
    assert_int_equal(metrics_of(rig.lane).depth, 0);
    assert_int_equal(fill(rig.lane), CAPACITY);
    gate_open(&gate);
    wait_until_idle(rig.lane);
    assert_int_equal(metrics_of(rig.lane).cancelled, CAPACITY);
    assert_holds(rig.lane, CAPACITY);
    close_runtime(rig.runtime, LW_OK);
    for (size_t i = 0; i < CAPACITY; i++)
        assert_spent(&probes[i], 0);
}

PAIR_TEST(more_cancelled_tasks_than_the_capacity_neither_gain_nor_lose_room)
{
    struct rig rig = open_rig(1, CAPACITY, LW_REJECT);
    struct gate gate = {0};
    hold_workers(rig.lane, &gate, 1);
    size_t accepted = 0;
    lw_later *later = NULL;
    while (accepted < 1000 &&
           lw_try_submit(rig.lane, LW_NORMAL, give, NULL, NULL, &later) == LW_OK) {
        accepted++;
        assert_true(lw_cancel(later));
        lw_unref(later);
    }
    assert_true(accepted >= 2 * (size_t)CAPACITY);
    gate_open(&gate);
    wait_until_idle(rig.lane);
    EVENTUALLY(metrics_of(rig.lane).depth == 0);
    assert_int_equal(metrics_of(rig.lane).cancelled, accepted);
    assert_holds(rig.lane, CAPACITY);
    close_runtime(rig.runtime, LW_OK);
}

static void submit_and_cancel(unsigned index, void *lane)
{
    uint64_t random = index + 1;
    for (size_t i = scaled_for_a_crowd(1500, 200000); i > 0; i--) {
        lw_priority priority = (lw_priority)(LW_IDLE + (int)random_below(&random, 5));
        lw_later *later = lw_submit(lane, priority, give, NULL, NULL);
        if (random_below(&random, 2))
            lw_cancel(later);
        lw_unref(later);
    }
}

PAIR_TEST(room_comes_back_once_when_cancel_evict_and_start_race)
{
    struct rig rig = open_rig(1, 4, LW_DROP_LOWEST);
    race(3, submit_and_cancel, rig.lane);
    wait_until_idle(rig.lane);
    reload_runtime(rig.runtime, rig_config(1, 4, LW_REJECT));
    assert_holds(rig.lane, 4);
    close_runtime(rig.runtime, LW_OK);
}
