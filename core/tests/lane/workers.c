/* What a worker thread looks like from inside. */
#include "support.h"

#include <signal.h>
#include <sys/prctl.h>

enum { NAME_SIZE = 16, THREADS = 12 };

struct roll_call {
    char names[THREADS][NAME_SIZE];
    counter starts[THREADS], stops[THREADS];
};

static _Thread_local unsigned own_index = THREADS;

static void note_start(const char *lane, unsigned index, void *arg)
{
    assert_non_null(lane);
    assert_in_range(index, 0, THREADS - 1);
    own_index = index;
    count_up(&((struct roll_call *)arg)->starts[index]);
}

static void note_stop(const char *lane, unsigned index, void *arg)
{
    assert_non_null(lane);
    assert_int_equal(index, own_index);
    own_index = THREADS;
    count_up(&((struct roll_call *)arg)->stops[index]);
}

static void note_name(const char *lane, unsigned index, void *arg)
{
    (void)lane;
    assert_int_equal(prctl(PR_GET_NAME, ((struct roll_call *)arg)->names[index]), 0);
}

static void take_names(struct roll_call *roll, const char *lane)
{
    lw_config *config = make_config("lanes: {%s: {threads: %d}}", lane, THREADS);
    lw_config_set_worker_hooks(config, note_name, NULL, roll);
    close_runtime(open_runtime(config), LW_OK);
}

TEST(workers_carry_their_lane_and_number_from_the_start)
{
    struct roll_call roll = {0};
    take_names(&roll, "io");
    assert_string_equal(roll.names[0], "lw-io-0");
    assert_string_equal(roll.names[11], "lw-io-11");
}

TEST(a_long_lane_name_is_cut_so_that_the_number_survives)
{
    struct roll_call roll = {0};
    take_names(&roll, "chunk_generation_queue");
    assert_string_equal(roll.names[9], "lw-chunk_gene-9");
    assert_string_equal(roll.names[11], "lw-chunk_gen-11");
}

static void assert_between_hooks(void *arg)
{
    (void)arg;
    assert_in_range(own_index, 0, THREADS - 1);
}

PAIR_TEST(hooks_run_once_on_each_worker_around_its_tasks)
{
    struct roll_call roll = {0};
    lw_config *config = make_config("lanes: {work: {threads: 2}}");
    lw_config_set_worker_hooks(config, note_start, note_stop, &roll);
    struct rig rig = open_rig_with(config);
    for (int i = 0; i < 50; i++)
        assert_ok(lw_post(rig.lane, LW_NORMAL, assert_between_hooks, NULL, NULL));
    close_runtime(rig.runtime, LW_OK);
    for (size_t i = 0; i < THREADS; i++) {
        assert_int_equal(count_of(&roll.starts[i]), i < 2);
        assert_int_equal(count_of(&roll.stops[i]), i < 2);
    }
}

PAIR_TEST(hooks_follow_the_workers_that_a_reload_adds_and_retires)
{
    struct roll_call roll = {0};
    lw_config *config = make_config("lanes: {work: {threads: 1}}");
    lw_config_set_worker_hooks(config, note_start, note_stop, &roll);
    lw_runtime *runtime = open_runtime(config);
    reload_runtime(runtime, make_config("lanes: {work: {threads: 3}}"));
    EVENTUALLY(count_of(&roll.starts[2]));
    reload_runtime(runtime, make_config("lanes: {work: {threads: 1}}"));
    EVENTUALLY(count_of(&roll.stops[2]));
    close_runtime(runtime, LW_OK);
    for (size_t i = 0; i < THREADS; i++)
        assert_int_equal(count_of(&roll.starts[i]), count_of(&roll.stops[i]));
}

static bool is_blocked(int signal_number)
{
    sigset_t mask;
    assert_int_equal(pthread_sigmask(SIG_BLOCK, NULL, &mask), 0);
    return sigismember(&mask, signal_number) == 1;
}

static void check_signal_mask(void *arg)
{
    (void)arg;
    assert_true(is_blocked(SIGUSR1) && is_blocked(SIGPIPE));
    assert_false(is_blocked(SIGINT) || is_blocked(SIGTERM));
    assert_false(is_blocked(SIGSEGV) || is_blocked(SIGBUS) || is_blocked(SIGFPE));
}

TEST(workers_block_what_the_opener_did_and_sigpipe)
{
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGUSR1);
    assert_int_equal(pthread_sigmask(SIG_SETMASK, &blocked, NULL), 0);
    struct rig rig = open_rig(1, 4, LW_REJECT);
    assert_false(is_blocked(SIGPIPE));
    assert_ok(lw_post(rig.lane, LW_NORMAL, check_signal_mask, NULL, NULL));
    close_runtime(rig.runtime, LW_OK);
}

static lw_result use_half_a_mebibyte(void *arg)
{
    volatile char block[512 << 10];
    for (size_t i = sizeof block; i > 0; i -= 1024)
        block[i - 1] = 1;
    return give(block[sizeof block - 1] ? arg : NULL);
}

TEST(a_task_can_use_512_kib_of_stack_whatever_the_default)
{
    pthread_attr_t small;
    assert_int_equal(pthread_attr_init(&small), 0);
    assert_int_equal(pthread_attr_setstacksize(&small, 128 << 10), 0);
    assert_int_equal(pthread_setattr_default_np(&small), 0);
    pthread_attr_destroy(&small);
    struct rig rig = open_rig(1, 4, LW_REJECT);
    assert_int_equal(
        finish_number(lw_submit(rig.lane, LW_NORMAL, use_half_a_mebibyte, as_pointer(1), NULL)), 1);
    close_runtime(rig.runtime, LW_OK);
}

PAIR_TEST(a_failing_task_leaves_its_worker_alive)
{
    struct rig rig = open_rig(1, 4, LW_REJECT);
    struct probe before = {0};
    struct probe after = {0};
    assert_ok(finish(submit_probe(rig.lane, LW_NORMAL, &before)));
    assert_int_equal(finish(lw_submit(rig.lane, LW_NORMAL, fail_with, as_pointer(5), NULL)), 5);
    assert_ok(finish(submit_probe(rig.lane, LW_NORMAL, &after)));
    assert_true(pthread_equal(before.thread, after.thread));
    assert_false(pthread_equal(before.thread, pthread_self()));
    close_runtime(rig.runtime, LW_OK);
}

static lw_result worker_bit(void *gate)
{
    gate_pass(gate);
    return give(as_pointer((uintptr_t)1 << lw_worker_index()));
}

TEST(each_worker_knows_its_index)
{
    struct rig rig = open_rig(3, 4, LW_REJECT);
    struct gate gate = {0};
    lw_later *bits[3];
    for (size_t i = 0; i < COUNT_OF(bits); i++)
        bits[i] = lw_submit(rig.lane, LW_NORMAL, worker_bit, &gate, NULL);
    EVENTUALLY(count_of(&gate.arrived) == COUNT_OF(bits));
    gate_open(&gate);
    assert_int_equal(finish_number(bits[0]) | finish_number(bits[1]) | finish_number(bits[2]), 7);
    assert_int_equal(lw_worker_index(), -1);
    close_runtime(rig.runtime, LW_OK);
}
