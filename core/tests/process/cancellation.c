/* No call is a cancellation point: a thread with a cancel pending gets through all of them. */
#include "support.h"

#include <laneway/load.h>
#include <laneway/topology.h>

#include <stdlib.h>
#include <unistd.h>

static void touch(size_t from, size_t to, void *arg)
{
    (void)from;
    (void)to;
    (void)arg;
}

static void simulate(lw_scatter *pool, void *arg)
{
    (void)pool;
    (void)arg;
}

/* Not inlined, here and below: AddressSanitizer does not clean up a frame that a cancel unwinds. */
__attribute__((noinline)) static void use_a_runtime(void)
{
    lw_config *config = lw_config_parse("lanes: {work: {threads: 1, queue-capacity: 1, pin: true, "
                                        "backpressure: BLOCK, block-ms: forever, cpus: 0-8191}}",
                                        NULL);
    lw_runtime *runtime = lw_open(config, NULL);
    lw_lane *lane = lw_lane_get(runtime, "work");
    assert_true(lw_main_fd(runtime) >= 0);
    for (int i = 0; i < 50; i++)
        assert_ok(lw_post(lane, LW_NORMAL, do_nothing, NULL, NULL));
    lw_later *later = lw_timeout(lw_after(lane, LW_NORMAL, LW_MS(1), give, NULL, NULL), HOURS(1));
    assert_ok(lw_await(later, LW_FOREVER, NULL));
    lw_unref(later);

    assert_ok(lw_tickable_add(runtime, NULL, simulate, NULL, NULL, NULL));
    assert_ok(lw_post(lw_lane_get(runtime, "main"), LW_NORMAL, do_nothing, NULL, NULL));
    assert_ok(lw_tick(runtime));
    static const char *const sizes[] = {"3", "1", "3"};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        assert_ok(lw_config_set(config, "lanes.work.threads", sizes[i], NULL));
        assert_ok(lw_reload(runtime, config, NULL));
    }
    lw_load_target target = lw_load_lane(lane, false);
    assert_ok(lw_load_run(&(lw_load_plan){.tasks = 10}, &target, &(lw_load_result){0}, NULL));
    free(lw_prometheus_text(runtime));
    assert_ok(lw_command(runtime, "bench work 10", LW_PERMISSION_ADMIN, NULL, NULL, NULL));
    assert_ok(lw_close(runtime));
    lw_config_free(config);
}

__attribute__((noinline)) static void use_the_rest(void)
{
    lw_log_set(NULL, NULL);
    lw_config_free(lw_config_parse("lanes: {this-warning-is-expected: {threads: 0}}", NULL));
    assert_null(lw_config_load("/dev/null", NULL));
    assert_true(lw_usable_cpus() > 0);
    lw_topology *topology = lw_topology_load(NULL);
    assert_ok(lw_topology_pin(topology, 0));
    assert_ok(lw_topology_unpin(topology));
    lw_topology_free(topology);
    for (unsigned attempts = 0, i = 0; i < 26; i++)
        lw_back_off(&attempts);

    lw_scatter *pool = lw_scatter_open(&(lw_scatter_options){.threads = 2}, NULL);
    assert_ok(lw_scatter_for(pool, 0, 1000, touch, NULL, &(lw_split){.threshold = 1}));
    lw_scatter_close(pool);
}

static void *use_everything(void *got_through)
{
    assert_int_equal(pthread_cancel(pthread_self()), 0);
    use_a_runtime();
    use_the_rest();
    count_up(got_through);
    pthread_testcancel();
    return NULL;
}

TEST(a_pending_cancel_waits_for_a_cancellation_point_of_the_hosts_own)
{
    counter got_through = 0;
    assert_ptr_equal(join_thread(start_thread(use_everything, (void *)&got_through)),
                     PTHREAD_CANCELED);
    assert_int_equal(count_of(&got_through), 1);
}
