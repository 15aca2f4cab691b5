/* A pool as a guest in its process: what its threads inherit, forks, and threads that end. */
#include "../topology/masks.h"
#include "pools.h"
#include "scatter/pool.h"

#include <fenv.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

/* Floating point */

struct thirds {
    float single;
    long double extended;
};

static volatile float one = 1, three = 3;

static void divide(void *thirds)
{
    *(struct thirds *)thirds = (struct thirds){one / three, (long double)one / three};
}

struct rounding {
    lw_scatter *pool;
    struct meeting meeting;
    struct thirds expected;
};

static void check_thirds(void *arg)
{
    const struct rounding *rounding = arg;
    struct thirds thirds;
    divide(&thirds);
    assert_true(thirds.single == rounding->expected.single);
    assert_true(thirds.extended == rounding->expected.extended);
}

static void check_thirds_together(size_t from, size_t to, void *rounding)
{
    meet_in_range(from, to, &((struct rounding *)rounding)->meeting);
    check_thirds(rounding);
}

static void check_each_rounding(void *pool)
{
    static const int modes[] = {FE_DOWNWARD, FE_UPWARD, FE_TONEAREST};
    for (size_t i = 0; i < COUNT_OF(modes); i++) {
        struct rounding rounding = {.pool = pool};
        assert_int_equal(fesetround(modes[i]), 0);
        divide(&rounding.expected);
        assert_ok(hand_over(pool, check_thirds, &rounding));
        /* Without a threshold, the monitor has to share this one. */
        for (size_t threshold = 0; threshold < 2; threshold++) {
            rounding.meeting = (struct meeting){2, 0};
            assert_ok(lw_scatter_for(pool, 0, 100, check_thirds_together, &rounding,
                                     &(lw_split){threshold, 1}));
        }
    }
}

TEST(helpers_take_the_floating_point_mode_of_each_call_and_get_their_own_back)
{
    lw_scatter *pool = open_pool(2);
    check_each_rounding(pool);
    assert_int_equal(fesetround(FE_TOWARDZERO), 0);
    assert_ok(hand_over(pool, check_each_rounding, pool));
    assert_int_equal(fegetround(), FE_TOWARDZERO);
    lw_scatter_close(pool);
}

/* Threads */

enum { HOOKED = 3, STACK_SIZE = 24 << 20 };

struct hooked {
    int nice;
    struct lw_cpu_mask cpus;
    pthread_t threads[HOOKED];
    unsigned starts[HOOKED], stops[HOOKED];
};

static void inspect_worker(unsigned worker, void *arg)
{
    struct hooked *hooked = arg;
    hooked->threads[worker] = pthread_self();
    hooked->starts[worker]++;
    assert_int_equal(getpriority(PRIO_PROCESS, 0), hooked->nice);
    assert_true(has_affinity(pthread_self(), hooked->cpus));

    sigset_t blocked;
    assert_int_equal(pthread_sigmask(SIG_BLOCK, NULL, &blocked), 0);
    assert_true(sigismember(&blocked, SIGUSR1) && sigismember(&blocked, SIGPIPE));
    assert_false(sigismember(&blocked, SIGTERM));

    pthread_attr_t attributes;
    size_t stack_size = 0;
    assert_int_equal(pthread_getattr_np(pthread_self(), &attributes), 0);
    assert_int_equal(pthread_attr_getstacksize(&attributes, &stack_size), 0);
    assert_true(stack_size >= STACK_SIZE - 65536);
    pthread_attr_destroy(&attributes);
}

static void count_stop(unsigned worker, void *arg)
{
    struct hooked *hooked = arg;
    assert_true(pthread_equal(hooked->threads[worker], pthread_self()));
    hooked->stops[worker]++;
}

static void check_workers(struct hooked hooked, const char *cpus, int nice)
{
    lw_scatter_options options = {.threads = HOOKED,
                                  .pin = LW_PINNING_OFF,
                                  .stack_size = STACK_SIZE,
                                  .cpus = cpus,
                                  .nice = nice,
                                  .on_start = inspect_worker,
                                  .on_stop = count_stop,
                                  .hook_arg = &hooked};
    lw_scatter *pool = lw_scatter_open(&options, NULL);
    for (unsigned worker = 0; worker < HOOKED; worker++)
        assert_true(hooked.starts[worker] == (worker > 0) && hooked.stops[worker] == 0);
    check_all_threads_take_part(pool);
    lw_scatter_close(pool);
    for (unsigned worker = 0; worker < HOOKED; worker++)
        assert_int_equal(hooked.stops[worker], worker > 0);
}

