/* How wide a pool is and where its workers run, and the same for lanes. */
#include "../topology/masks.h"
#include "pools.h"
#include "scatter/pool.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

static lw_scatter *open_on(const char *synthetic, struct lw_cpu_mask allowed, unsigned quota,
                           lw_scatter_options options)
{
    unsigned count = (unsigned)CPU_COUNT_S(sizeof allowed, allowed.sets);
    lw_scatter *pool = lw_scatter_open_on(
        &options, &(struct lw_machine){{allowed, count, quota}, synthetic}, NULL);
    assert_non_null(pool);
    return pool;
}

#define DEFAULTS ((lw_scatter_options){0})

TEST(a_quota_of_two_on_sixty_four_cores_gives_two_threads_unpinned)
{
    lw_scatter *pool = open_on("core:64 pu:1", mask_of(0, 64, 1), 2, DEFAULTS);
    assert_int_equal(lw_scatter_threads(pool), 2);
    assert_null(pool->placement.topology);
    check_all_threads_take_part(pool);
    lw_scatter_close(pool);
}

TEST(a_narrow_pool_is_pinned_only_on_request_and_a_full_one_unless_refused)
{
    static const struct {
        lw_scatter_options options;
        bool pinned;
    } cases[] = {{{.threads = 2, .pin = LW_PINNING_AUTO}, false},
                 {{.threads = 2, .pin = LW_PINNING_ON}, true},
                 {{.threads = 0, .pin = LW_PINNING_AUTO}, true},
                 {{.threads = 0, .pin = LW_PINNING_OFF}, false},
                 {{.threads = 6, .pin = LW_PINNING_AUTO}, false},
                 {{.threads = 6, .pin = LW_PINNING_ON}, true}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        lw_scatter *pool = open_on("core:4 pu:1", mask_of(0, 4, 1), LW_NO_QUOTA, cases[i].options);
        assert_int_equal(pool->placement.topology != NULL, cases[i].pinned);
        check_all_threads_take_part(pool);
        lw_scatter_close(pool);
    }
}

TEST(with_only_cpus_2_and_3_allowed_every_worker_is_placed_on_them)
{
    lw_scatter *pool = open_on("core:8 pu:1", mask_of(2, 2, 1), LW_NO_QUOTA,
                               (lw_scatter_options){.threads = 5, .pin = LW_PINNING_ON});
    for (unsigned member = 0; member < 5; member++)
        assert_int_equal(lw_topology_cpu(pool->placement.topology, member), 2 + member % 2);
    lw_scatter_close(pool);
}

TEST(a_pool_of_256_steals_from_its_sibling_and_then_from_its_cache)
{
    lw_scatter *pool = open_on("package:2 l3:8 core:8 pu:2", mask_of(0, 256, 1), LW_NO_QUOTA,
                               (lw_scatter_options){.spin_ns = 1});
    assert_int_equal(lw_scatter_threads(pool), 256);
    for (unsigned member = 0; member < 256; member++) {
        const unsigned *victims = pool->placement.members[member].victims;
        assert_int_equal(victims[0], (member + 128) % 256);
        for (unsigned i = 1; i < 255; i++)
            assert_int_equal(victims[i] % 128 / 8 == member % 128 / 8, i < 15);
    }
    check_all_threads_take_part(pool);
    for (size_t count = 1; count < 1000000; count *= 7)
        check_loop(pool, 0, count, ALWAYS);
    lw_scatter_close(pool);
}

TEST(a_topology_that_cannot_be_loaded_fails_only_a_pool_that_must_be_pinned)
{
    struct lw_machine machine = {{mask_of(8, 2, 1), 2, LW_NO_QUOTA}, "core:2 pu:1"};
    lw_error error;
    assert_null(lw_scatter_open_on(&(lw_scatter_options){.pin = LW_PINNING_ON}, &machine, &error));
    assert_non_null(strstr(error.message, "hwloc"));
    lw_scatter *pool = lw_scatter_open_on(NULL, &machine, NULL);
    assert_int_equal(logged("not pinned"), 1);
    check_all_threads_take_part(pool);
    lw_scatter_close(pool);
}

