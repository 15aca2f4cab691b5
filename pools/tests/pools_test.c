/* What a pool owes its lane, checked for each built-in pool against a fake lane in simulated time.
 * The weak-memory checks try every order of a few steps; these reach the states that take hundreds
 * of tasks and a clock. */
#include "simulation.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include <laneway/registry.h>

#include <stdio.h>
#include <string.h>

enum { MOST_WORKERS = 4, MOST_TASKS = 4096, TAKE_NS = 30, MISS_NS = 200 };

/* The longest that the first task in line may wait while a worker is free. */
#define PROMPTLY LW_US(500)
/* The longest that a worker may seem to be in a task that has ended. */
#define BRIEFLY LW_US(20)
/* Stands for `spin-micros: auto`. */
#define AUTO_SPIN LW_US(50)
/* The length of a task that lasts until the end of the test. */
#define BLOCKS LW_FOREVER

struct lw_worker {
    uint64_t task_ns;
    uint64_t task_ended; /* 0 unless the lane would take it to be in that task still */
    bool must_stop, has_left, has_overstayed;
};

static struct fake_lane {
    const lw_pool_backend *backend;
    void *pool;
    unsigned threads;
    uint64_t spin_ns, wake_ns;
    struct lw_worker workers[MOST_WORKERS];
    uint64_t lengths[MOST_TASKS];
    uint32_t admitted, pushed, taken;
    bool spin_is_auto, is_ending;
    char story[128];
} lane;

static void rest(lw_worker *worker)
{
    worker->has_overstayed |= worker->task_ended && simulation_now() - worker->task_ended > BRIEFLY;
    worker->task_ended = 0;
}

static lw_pop take(lw_worker *worker)
{
    rest(worker);
    simulation_pass(lane.taken < lane.pushed ? TAKE_NS : MISS_NS);
    if (worker->must_stop || lane.taken == lane.admitted)
        return LW_POP_EMPTY;
    if (lane.taken == lane.pushed)
        return LW_POP_BUSY;
    worker->task_ns = lane.lengths[lane.taken++];
    return LW_POP_ENTRY;
}

static void run(lw_worker *worker)
{
    if (worker->task_ns != BLOCKS)
        simulation_pass(worker->task_ns);
    else if (!lane.is_ending)
        (void)simulation_sleep(&lane, LW_FOREVER);
    worker->task_ended = simulation_now();
}

static size_t queued(lw_worker *worker)
{
    (void)worker;
    return lane.admitted - lane.taken;
}

static bool has_work(lw_worker *worker)
{
    return queued(worker) > 0;
}

static bool should_stop(lw_worker *worker)
{
    return worker->must_stop;
}

static uint32_t taken(lw_worker *worker)
{
    (void)worker;
    return lane.taken;
}

static void serve(unsigned index)
{
    static const lw_pool_host host = {.take = take,
                                      .run = run,
                                      .has_work = has_work,
                                      .should_stop = should_stop,
                                      .taken = taken,
                                      .queued = queued,
                                      .rest = rest};
    lw_pool_settings settings = {.index = index,
                                 .threads = lane.threads,
                                 .spin_ns = lane.spin_ns,
                                 .spin_is_auto = lane.spin_is_auto,
                                 .cpus = MOST_WORKERS + 1};
    lane.backend->work(lane.pool, &host, &lane.workers[index], &settings);
    lane.workers[index].has_left = true;
}

static void begin_post(uint32_t count, uint64_t task_ns)
{
    assert_true(lane.admitted + count <= MOST_TASKS);
    while (count--)
        lane.lengths[lane.admitted++] = task_ns;
}

static void end_post(void)
{
    uint32_t count = lane.admitted - lane.pushed;
    lane.pushed = lane.admitted;
    lane.backend->notify(lane.pool, count);
}

static void post(uint32_t count, uint64_t task_ns)
{
    begin_post(count, task_ns);
    end_post();
}

static void expect_all_taken_promptly(void)
{
    for (uint64_t since = simulation_now();
         lane.taken < lane.admitted && simulation_now() - since < PROMPTLY;) {
        uint32_t before = lane.taken;
        simulation_pass(LW_US(1));
        since = lane.taken > before ? simulation_now() : since;
    }
    if (lane.taken < lane.admitted)
        fail_msg("%s: %u of %u tasks were taken", lane.story, lane.taken, lane.admitted);
}

