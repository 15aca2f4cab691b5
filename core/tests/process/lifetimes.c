/* Calls from a thread's destructors, and forks from inside the library's calls. */
#include "support.h"

#include <limits.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static struct rig rig;

/* Destructors */

static pthread_key_t key;
static counter uses;

static void use_the_runtime(void)
{
    lw_later *later = lw_submit(rig.lane, LW_NORMAL, give, NULL, NULL);
    assert_ok(lw_post(rig.other, LW_NORMAL, do_nothing, NULL, NULL));
    assert_ok(lw_await(later, LW_FOREVER, NULL));
    lw_unref(later);
    count_up(&uses);
}

static void use_after_rounds(void *rounds)
{
    if (as_number(rounds) > 1)
        assert_int_equal(pthread_setspecific(key, as_pointer(as_number(rounds) - 1)), 0);
    else
        use_the_runtime();
}

static void *end_at_once(void *rounds)
{
    assert_int_equal(pthread_setspecific(key, rounds), 0);
    return NULL;
}

static void *use_and_end(void *rounds)
{
    use_the_runtime();
    return end_at_once(rounds);
}

/* The sanitizers have let go of a thread by the last round, and count what it then keeps as lost.
 */
enum { ROUNDS = INSTRUMENTED ? 2 : PTHREAD_DESTRUCTOR_ITERATIONS };

PAIR_TEST(a_destructor_can_call_in_any_round_even_for_the_first_time)
{
    rig = open_rig(1, 4, LW_BLOCK);
    use_the_runtime(); /* so that our key comes after the library's */
    assert_int_equal(pthread_key_create(&key, use_after_rounds), 0);
    uint32_t before = count_of(&uses);
    /* Each thread gets the stack, and so the thread-local data, of the one before. */
    for (uintptr_t rounds = 1; rounds <= ROUNDS; rounds++) {
        join_thread(start_thread(end_at_once, as_pointer(rounds)));
        join_thread(start_thread(end_at_once, as_pointer(rounds)));
        join_thread(start_thread(use_and_end, as_pointer(rounds)));
    }
    assert_int_equal(count_of(&uses) - before, 4 * ROUNDS);
    assert_int_equal(pthread_key_delete(key), 0);
    close_runtime(rig.runtime, LW_OK);
}

static void tick_and_close(void *probe)
{
    assert_ok(post_probe(rig.main, LW_NORMAL, probe));
    assert_ok(lw_tick(rig.runtime));
    close_runtime(rig.runtime, LW_OK);
}

static void *bind_only_in_a_destructor(void *probe)
{
    use_the_runtime();
    assert_int_equal(pthread_key_create(&key, tick_and_close), 0);
    return end_at_once(probe);
}

static void close_without_a_tick(void *probe)
{
    assert_ok(post_probe(rig.main, LW_NORMAL, probe));
    close_runtime(rig.runtime, LW_OK);
}

static void *be_the_main_thread(void *probe)
{
    assert_ok(lw_tick(rig.runtime));
    assert_int_equal(pthread_key_create(&key, close_without_a_tick), 0);
    return end_at_once(probe);
}

TEST(the_main_thread_is_still_that_in_its_destructors)
{
    struct probe probe = {0};
    rig = open_rig(1, 4, LW_BLOCK);
    join_thread(start_thread(be_the_main_thread, &probe));
    assert_spent(&probe, 1);
}

TEST(a_thread_can_become_the_main_thread_in_a_destructor)
{
    struct probe probe = {0};
    rig = open_rig(1, 4, LW_BLOCK);
    join_thread(start_thread(bind_only_in_a_destructor, &probe));
    assert_spent(&probe, 1);
}

/* Forks. The child returns into the library, with more of the parent's work right behind. */

#if !INSTRUMENTED
static pid_t parent;
static counter forks_done, later_work;

static void exit_if_child(void)
{
    if (getpid() != parent)
        _exit(EXIT_SUCCESS);
}

static void fork_and_return(void *unused)
{
    (void)unused;
    pid_t child = fork();
    assert_true(child >= 0);
    if (child == 0) {
        alarm(100);
        return;
    }
    int status = -1;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    count_up(&forks_done);
}

static void parents_work(void *unused)
{
    (void)unused;
    if (getpid() != parent)
        _exit(EXIT_FAILURE);
    count_up(&later_work);
}

static lw_result fork_stage(void *value, void *arg)
{
    fork_and_return(arg);
    return give(value);
}

static lw_result parents_stage(void *value, void *arg)
{
    parents_work(arg);
    return give(value);
}

static void begin(lw_policy policy)
{
    parent = getpid();
    lw_store(&forks_done, 0, LW_RELAXED);
    lw_store(&later_work, 0, LW_RELAXED);
    rig = open_rig(1, 2, policy);
}

static void end(uint32_t work)
{
    exit_if_child();
    EVENTUALLY(count_of(&forks_done) > 0 && count_of(&later_work) >= work);
    close_runtime(rig.runtime, LW_OK);
}

static void queue_a_fork_and_more(lw_lane *lane)
{
    assert_ok(lw_post(lane, LW_NORMAL, fork_and_return, NULL, NULL));
    assert_ok(lw_post(lane, LW_NORMAL, parents_work, NULL, NULL));
}

