/* Changing a runtime while it works. */
#include "support.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { PRODUCERS = 2, STREAMS = PRODUCERS * LW_PRIORITY_COUNT };

/* Tasks carry their stream and place in it. With one worker, none of this needs a lock. */
static struct {
    lw_lane *lane;
    counter stop, inside;
    uint64_t posted[STREAMS], ran[STREAMS];
} load;

static void run_in_order(void *arg)
{
    assert_int_equal(lw_exchange(&load.inside, 1, LW_RELAXED), 0);
    assert_int_equal(as_number(arg) / STREAMS, load.ran[as_number(arg) % STREAMS]++);
    lw_store(&load.inside, 0, LW_RELAXED);
}

static void *produce(void *producer)
{
    for (size_t i = 0; !count_of(&load.stop); i++) {
        size_t level = i / 3 % LW_PRIORITY_COUNT;
        size_t stream = as_number(producer) * LW_PRIORITY_COUNT + level;
        assert_ok(lw_post(load.lane, (lw_priority)(LW_IDLE + (int)level), run_in_order,
                          as_pointer(load.posted[stream]++ * STREAMS + stream), NULL));
    }
    return NULL;
}

static void reload_to_pair(struct rig *rig, size_t pair, size_t capacity)
{
    use_pair(pair);
    reload_runtime(rig->runtime, make_config("lanes: {work: {threads: 1, queue-capacity: %zu,"
                                             " backpressure: BLOCK, block-ms: forever}}",
                                             capacity));
    uint64_t completed = metrics_of(rig->lane).completed;
    EVENTUALLY(metrics_of(rig->lane).completed > completed);
}

TEST(reloads_between_every_two_pairs_of_backends_under_full_load_keep_every_task_in_order)
{
    struct rig rig = open_rig(1, 64, LW_BLOCK);
    pthread_t producers[PRODUCERS];
    uint64_t random = 1;
    load.lane = rig.lane;
    for (size_t i = 0; i < PRODUCERS; i++)
        producers[i] = start_thread(produce, as_pointer(i));
    for (size_t from = 0; from < pair_count(); from++) {
        for (size_t to = from; to < pair_count(); to++) {
            reload_to_pair(&rig, from, 1 + random_below(&random, 300));
            reload_to_pair(&rig, to, 1 + random_below(&random, 300));
        }
    }
    count_up(&load.stop);
    for (size_t i = 0; i < PRODUCERS; i++)
        join_thread(producers[i]);
    close_runtime(rig.runtime, LW_OK);
    assert_memory_equal(load.ran, load.posted, sizeof load.ran);
}

PAIR_TEST(a_backlog_keeps_its_order_through_growth_and_shrinking_with_the_worker_stuck)
{
    struct rig rig = open_rig(1, 2, LW_REJECT);
    struct gate gate = {0};
    struct probe probes[64] = {0};
    size_t queued = 0;
    hold_workers(rig.lane, &gate, 1);
    for (size_t capacity = 2; capacity <= COUNT_OF(probes); capacity *= 2) {
        reload_runtime(rig.runtime, rig_config(1, capacity, LW_REJECT));
        for (; queued < capacity; queued++)
            assert_ok(post_probe(rig.lane, queued % 2 ? LW_HIGH : LW_LOW, &probes[queued]));
        assert_status(lw_post(rig.lane, LW_NORMAL, do_nothing, NULL, NULL), LW_REJECTED);
    }
    reload_runtime(rig.runtime, rig_config(1, 1, LW_REJECT));
    assert_status(lw_post(rig.lane, LW_NORMAL, do_nothing, NULL, NULL), LW_REJECTED);
    assert_ptr_equal(lw_lane_get(rig.runtime, "work"), rig.lane);
    gate_open(&gate);
    close_runtime(rig.runtime, LW_OK);
    for (size_t i = 0; i < COUNT_OF(probes); i++)
        assert_int_equal(probes[i].order - probes[1].order,
                         i / 2 + (i % 2 ? 0 : COUNT_OF(probes) / 2));
}