static void end_lane(void)
{
    lane.is_ending = true;
    (void)simulation_wake(&lane, LW_UNPARK_ALL);
    for (unsigned i = 0; i < lane.threads; i++)
        lane.workers[i].must_stop = true;
    lane.backend->interrupt(lane.pool);
    simulation_pass(PROMPTLY);
    for (unsigned i = 0; i < lane.threads; i++) {
        if (!lane.workers[i].has_left)
            fail_msg("%s: worker %u did not stop", lane.story, i);
        if (lane.workers[i].has_overstayed)
            fail_msg("%s: worker %u slept after a task without saying so", lane.story, i);
    }
    lane.backend->destroy(lane.pool);
}

static void play(void (*scene)(void), const lw_pool_backend *backend, unsigned threads,
                 uint64_t spin_ns, uint64_t wake_ns)
{
    lane = (struct fake_lane){.backend = backend,
                              .pool = backend->create(),
                              .threads = threads,
                              .spin_ns = spin_ns,
                              .wake_ns = wake_ns,
                              .spin_is_auto = spin_ns == AUTO_SPIN};
    assert_non_null(lane.pool);
    (void)snprintf(lane.story, sizeof lane.story, "%s, %u workers, spin %d ns, waking in %d ns",
                   backend->name, threads, (int)spin_ns, (int)wake_ns);
    simulation_reset(wake_ns);
    for (unsigned i = 0; i < threads; i++)
        simulation_spawn(serve, i);
    simulation_pass(LW_US(100));
    scene();
    end_lane();
}

static void play_on_every_pool(void (*scene)(void))
{
    for (size_t i = 0; lw_pool_at(i); i++) {
        for (unsigned threads = 1; threads <= MOST_WORKERS; threads++) {
            play(scene, lw_pool_at(i), threads, 0, LW_US(5));
            play(scene, lw_pool_at(i), threads, LW_US(30), LW_US(5));
            play(scene, lw_pool_at(i), threads, AUTO_SPIN, LW_US(60));
        }
    }
}