TEST(workers_take_the_openers_mask_and_priority_or_the_options_and_run_the_hooks)
{
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGUSR1);
    assert_int_equal(pthread_sigmask(SIG_SETMASK, &blocked, NULL), 0);
    int nice = getpriority(PRIO_PROCESS, 0);
    nice += nice < 19;
    assert_int_equal(setpriority(PRIO_PROCESS, 0, nice), 0);
    check_workers((struct hooked){.nice = nice, .cpus = affinity_of(pthread_self())}, NULL, 0);

    lw_topology *topology = this_machine();
    unsigned last = lw_topology_places(topology) - 1;
    char cpu[16];
    (void)snprintf(cpu, sizeof cpu, "%u", lw_topology_cpu(topology, last));
    check_workers((struct hooked){.nice = 19, .cpus = mask_of_place(topology, last)}, cpu, 19);

    lw_scatter *pool = lw_scatter_open(&(lw_scatter_options){.cpus = cpu}, NULL);
    assert_int_equal(lw_scatter_threads(pool), 1);
    lw_scatter_close(pool);
    lw_topology_free(topology);
}

static void pause_briefly(void *arg)
{
    (void)arg;
    sleep_for(LW_MS(5));
}

static void spin_until_set(void *flag)
{
    while (!count_of(flag))
        sched_yield();
}

static void set_then_pause(void *flag)
{
    count_up(flag);
    pause_briefly(NULL);
}

static void *use_a_pool_while_cancelled(void *got_through)
{
    counter has_begun = 0;
    pthread_cancel(pthread_self());
    lw_scatter *pool = lw_scatter_open(&(lw_scatter_options){.threads = 2}, NULL);
    lw_status status =
        lw_scatter_join(pool, spin_until_set, &has_begun, set_then_pause, &has_begun);
    lw_scatter_close(pool);
    *(bool *)got_through = status == LW_OK;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
    return NULL;
}

TEST(opening_waiting_and_closing_are_no_cancellation_points)
{
    bool got_through = false;
    join_thread(start_thread(use_a_pool_while_cancelled, &got_through));
    assert_true(got_through);
}

static void exit_thread(void *arg)
{
    pthread_exit(arg);
}

static void exit_on_a_helper(size_t from, size_t to, void *meeting)
{
    meet_in_range(from, to, meeting);
    if (lw_scatter_thread_index() != 0)
        exit_thread(NULL);
}

static void count_any_stop(unsigned worker, void *stops)
{
    (void)worker;
    count_up(stops);
}

TEST(a_worker_that_exits_cancels_its_call_and_the_pool_goes_on_without_it)
{
    counter stops = 0;
    lw_scatter *pool = lw_scatter_open(
        &(lw_scatter_options){
            .threads = 3, .pin = LW_PINNING_ON, .on_stop = count_any_stop, .hook_arg = &stops},
        NULL);
    assert_status(hand_over(pool, exit_thread, NULL), LW_CANCELLED);
    assert_status(lw_scatter_for(pool, 0, 2, exit_on_a_helper, &(struct meeting){2, 0}, ONE_BY_ONE),
                  LW_CANCELLED);
    EVENTUALLY(count_of(&stops) == 2);
    check_loop(pool, 0, 1000, ALWAYS);
    check_joins(pool, 1000);
    lw_scatter_close(pool);
}

struct leaver {
    lw_scatter *pool;
    struct meeting meeting;
    counter finished;
};

static void exit_on_the_caller(size_t from, size_t to, void *arg)
{
    struct leaver *leaver = arg;
    meet_in_range(from, to, &leaver->meeting);
    if (lw_scatter_thread_index() == 0)
        exit_thread(leaver);
    EVENTUALLY(lw_scatter_stopped());
    pause_briefly(NULL);
    count_up(&leaver->finished);
}

static void *loop_and_exit(void *arg)
{
    struct leaver *leaver = arg;
    (void)lw_scatter_for(leaver->pool, 0, 1000, exit_on_the_caller, leaver, ONE_BY_ONE);
    return NULL;
}

TEST(a_caller_that_exits_first_waits_for_its_helpers)
{
    struct leaver leaver = {open_pool(2), {2, 0}, 0};
    assert_ptr_equal(join_thread(start_thread(loop_and_exit, &leaver)), &leaver);
    assert_int_equal(count_of(&leaver.finished), 1);
    check_all_threads_take_part(leaver.pool);
    lw_scatter_close(leaver.pool);
    assert_int_equal(logged("stays open"), 0);
}

/* Forks */

