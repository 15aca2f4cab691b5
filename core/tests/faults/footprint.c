/* What is not allocated, and what does not pile up. */
#include "faults.h"

PAIR_TEST(a_plain_post_allocates_nothing)
{
    struct rig rig = open_rig(1, 256, LW_BLOCK);
    struct gate gate = {0};
    hold_workers(rig.lane, &gate, 1); /* a backend may need a handle for each thread */
    gate_open(&gate);
    uint64_t before = requests_so_far();
    for (int i = 0; i < 2000; i++)
        assert_ok(lw_post(rig.lane, LW_NORMAL, do_nothing, NULL, do_nothing));
    assert_int_equal(requests_so_far(), before);
    close_runtime(rig.runtime, LW_OK);
}

/* The worker drops the last reference, so memory flows from this thread to that one. */
static void submit_chains(struct rig *rig, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        lw_later *later = lw_submit(rig->lane, LW_NORMAL, give, NULL, NULL);
        lw_unref(i % 2 ? lw_map(later, rig->other, add, NULL, NULL) : later);
    }
}

/* More than the rig's lanes and every thread's spare blocks can hold between them. */
enum { PEAK_CHAINS = 2400, WARMING_CHAINS = 3600 };

/* All of them are alive at once, and one thread works at a time. */
static void submit_chains_behind_gates(struct rig *rig, size_t count)
{
    struct gate gates[2] = {0};
    hold_workers(rig->lane, &gates[0], 1);
    hold_workers(rig->other, &gates[1], 1);
    submit_chains(rig, count);
    gate_open(&gates[0]);
    EVENTUALLY(!metrics_of(rig->lane).pending && !metrics_of(rig->lane).busy);
    gate_open(&gates[1]);
    EVENTUALLY(!metrics_of(rig->other).pending && !metrics_of(rig->other).busy);
}

TEST(submits_and_stages_do_not_allocate_in_the_steady_state)
{
    struct rig rig = open_rig(1, WARMING_CHAINS, LW_BLOCK);
    submit_chains_behind_gates(&rig, WARMING_CHAINS);
    uint64_t before = requests_so_far();
    for (size_t left = scaled(40, 2000); left > 0; left--)
        submit_chains_behind_gates(&rig, PEAK_CHAINS);
    assert_int_equal(requests_so_far() - before, 0);
    close_runtime(rig.runtime, LW_OK);
}

/* A thread that is preempted inside the depot of spare blocks sends the others to malloc until it
 * runs again, so a spell may allocate now and then. */
TEST(submits_and_stages_seldom_allocate_while_threads_run_side_by_side)
{
    struct rig rig = open_rig(1, WARMING_CHAINS, LW_BLOCK);
    submit_chains_behind_gates(&rig, WARMING_CHAINS);
    reload_runtime(rig.runtime, rig_config(1, 64, LW_BLOCK));
    size_t spells = scaled(100, 2000);
    size_t allocating = 0;
    for (size_t i = 0; i < spells; i++) {
        uint64_t before = requests_so_far();
        submit_chains(&rig, 1000);
        allocating += requests_so_far() != before;
    }
    assert_in_range(allocating, 0, spells / 2);
    close_runtime(rig.runtime, LW_OK);
}

static void assert_flat(struct rig *rig, void (*exercise)(struct rig *, size_t), size_t count)
{
    exercise(rig, count / 10);
    int64_t before = holdings().bytes;
    exercise(rig, count);
    assert_true(holdings().bytes - before < 512 << 10);
}

TEST(memory_stays_flat_while_chains_flow_between_threads)
{
    struct rig rig = open_rig(1, 64, LW_BLOCK);
    assert_flat(&rig, submit_chains, scaled(100000, 5000000));
    close_runtime(rig.runtime, LW_OK);
}

static void cancel_or_beat_timeouts(struct rig *rig, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct open_later source = open_later(rig->runtime);
        lw_later *later = lw_timeout(source.later, HOURS(1));
        if (i % 2)
            assert_true(lw_cancel(later));
        assert_int_equal(lw_promise_settle(source.promise, give(NULL)), i % 2 == 0);
        lw_unref(later);
    }
}

TEST(memory_stays_flat_over_a_hundred_thousand_hour_long_timeouts)
{
    struct rig rig = open_rig(1, 64, LW_BLOCK);
    assert_flat(&rig, cancel_or_beat_timeouts, scaled(100000, 1000000));
    close_runtime(rig.runtime, LW_OK);
}

/* Work that makes work, with the most memory that it held at any of its steps. */
static struct {
    struct rig rig;
    lw_group *group;
    size_t steps_left;
    int64_t most_bytes;
} growth;

static bool takes_step(void)
{
    int64_t bytes = holdings().bytes;
    growth.most_bytes = bytes > growth.most_bytes ? bytes : growth.most_bytes;
    return growth.steps_left && growth.steps_left--;
}

static void assert_stays_small(lw_later *(*start)(void), size_t steps)
{
    growth.rig = open_rig(1, 64, LW_BLOCK);
    growth.steps_left = steps;
    int64_t before = holdings().bytes;
    assert_ok(finish(start()));
    assert_int_equal(growth.steps_left, 0);
    assert_in_range(growth.most_bytes - before, 0, 512 << 10);
    close_runtime(growth.rig.runtime, LW_OK);
}

static lw_later *start_loop(void);

static lw_later *go_round(void *value, void *arg)
{
    (void)value, (void)arg;
    return takes_step() ? start_loop() : lw_settled(give(NULL));
}

static lw_later *start_loop(void)
{
    return lw_flat_map(lw_submit(growth.rig.lane, LW_NORMAL, give, NULL, NULL), NULL, go_round,
                       NULL, NULL);
}