/* From here on, this machine. */

static void assert_workers_fill_all_but(lw_scatter *pool, const lw_topology *topology,
                                        unsigned vacant)
{
    for (unsigned member = 1; member < lw_scatter_threads(pool); member++)
        assert_true(has_affinity(pool->placement.members[member].thread,
                                 mask_of_place(topology, member == vacant ? 0 : member)));
}

TEST(workers_are_pinned_and_make_way_for_the_caller_whose_affinity_is_left_alone)
{
    struct lw_cpu_mask before = affinity_of(pthread_self());
    lw_topology *topology = this_machine();
    unsigned places = lw_topology_places(topology);
    lw_scatter *pool = open_pool(places);
    assert_workers_fill_all_but(pool, topology, 0);
    check_all_threads_take_part(pool);
    assert_true(has_affinity(pthread_self(), before));

    for (unsigned turn = 0; turn < 2 * places; turn++) {
        assert_ok(lw_topology_pin(topology, turn));
        check_all_threads_take_part(pool);
        assert_workers_fill_all_but(pool, topology, turn % places);
        assert_true(has_affinity(pthread_self(), mask_of_place(topology, turn)));
    }
    assert_ok(lw_topology_unpin(topology));
    lw_scatter_close(pool);
    lw_topology_free(topology);
}

struct laggard {
    pthread_t thread;
    struct lw_cpu_mask callers_cpu;
    int status_file;
    struct gate gate;
};

static bool is_asleep(const struct laggard *laggard)
{
    char status[128] = "";
    assert_true(pread(laggard->status_file, status, sizeof status - 1, 0) > 0);
    return strstr(status, ") S") != NULL;
}

/* The caller looks at the worker only briefly, so the worker must be asleep for all of that time.
 */
static void lag_at_gate(size_t from, size_t to, void *arg)
{
    (void)to;
    struct laggard *laggard = arg;
    if (from == 0) {
        EVENTUALLY(count_of(&laggard->gate.arrived) && is_asleep(laggard));
        return;
    }
    laggard->status_file = open("/proc/thread-self/stat", O_RDONLY | O_CLOEXEC);
    gate_pass(&laggard->gate);
}

static void *open_gate_once_moved(void *arg)
{
    struct laggard *laggard = arg;
    EVENTUALLY(count_of(&laggard->gate.arrived) &&
               has_affinity(laggard->thread, laggard->callers_cpu));
    gate_open(&laggard->gate);
    return NULL;
}

TEST(a_worker_that_is_not_running_is_lent_the_callers_cpu_and_then_sent_home)
{
    lw_topology *topology = this_machine();
    lw_scatter *pool = lw_scatter_open(
        &(lw_scatter_options){.threads = 2, .pin = LW_PINNING_ON, .spin_ns = LW_MS(10)}, NULL);
    struct laggard laggard = {.thread = pool->placement.members[1].thread,
                              .callers_cpu = mask_of_place(topology, 0)};
    pthread_t opener = start_thread(open_gate_once_moved, &laggard);
    assert_ok(lw_topology_pin(topology, 0));
    assert_ok(lw_scatter_for(pool, 0, 2, lag_at_gate, &laggard, ONE_BY_ONE));
    join_thread(opener);
    assert_int_equal(close(laggard.status_file), 0);
    assert_workers_fill_all_but(pool, topology, 0);
    assert_ok(lw_topology_unpin(topology));
    lw_scatter_close(pool);
    lw_topology_free(topology);
}

static void *open_while_pinned(void *topology)
{
    assert_ok(lw_topology_pin(topology, 0));
    return lw_scatter_open(&(lw_scatter_options){.threads = 2, .pin = LW_PINNING_OFF}, NULL);
}

TEST(workers_do_not_inherit_the_pinning_of_the_thread_that_opens_them)
{
    lw_topology *topology = this_machine();
    lw_scatter *pool = join_thread(start_thread(open_while_pinned, topology));
    assert_true(has_affinity(pool->placement.members[1].thread, affinity_of(pthread_self())));
    lw_scatter_close(pool);
    lw_topology_free(topology);
}