static void assert_exits_well(pid_t child)
{
    int status = -1;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

static bool count_one_step(unsigned thread, void *steps)
{
    assert_int_equal(thread, 0);
    return count_up(steps) < 2;
}

static void check_calls_run_alone(lw_scatter *pool)
{
    counter steps = 0;
    check_loop(pool, 0, 1000, ALWAYS);
    check_loop(pool, 0, 2, NULL);
    check_joins(pool, 100);
    assert_ok(lw_scatter_share(pool, count_one_step, NULL, &steps));
    assert_int_equal(count_of(&steps), 3);
}

TEST(the_child_of_a_fork_runs_its_own_calls_alone_and_can_close_the_pool)
{
    lw_scatter *pool = open_pool(3);
    check_all_threads_take_part(pool);
    EVENTUALLY(lw_team_asleep(&pool->idle));
    pid_t child = fork();
    if (child == 0) {
        check_calls_run_alone(pool);
        lw_scatter_close(pool);
        _exit(0);
    }
    assert_exits_well(child);
    check_all_threads_take_part(pool);
    lw_scatter_close(pool);
}

struct forker {
    lw_scatter *pool;
    pid_t parent, child;
    struct meeting meeting;
    counter forks;
};

static void insist_on_parent(void *forker)
{
    if (getpid() != ((struct forker *)forker)->parent)
        _exit(1);
}

static void fork_here(void *arg)
{
    struct forker *forker = arg;
    forker->child = fork();
    if (forker->child == 0)
        check_calls_run_alone(forker->pool);
}

static void fork_in_one_item(size_t index, lw_sink *sink, void *arg)
{
    struct forker *forker = arg;
    insist_on_parent(forker);
    assert_ok(lw_sink_put(sink, &index));
    meet(&forker->meeting);
    if (lw_scatter_thread_index() == 0 && count_up(&forker->forks) == 0)
        fork_here(forker);
}

static void collect_in_parent(void *outputs, size_t count, void *forker)
{
    (void)outputs;
    (void)count;
    insist_on_parent(forker);
}

static void expect_closed_only_in_child(struct forker *forker, lw_status status)
{
    if (getpid() != forker->parent) {
        lw_scatter_close(forker->pool);
        _exit(status != LW_CLOSED);
    }
    assert_ok(status);
    assert_exits_well(forker->child);
}

static void fork_in_a_map(void *arg, unsigned threads, size_t threshold)
{
    struct forker *forker = arg;
    forker->meeting = (struct meeting){threads, 0};
    forker->forks = 0;
    expect_closed_only_in_child(forker, lw_scatter_map(forker->pool, 0, 100, fork_in_one_item,
                                                       sizeof(size_t), collect_in_parent, forker,
                                                       &(lw_split){threshold, 0}));
}

static void fork_in_an_inner_join(void *arg)
{
    struct forker *forker = arg;
    (void)lw_scatter_join(forker->pool, fork_here, forker, insist_on_parent, forker);
}

static void hand_the_fork_back(void *arg)
{
    struct forker *forker = arg;
    assert_ok(hand_over(forker->pool, fork_here, forker));
}

TEST(a_child_forked_on_the_caller_runs_no_more_of_the_call_and_gets_closed)
{
    for (unsigned threads = 1; threads <= 2; threads++) {
        struct forker forker = {.pool = open_pool(threads), .parent = getpid()};
        fork_in_a_map(&forker, threads, 1);
        fork_in_a_map(&forker, 1, SIZE_MAX);
        expect_closed_only_in_child(&forker, lw_scatter_join(forker.pool, fork_in_an_inner_join,
                                                             &forker, insist_on_parent, &forker));
        if (threads > 1)
            expect_closed_only_in_child(&forker,
                                        hand_over(forker.pool, hand_the_fork_back, &forker));
        lw_scatter_close(forker.pool);
    }
}

static void exit_well(void *arg)
{
    (void)arg;
    _exit(0);
}

/* The sanitizers' own handlers do not expect a process to end with its last thread. */
static void fork_and_skip_exit_handlers(void *forker)
{
    fork_here(forker);
    if (((struct forker *)forker)->child != 0)
        return;
    pthread_key_t key;
    assert_int_equal(pthread_key_create(&key, exit_well), 0);
    assert_int_equal(pthread_setspecific(key, forker), 0);
}

static void fork_with_a_fork_pending(void *arg)
{
    struct forker *forker = arg;
    (void)lw_scatter_join(forker->pool, fork_and_skip_exit_handlers, forker, insist_on_parent,
                          forker);
}

TEST(a_child_forked_on_a_worker_ends_when_it_returns_to_the_pool)
{
    struct forker forker = {.pool = open_pool(2), .parent = getpid()};
    assert_ok(hand_over(forker.pool, fork_with_a_fork_pending, &forker));
    assert_exits_well(forker.child);
    lw_scatter_close(forker.pool);
}