PAIR_TEST(a_child_of_a_worker_leaves_the_queue_alone)
{
    begin(LW_BLOCK);
    struct gate gate = {0};
    hold_workers(rig.lane, &gate, 1);
    queue_a_fork_and_more(rig.lane);
    gate_open(&gate);
    end(1);
}

TEST(a_child_of_a_main_lane_task_leaves_the_queue_and_the_tickables_alone)
{
    begin(LW_BLOCK);
    assert_ok(lw_tickable_add(rig.runtime, parents_work, NULL, NULL, parents_work, NULL));
    queue_a_fork_and_more(rig.main);
    while (lw_tick(rig.runtime) == LW_OK && count_of(&later_work) < 3)
        continue;
    end(2);
}

TEST(a_child_of_a_task_that_shutdown_drains_leaves_the_rest_alone)
{
    begin(LW_BLOCK);
    assert_ok(lw_main_bind(rig.runtime));
    assert_ok(lw_tickable_add(rig.runtime, parents_work, NULL, NULL, parents_work, NULL));
    queue_a_fork_and_more(rig.main);
    (void)lw_shutdown(rig.runtime);
    end(2);
}

static void fork_off_tick(lw_scatter *pool, void *arg)
{
    (void)pool;
    fork_and_return(arg);
}

static void parents_off_tick(lw_scatter *pool, void *arg)
{
    (void)pool;
    parents_work(arg);
}

TEST(a_child_of_a_tickable_leaves_the_next_alone)
{
    begin(LW_BLOCK);
    assert_ok(lw_tickable_add(rig.runtime, fork_and_return, fork_off_tick, NULL, NULL, NULL));
    assert_ok(lw_tickable_add(rig.runtime, parents_work, parents_off_tick, NULL, NULL, NULL));
    (void)lw_tick(rig.runtime);
    end(2);
}

/* A sibling on either side of the stage that forks, and three kinds of work after it. */
static void hang_a_fork_on(lw_later *source)
{
    lw_unref(lw_map(lw_ref(source), NULL, parents_stage, NULL, NULL));
    lw_later *forks = lw_map(lw_ref(source), NULL, fork_stage, NULL, NULL);
    lw_unref(lw_map(source, NULL, parents_stage, NULL, NULL));
    lw_unref(lw_map(lw_ref(forks), NULL, parents_stage, NULL, NULL));
    lw_unref(lw_map(forks, rig.other, parents_stage, NULL, NULL));
}

TEST(a_child_of_an_inline_stage_leaves_the_other_stages_alone)
{
    begin(LW_BLOCK);
    struct open_later open = open_later(rig.runtime);
    hang_a_fork_on(open.later);
    lw_promise_settle(open.promise, lw_ok(NULL, NULL));
    end(4);

    begin(LW_BLOCK);
    struct gate gate = {0};
    hang_a_fork_on(lw_submit(rig.lane, LW_NORMAL, gate_task, &gate, NULL));
    gate_open(&gate);
    end(4);
}

static lw_result recover_quietly(lw_result failure, void *arg)
{
    (void)failure;
    return give(arg);
}

TEST(a_child_of_what_a_timeout_sets_off_ends)
{
    begin(LW_BLOCK);
    struct open_later open = open_later(rig.runtime);
    hang_a_fork_on(lw_recover(lw_timeout(open.later, HOURS(1)), NULL, recover_quietly, NULL, NULL));
    advance_clock(HOURS(2));
    EVENTUALLY(count_of(&later_work) == 4);
    lw_promise_settle(open.promise, lw_ok(NULL, NULL));
    end(4);
}

TEST(a_child_of_a_task_that_its_caller_runs_leaves_the_lane_alone)
{
    begin(LW_CALLER_RUNS);
    struct gate gate = {0};
    hold_workers(rig.lane, &gate, 1);
    for (int i = 0; i < 2; i++)
        assert_ok(lw_post(rig.lane, LW_NORMAL, parents_work, NULL, NULL));
    assert_ok(lw_post(rig.lane, LW_NORMAL, fork_and_return, NULL, NULL));
    gate_open(&gate);
    end(2);
}

static void fork_in_hook(const char *lane, unsigned index, void *arg)
{
    (void)lane;
    (void)index;
    fork_and_return(arg);
}

TEST(a_child_of_a_worker_hook_serves_no_lane)
{
    parent = getpid();
    lw_config *config = rig_config(1, 2, LW_BLOCK);
    lw_config_set_worker_hooks(config, fork_in_hook, fork_in_hook, NULL);
    rig = open_rig_with(config);
    assert_ok(lw_post(rig.lane, LW_NORMAL, parents_work, NULL, NULL));
    end(1);
}

static void fork_in_sink(lw_log_level level, const char *message, void *arg)
{
    (void)level;
    (void)message;
    fork_and_return(arg);
}

TEST(a_child_of_the_watchdogs_alarm_ends)
{
    begin(LW_BLOCK);
    lw_config *config = rig_config(1, 2, LW_BLOCK);
    set_config(config, "watchdog.enabled", "true");
    reload_runtime(rig.runtime, config);
    lw_log_set(fork_in_sink, NULL);
    assert_ok(lw_post(rig.main, LW_NORMAL, parents_work, NULL, NULL));
    EVENTUALLY((advance_clock(LW_MS(200)), runtime_metrics_of(rig.runtime).alarms));
    capture_log();
    assert_ok(lw_tick(rig.runtime));
    end(1);
}
#endif