PAIR_TEST(an_eviction_after_a_reload_finds_its_victim_in_the_old_queue)
{
    struct rig rig = open_rig(1, 1, LW_REJECT);
    struct gate gate = {0};
    struct probe old = {0};
    hold_workers(rig.lane, &gate, 1);
    assert_ok(post_probe(rig.lane, LW_LOW, &old));
    reload_runtime(rig.runtime, rig_config(1, 200, LW_DROP_LOWEST));
    for (int i = 0; i < 200; i++)
        assert_ok(lw_post(rig.lane, i < 199 ? LW_LOW : LW_HIGH, do_nothing, NULL, NULL));
    assert_spent(&old, 0);
    gate_open(&gate);
    close_runtime(rig.runtime, LW_OK);
}

PAIR_TEST(workers_that_a_reload_adds_start_on_the_backlog)
{
    struct rig rig = open_rig(1, 8, LW_REJECT);
    struct gate gate = {0};
    for (int i = 0; i < 3; i++)
        assert_ok(lw_post(rig.lane, LW_NORMAL, gate_pass, &gate, NULL));
    reload_runtime(rig.runtime, rig_config(3, 8, LW_REJECT));
    EVENTUALLY(count_of(&gate.arrived) == 3);
    gate_open(&gate);
    close_runtime(rig.runtime, LW_OK);
}

PAIR_TEST(a_retiring_worker_counts_against_the_new_thread_limit)
{
    for (size_t stuck = 0; stuck < 2; stuck++) {
        struct rig rig = open_rig(2, 8, LW_REJECT);
        struct gate gates[2] = {0};
        struct probe next = {0};
        hold_workers(rig.lane, &gates[0], 1);
        hold_workers(rig.lane, &gates[1], 1);
        reload_runtime(rig.runtime, rig_config(1, 8, LW_REJECT));
        assert_ok(post_probe(rig.lane, LW_NORMAL, &next));
        gate_open(&gates[1 - stuck]);
        EVENTUALLY(metrics_of(rig.lane).completed >= 1);
        sleep_for(LW_MS(1)); /* not needed to pass: gives a wrong start the time to happen */
        assert_true(untouched(&next));
        gate_open(&gates[stuck]);
        assert_spent(&next, 1);
        close_runtime(rig.runtime, LW_OK);
    }
}

static void await_main(void *main_lane)
{
    lw_later *later = lw_submit(main_lane, LW_NORMAL, give, NULL, NULL);
    assert_ok(lw_await(later, LW_FOREVER, NULL));
    assert_ok(finish(later));
}

PAIR_TEST(reloading_from_eight_threads_to_one_while_they_await_the_main_lane_returns)
{
    struct rig rig = open_rig(8, 16, LW_REJECT);
    assert_ok(lw_main_bind(rig.runtime));
    for (int i = 0; i < 10; i++)
        assert_ok(lw_post(rig.lane, LW_NORMAL, await_main, rig.main, NULL));
    EVENTUALLY(metrics_of(rig.main).depth == 8);
    reload_runtime(rig.runtime, rig_config(1, 16, LW_REJECT));
    EVENTUALLY(lw_tick(rig.runtime) == LW_OK && metrics_of(rig.lane).completed == 10);
    assert_int_equal(metrics_of(rig.lane).threads, 1);
    close_runtime(rig.runtime, LW_OK);
}

static size_t lane_count(lw_runtime *runtime)
{
    size_t count = 0;
    for (lw_lane *lane = lw_lane_next(runtime, NULL); lane; lane = lw_lane_next(runtime, lane))
        count++;
    return count;
}

PAIR_TEST(a_removed_lane_finishes_its_work_and_can_come_back)
{
    struct rig rig = open_rig(1, 1, LW_REJECT);
    struct gate gate = {0};
    struct probe queued = {0};
    struct probe waiting = {0};
    hold_workers(rig.lane, &gate, 1);
    assert_ok(post_probe(rig.lane, LW_NORMAL, &queued));
    lw_unref(lw_map(lw_settled(give(NULL)), rig.lane, probe_map, &waiting, probe_free));
    reload_runtime(rig.runtime, make_config("lanes: {other: {threads: 1}}"));
    assert_status(lw_post(rig.lane, LW_NORMAL, do_nothing, NULL, NULL), LW_CLOSED);
    assert_int_equal(lane_count(rig.runtime), 2);
    gate_open(&gate);
    assert_spent(&queued, 1);
    assert_spent(&waiting, 1);

    reload_runtime(rig.runtime, rig_config(2, 4, LW_REJECT));
    assert_ptr_equal(lw_lane_get(rig.runtime, "work"), rig.lane);
    assert_string_equal(lw_lane_name(rig.lane), "work");
    assert_int_equal(lane_count(rig.runtime), 3);
    assert_ok(finish(lw_submit(rig.lane, LW_NORMAL, give, NULL, NULL)));
    close_runtime(rig.runtime, LW_OK);
}