struct lane_workers {
    struct meeting meeting;
    counter next;
    pthread_t threads[3];
};

static void note_worker(void *arg)
{
    struct lane_workers *workers = arg;
    workers->threads[count_up(&workers->next)] = pthread_self();
    meet(&workers->meeting);
}

/* How many of the lane's three workers have exactly that affinity. */
static unsigned workers_with(lw_runtime *runtime, struct lw_cpu_mask mask)
{
    lw_lane *lane = lw_lane_get(runtime, "work");
    struct lane_workers workers = {.meeting = {3, 0}};
    for (int i = 0; i < 3; i++)
        assert_ok(lw_post(lane, LW_NORMAL, note_worker, &workers, NULL));
    wait_until_idle(lane);
    unsigned matches = 0;
    for (int i = 0; i < 3; i++)
        matches += has_affinity(workers.threads[i], mask);
    return matches;
}

static lw_config *lane_config(const char *pool, const char *pin)
{
    return make_config("lanes: {work: {threads: 3, pool: %s, pin: %s}}", pool, pin);
}

static void assert_lane_pinned(lw_runtime *runtime, const lw_topology *topology, bool pinned)
{
    unsigned places = lw_topology_places(topology);
    unsigned total = 0;
    for (unsigned place = 0; pinned && place < places; place++) {
        unsigned here = workers_with(runtime, mask_of_place(topology, place));
        assert_in_range(here, 3 / places, (3 + places - 1) / places);
        total += here;
    }
    assert_int_equal(pinned ? total : workers_with(runtime, affinity_of(pthread_self())), 3);
}

TEST(any_lane_can_be_pinned_and_unpinned_by_its_setting)
{
    lw_topology *topology = this_machine();
    for (size_t i = 0; lw_pool_at(i); i++) {
        const char *pool = lw_pool_at(i)->name;
        lw_runtime *runtime = open_runtime(lane_config(pool, "true"));
        assert_lane_pinned(runtime, topology, true);
        reload_runtime(runtime, lane_config(pool, "false"));
        assert_lane_pinned(runtime, topology, false);
        reload_runtime(runtime, lane_config(pool, "true"));
        assert_lane_pinned(runtime, topology, true);
        close_runtime(runtime, LW_OK);
    }
    lw_topology_free(topology);
}

TEST(by_default_only_the_scatter_pool_pins_its_lane)
{
    lw_topology *topology = this_machine();
    for (size_t i = 0; lw_pool_at(i); i++) {
        const char *pool = lw_pool_at(i)->name;
        lw_runtime *runtime = open_runtime(lane_config(pool, "auto"));
        assert_lane_pinned(runtime, topology, strcmp(pool, "scatter") == 0);
        close_runtime(runtime, LW_OK);
    }
    lw_topology_free(topology);
}

TEST(with_one_allowed_cpu_the_caller_runs_the_loop_and_lanes_keep_their_workers)
{
    lw_topology *topology = this_machine();
    unsigned last = lw_topology_places(topology) - 1;
    struct lw_cpu_mask only = mask_of_place(topology, last);
    assert_ok(lw_topology_pin(topology, last));

    lw_scatter *pool = open_pool(0);
    assert_int_equal(lw_scatter_threads(pool), 1);
    check_runs_inline(pool, 1);
    lw_scatter_close(pool);

    pool = lw_scatter_open(&(lw_scatter_options){.threads = 3, .pin = LW_PINNING_ON}, NULL);
    check_all_threads_take_part(pool);
    for (unsigned member = 1; member < 3; member++)
        assert_true(has_affinity(pool->placement.members[member].thread, only));
    lw_scatter_close(pool);

    for (size_t i = 0; lw_pool_at(i); i++) {
        lw_runtime *runtime = open_runtime(lane_config(lw_pool_at(i)->name, "true"));
        assert_int_equal(workers_with(runtime, only), 3);
        close_runtime(runtime, LW_OK);
    }
    assert_ok(lw_topology_unpin(topology));
    lw_topology_free(topology);
}