TEST(a_flat_map_loop_runs_in_constant_memory)
{
    assert_stays_small(start_loop, scaled(50000, 5000000));
}

static lw_result branch(void *height)
{
    for (int i = 0; as_number(height) && i < 2 && takes_step(); i++)
        assert_ok(lw_group_post(growth.group, branch, as_pointer(as_number(height) - 1), NULL));
    return give(NULL);
}

static lw_later *start_tree(void)
{
    growth.group = lw_group_new(growth.rig.lane, LW_NORMAL);
    assert_ok(lw_group_post(growth.group, branch, as_pointer(16), NULL));
    return lw_group_close(growth.group);
}

TEST(the_memory_of_a_group_follows_its_depth_and_not_its_size)
{
    assert_stays_small(start_tree, (2 << 16) - 2);
}

static lw_result pull_while_steps_remain(void *arg)
{
    return give(takes_step() ? arg : NULL);
}

static lw_later *start_pipeline(void)
{
    const lw_stage stages[] = {{growth.rig.lane, add, false}, {growth.rig.other, add, true}};
    return lw_pipeline(growth.rig.lane, pull_while_steps_remain, stages, COUNT_OF(stages), 256,
                       as_pointer(1), NULL);
}

TEST(a_pipeline_runs_in_constant_memory)
{
    assert_stays_small(start_pipeline, scaled(50000, 5000000));
}

static void *submit_for_the_main_lane(void *arg)
{
    struct rig *rig = arg;
    for (int i = 0; i < 200; i++)
        lw_unref(
            lw_map(lw_submit(rig->lane, LW_NORMAL, give, NULL, NULL), rig->main, add, NULL, NULL));
    return NULL;
}

TEST(caller_runs_waits_while_stages_pile_up_and_then_runs_the_task_all_the_same)
{
    struct rig rig = open_rig_with(make_config("lanes: {work: {threads: 1, queue-capacity: 4, "
                                               "backpressure: CALLER_RUNS, block-ms: 3600000}}\n"
                                               "main: {queue-capacity: 4}"));
    pthread_t producer = start_thread(submit_for_the_main_lane, &rig);
    EVENTUALLY(metrics_of(rig.lane).blocked && metrics_of(rig.main).waiting >= 4);
    assert_in_range(metrics_of(rig.main).waiting, 4, 9);
    uint64_t caller_ran = metrics_of(rig.lane).caller_ran;
    advance_clock(HOURS(2));
    EVENTUALLY(metrics_of(rig.lane).caller_ran == caller_ran + 1);
    EVENTUALLY(lw_tick(rig.runtime) == LW_OK && metrics_of(rig.main).completed == 200);
    join_thread(producer);
    close_runtime(rig.runtime, LW_OK);
}

static lw_lane *sliced;

static void run_slice(void *left)
{
    if (left)
        assert_ok(lw_post(sliced, LW_NORMAL, run_slice, as_pointer(as_number(left) - 1), NULL));
}

TEST(tasks_that_post_themselves_again_do_not_pile_up_under_caller_runs)
{
    struct rig rig = open_rig(1, 4, LW_CALLER_RUNS);
    sliced = rig.lane;
    for (size_t left = scaled(1000, 100000); left > 0; left--) {
        assert_ok(lw_post(sliced, LW_NORMAL, run_slice, as_pointer(50), NULL));
        assert_in_range(metrics_of(sliced).waiting, 0, 16);
    }
    close_runtime(rig.runtime, LW_OK);
}

static lw_later *lasting;

static void give_up_waiting(struct rig *rig, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        lw_later *later =
            i % 2 ? lw_timeout(lw_shield(lw_ref(lasting)), HOURS(1)) : lw_lane_idle(rig->lane);
        lw_cancel(later);
        lw_unref(later);
        assert_status(lw_await(lasting, 0, NULL), LW_TIMED_OUT);
    }
}

/* Such as each request of a server racing one "we are stopping" Later. */
TEST(memory_stays_flat_while_stages_on_a_long_lived_later_are_cancelled)
{
    struct rig rig = open_rig(1, 64, LW_BLOCK);
    struct gate gate = {0};
    lasting = lw_submit(rig.lane, LW_NORMAL, gate_task, &gate, NULL);
    assert_flat(&rig, give_up_waiting, scaled(50000, 1000000));
    gate_open(&gate);
    assert_ok(finish(lasting));
    close_runtime(rig.runtime, LW_OK);
}

static void reload_to_and_fro(struct rig *rig, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        use_pair(i % pair_count());
        reload_runtime(rig->runtime, rig_config(1 + i % 3, 1 + i % 5 * 100, LW_BLOCK));
    }
}

TEST(memory_stays_flat_over_many_reloads)
{
    struct rig rig = open_rig(3, 512, LW_BLOCK);
    reload_to_and_fro(&rig, pair_count());
    assert_flat(&rig, reload_to_and_fro, scaled(200, 10000));
    close_runtime(rig.runtime, LW_OK);
}

static void open_submit_and_close(struct rig *rig, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        *rig = open_rig(2, 64, LW_BLOCK);
        lw_later *later = lw_timeout(lw_submit(rig->lane, LW_NORMAL, give, NULL, NULL), HOURS(1));
        assert_ok(lw_close(rig->runtime));
        assert_ok(error_now(later));
    }
}

TEST(closed_runtimes_leave_nothing_behind)
{
    struct rig rig;
    assert_flat(&rig, open_submit_and_close, scaled(200, 10000));
    assert_int_equal(holdings().threads, 0);
}