TEST(a_chain_that_reaches_a_removed_lane_still_settles)
{
    struct rig rig = open_rig(1, 4, LW_REJECT);
    struct open_later source = open_later(rig.runtime);
    struct probe stage = {0};
    struct probe callback = {0};
    lw_later *chain = lw_map(source.later, rig.lane, probe_map, &stage, probe_free);
    chain = lw_on_done(chain, rig.lane, probe_done, &callback, probe_free);
    reload_runtime(rig.runtime, make_config("lanes: {other: {threads: 1}}"));
    lw_promise_settle(source.promise, give(NULL));
    assert_spent(&stage, finish(chain) == LW_OK);
    assert_spent(&callback, 1);
    close_runtime(rig.runtime, LW_OK);
}

static void reload_own_lane(void *runtime)
{
    reload_runtime(runtime, rig_config(3, 500, LW_REJECT));
    reload_runtime(runtime, make_config("lanes: {other: {threads: 1}}"));
}

PAIR_TEST(a_task_may_reload_and_even_remove_its_own_lane)
{
    struct rig rig = open_rig(1, 4, LW_REJECT);
    assert_ok(lw_post(rig.lane, LW_NORMAL, reload_own_lane, rig.runtime, NULL));
    wait_until_idle(rig.lane);
    assert_status(lw_post(rig.lane, LW_NORMAL, do_nothing, NULL, NULL), LW_CLOSED);
    close_runtime(rig.runtime, LW_OK);
}

static void write_file(const char *path, const char *text)
{
    FILE *file = fopen(path, "we");
    assert_non_null(file);
    assert_true(fputs(text, file) >= 0);
    assert_int_equal(fclose(file), 0);
}

TEST(reloading_an_empty_half_written_or_missing_file_keeps_the_old_configuration)
{
    static const char *const broken[] = {"", "\n# soon\n", "lanes:\n  work: {threads: 3, queue-cap",
                                         "lanes:\n  work:\n    threads: 3\n    backpressure: BLO"};
    char path[] = "/tmp/laneway-reload-XXXXXX";
    assert_int_equal(close(mkstemp(path)), 0);
    write_file(path, "lanes: {work: {threads: 1}}");
    struct rig rig = open_rig_with(lw_config_load(path, NULL));
    write_file(path, "lanes: {work: {threads: 2}}");
    assert_ok(lw_reload(rig.runtime, NULL, NULL));

    for (size_t i = 0; i <= COUNT_OF(broken); i++) {
        lw_error error = {0};
        if (i < COUNT_OF(broken))
            write_file(path, broken[i]);
        else
            assert_int_equal(unlink(path), 0);
        assert_status(lw_reload(rig.runtime, NULL, &error), LW_INVALID);
        assert_non_null(strstr(error.message, path));
        assert_int_equal(metrics_of(rig.lane).threads, 2);
        assert_ok(finish(lw_submit(rig.lane, LW_NORMAL, give, NULL, NULL)));
    }
    assert_int_equal(runtime_metrics_of(rig.runtime).reloads, 1);
    close_runtime(rig.runtime, LW_OK);
}

TEST(a_reload_needs_a_file_or_a_configuration_and_an_open_runtime)
{
    lw_config *config = rig_config(1, 4, LW_REJECT);
    lw_runtime *runtime = lw_open(config, NULL);
    assert_status(lw_reload(runtime, NULL, NULL), LW_INVALID);
    assert_status(lw_reload(NULL, config, NULL), LW_INVALID);
    assert_ok(lw_shutdown(runtime));
    assert_status(lw_reload(runtime, config, NULL), LW_CLOSED);
    lw_config_free(config);
    close_runtime(runtime, LW_OK);
}

TEST(a_reload_names_the_lanes_that_it_removes_once)
{
    lw_runtime *runtime = open_runtime(make_config("lanes: {a: {}, b: {}, c: {}}"));
    for (int round = 0; round < 2; round++)
        reload_runtime(runtime, make_config("lanes: {b: {}}"));
    assert_int_equal(logged("leaves out: \"a\", \"c\""), 1);
    assert_int_equal(logged("leaves out"), 1);
    close_runtime(runtime, LW_OK);
}