#define SCENE(name)                                                                                \
    static void play_##name(void);                                                                 \
    static void name(void **state)                                                                 \
    {                                                                                              \
        (void)state;                                                                               \
        play_on_every_pool(play_##name);                                                           \
    }                                                                                              \
    static void play_##name(void)

SCENE(a_post_is_taken_after_a_gap_of_any_length)
{
    for (uint64_t gap = 10; gap < LW_US(200); gap += gap / 3) {
        post(1, 100);
        expect_all_taken_promptly();
        simulation_pass(gap);
    }
}

SCENE(one_notify_gives_each_blocking_task_a_worker)
{
    post(lane.threads, BLOCKS);
    expect_all_taken_promptly();
}

static unsigned streams_with_a_timed_sleep;

/* A pool may leave brief tasks to one worker, and must notice when that one stops coming back. */
SCENE(a_task_that_blocks_in_a_brief_stream_holds_up_no_other)
{
    post(2000, 20);
    post(lane.threads - 1, BLOCKS);
    post(1, 20);
    expect_all_taken_promptly();
    streams_with_a_timed_sleep += simulation_timed_sleeps() > 0;
}

static void those_streams_reached_a_watching_worker(void **state)
{
    (void)state;
    assert_true(streams_with_a_timed_sleep > 0);
}

SCENE(workers_come_back_after_a_stream_has_ended)
{
    post(2000, 20);
    expect_all_taken_promptly();
    for (unsigned i = 0; i < lane.threads; i++) {
        post(1, BLOCKS);
        expect_all_taken_promptly();
    }
}

SCENE(a_post_that_stalls_half_done_is_taken_once_it_ends)
{
    begin_post(1, 100);
    lane.backend->notify(lane.pool, 1); /* as from a later post, stuck behind it */
    simulation_pass(LW_US(700));
    end_post();
    expect_all_taken_promptly();
}

SCENE(a_worker_that_leaves_passes_on_its_wake_up)
{
    for (unsigned leaver = 0; leaver + 1 < lane.threads; leaver++) {
        post(1, 100);
        lane.workers[leaver].must_stop = true;
        expect_all_taken_promptly();
        simulation_pass(LW_US(100));
    }
}

SCENE(an_idle_pool_takes_no_cpu_unless_it_is_meant_to_spin)
{
    post(2000, 20);
    expect_all_taken_promptly();
    simulation_pass(PROMPTLY);
    uint64_t turns = simulation_turns();
    bool spins = strcmp(lane.backend->name, "spin") == 0;
    simulation_pass(spins ? LW_US(10) : LW_SECONDS(10));
    if ((simulation_turns() > turns) != spins)
        fail_msg("%s: %d turns while idle", lane.story, (int)(simulation_turns() - turns));
}

/* The default pool's judgement */

#define ADAPTIVE_SCENE(name, threads)                                                              \
    static void play_##name(void);                                                                 \
    static void name(void **state)                                                                 \
    {                                                                                              \
        (void)state;                                                                               \
        play(play_##name, lw_pool_find("adaptive", NULL), threads, AUTO_SPIN, LW_US(20));          \
    }                                                                                              \
    static void play_##name(void)

ADAPTIVE_SCENE(a_batch_wakes_its_workers_together, 4)
{
    post(4, BLOCKS);
    simulation_pass(lane.wake_ns * 3 / 2);
    assert_int_equal(lane.taken, 4);
}

ADAPTIVE_SCENE(tasks_of_300_ns_keep_two_workers_busy, 2)
{
    post(4000, 300);
    simulation_pass(lane.wake_ns + 4000 * (300 + TAKE_NS) * 6 / 10);
    assert_int_equal(lane.taken, 4000);
}

/* Posts at these two gaps in turn, and returns how many were taken sooner than a sleeper could. */
static unsigned found_by_searching(unsigned posts, uint64_t first_gap, uint64_t second_gap)
{
    unsigned found = 0;
    for (unsigned i = 0; i < posts; i++) {
        post(1, 100);
        simulation_pass(LW_US(2));
        found += lane.taken == lane.admitted;
        simulation_pass((i % 2 ? second_gap : first_gap) - LW_US(2));
    }
    return found;
}

ADAPTIVE_SCENE(it_searches_only_while_arrivals_are_dense, 2)
{
    (void)found_by_searching(100, LW_US(30), LW_US(60));
    assert_int_equal(found_by_searching(50, LW_US(30), LW_US(60)), 50);
    (void)found_by_searching(50, LW_US(30), LW_US(400));
    assert_int_equal(found_by_searching(50, LW_US(30), LW_US(400)), 0);
    (void)found_by_searching(80, LW_US(25), LW_US(25));
    assert_int_equal(found_by_searching(50, LW_US(25), LW_US(25)), 50);
}

/* As a reload does, which keeps the pool. */
static void change_spin(uint64_t spin_ns)
{
    lane.workers[0].must_stop = true;
    lane.backend->interrupt(lane.pool);
    simulation_pass(PROMPTLY);
    assert_true(lane.workers[0].has_left);
    lane.workers[0] = (lw_worker){0};
    lane.spin_ns = spin_ns;
    lane.spin_is_auto = spin_ns == AUTO_SPIN;
    simulation_spawn(serve, 0);
}

ADAPTIVE_SCENE(gaps_learnt_under_a_long_spin_do_not_lengthen_the_search_under_auto, 1)
{
    change_spin(LW_MS(2));
    (void)found_by_searching(20, LW_US(600), LW_US(600));
    assert_int_equal(found_by_searching(4, LW_US(600), LW_US(600)), 4);
    change_spin(AUTO_SPIN);
    simulation_pass(PROMPTLY);
    assert_int_equal(found_by_searching(4, LW_US(600), LW_US(600)), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_post_is_taken_after_a_gap_of_any_length),
        cmocka_unit_test(one_notify_gives_each_blocking_task_a_worker),
        cmocka_unit_test(a_task_that_blocks_in_a_brief_stream_holds_up_no_other),
        cmocka_unit_test(those_streams_reached_a_watching_worker),
        cmocka_unit_test(workers_come_back_after_a_stream_has_ended),
        cmocka_unit_test(a_post_that_stalls_half_done_is_taken_once_it_ends),
        cmocka_unit_test(a_worker_that_leaves_passes_on_its_wake_up),
        cmocka_unit_test(an_idle_pool_takes_no_cpu_unless_it_is_meant_to_spin),
        cmocka_unit_test(a_batch_wakes_its_workers_together),
        cmocka_unit_test(tasks_of_300_ns_keep_two_workers_busy),
        cmocka_unit_test(it_searches_only_while_arrivals_are_dense),
        cmocka_unit_test(gaps_learnt_under_a_long_spin_do_not_lengthen_the_search_under_auto),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
