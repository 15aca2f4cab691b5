/* A child inherits a runtime's memory, but none of its threads. */
#include "support.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

struct inheritance {
    struct rig rig;
    lw_later *unsettled, *settled;
};

static void in_child(void (*body)(struct inheritance *), struct inheritance *inheritance)
{
    pid_t child = fork();
    assert_true(child >= 0);
    if (child == 0) {
        alarm(100);
        body(inheritance);
        _exit(EXIT_SUCCESS); /* what the parent's threads held would count as leaks */
    }
    int status = 0;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

static void find_it_closed(struct inheritance *inheritance)
{
    struct rig *rig = &inheritance->rig;
    struct probe probe = {0};
    lw_config *config = lw_config_new();
    assert_status(post_probe(rig->lane, LW_NORMAL, &probe), LW_CLOSED);
    assert_status(post_probe(rig->main, LW_NORMAL, &probe), LW_CLOSED);
    assert_status(error_now(submit_probe(rig->other, LW_NORMAL, &probe)), LW_CLOSED);
    assert_status(error_now(lw_after(rig->lane, LW_NORMAL, 1, give, NULL, NULL)), LW_CLOSED);
    assert_status(error_now(lw_lane_has_room(rig->lane)), LW_CLOSED);
    assert_status(error_now(lw_lane_idle(rig->lane)), LW_CLOSED);
    assert_status(lw_await(inheritance->unsettled, LW_FOREVER, NULL), LW_CLOSED);
    assert_ok(lw_await(inheritance->settled, LW_FOREVER, NULL));
    lw_unref(lw_timeout(lw_ref(inheritance->unsettled), 1));
    lw_cancel(inheritance->unsettled);
    assert_status(lw_reload(rig->runtime, config, NULL), LW_CLOSED);
    assert_status(lw_tick(rig->runtime), LW_CLOSED);
    assert_status(lw_main_fd(rig->runtime), LW_CLOSED);
    assert_status(lw_shutdown(rig->runtime), LW_CLOSED);
    assert_status(lw_close(rig->runtime), LW_CLOSED);
    assert_spent(&probe, 0);
    lw_config_free(config);
}

static void use_a_fresh_runtime(struct inheritance *inheritance)
{
    (void)inheritance;
    struct rig rig = open_rig(2, 4, LW_BLOCK);
    lw_later *later = lw_timeout(lw_after(rig.lane, LW_NORMAL, 1, give, NULL, NULL), HOURS(1));
    assert_ok(lw_await(later, LW_FOREVER, NULL));
    assert_ok(error_now(later));
    close_runtime(rig.runtime, LW_OK);
}

struct churn {
    struct rig *rig;
    counter stop;
};

/* So that locks are held at the moment of the fork. */
static void *churn_away(void *arg)
{
    struct churn *churn = arg;
    for (size_t i = 0; !count_of(&churn->stop); i++) {
        lw_later *later = lw_submit(churn->rig->lane, LW_NORMAL, give, NULL, NULL);
        lw_unref(lw_map(lw_timeout(later, HOURS(1)), churn->rig->other, add, NULL, NULL));
        if (i % 64 == 0)
            metrics_of(churn->rig->lane);
    }
    return NULL;
}

static void fork_after_use(void (*body)(struct inheritance *), size_t forks, bool under_load)
{
    struct inheritance inheritance = {.rig = open_rig(2, 8, LW_BLOCK)};
    struct rig *rig = &inheritance.rig;
    struct churn churn = {rig, !under_load};
    inheritance.unsettled = lw_after(rig->lane, LW_NORMAL, HOURS(100), give, NULL, NULL);
    inheritance.settled = lw_submit(rig->lane, LW_NORMAL, give, NULL, NULL);
    assert_ok(lw_await(inheritance.settled, LW_FOREVER, NULL));
    pthread_t churner = start_thread(churn_away, &churn);
    while (forks-- > 0)
        in_child(body, &inheritance);
    count_up(&churn.stop);
    join_thread(churner);

    assert_true(lw_cancel(inheritance.unsettled));
    lw_unref(inheritance.unsettled);
    lw_unref(inheritance.settled);
    flush_timers(rig->lane);
    close_runtime(rig->runtime, LW_OK);
}

/* A sanitizer's allocator and an emulator are not safe to fork while other threads use them, and
 * do not let such a child start threads. */
#if INSTRUMENTED
TEST(a_forked_child_finds_the_runtime_closed_and_the_parent_carries_on)
{
    (void)use_a_fresh_runtime;
    fork_after_use(find_it_closed, 1, false);
}
#else
PAIR_TEST(a_forked_child_finds_the_runtime_closed_and_the_parent_carries_on)
{
    fork_after_use(find_it_closed, scaled(2, 100), true);
}

TEST(a_forked_child_can_open_a_runtime_of_its_own)
{
    fork_after_use(use_a_fresh_runtime, scaled(30, 1000), true);
}

static void fork_and_return(lw_result result, void *child)
{
    assert_true(!result.error && lw_worker_index() == 0);
    assert_int_equal(fflush(NULL), 0);
    pid_t made = fork();
    assert_true(made >= 0);
    if (made == 0)
        assert_int_equal(prctl(PR_SET_PDEATHSIG, SIGKILL), 0);
    lw_store((LW_ATOMIC(pid_t) *)child, made, LW_RELAXED);
}

/* The worker is between two tasks then, inside its pool. Its end is the end of the child. */
PAIR_TEST(a_worker_that_forks_in_an_idle_callback_ends_in_the_child)
{
    struct rig rig = open_rig(1, 8, LW_REJECT);
    struct gate gate = {0};
    LW_ATOMIC(pid_t) child = 0;
    hold_workers(rig.lane, &gate, 1);
    lw_finally(lw_lane_idle(rig.lane), NULL, fork_and_return, (void *)&child, NULL);
    gate_open(&gate);
    EVENTUALLY(lw_load(&child, LW_RELAXED));
    int status = -1;
    EVENTUALLY(waitpid(lw_load(&child, LW_RELAXED), &status, WNOHANG) > 0);
    assert_int_equal(status, 0);
    assert_ok(finish(lw_submit(rig.lane, LW_NORMAL, give, NULL, NULL)));
    close_runtime(rig.runtime, LW_OK);
}
#endif
