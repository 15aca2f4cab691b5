/* Situations that the tests of groups, strands and pipelines all put their subject in. */
#ifndef LW_TESTS_SCENES_H
#define LW_TESTS_SCENES_H

#include "support.h"

#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

/* Takes all the room of a lane whose workers are held. */
static inline void fill_up(lw_lane *lane, lw_priority priority)
{
    for (lw_later *later; lw_try_submit(lane, priority, give, NULL, NULL, &later) == LW_OK;)
        lw_unref(later);
}

/* As finish, on a main thread. */
static inline int tick_until_settled(lw_runtime *runtime, lw_later *later)
{
    EVENTUALLY((lw_main_drain(runtime), lw_poll(later, NULL)));
    return finish(later);
}

/* A task that awaits a Later, and fails with the status of the wait if that is not LW_OK. */
static inline lw_result await_task(void *later)
{
    return (lw_result){.error = lw_await(later, LW_FOREVER, NULL)};
}

/* Gives the lane "work" that many threads, and the next pair of backends. */
static inline void reload_next_pair(struct rig rig, unsigned threads, size_t capacity)
{
    static size_t pair;
    use_pair(pair++ % pair_count());
    reload_runtime(rig.runtime, rig_config(threads, capacity, LW_BLOCK));
}

static inline void remove_work_lane(struct rig rig)
{
    reload_runtime(rig.runtime, make_config("lanes: {other: {threads: 1}}"));
}

/* It gives up on a lane only after a day without progress. */
static inline struct rig open_rig_draining(unsigned threads, const char *drain_ms)
{
    lw_config *config = rig_config(threads, 16, LW_REJECT);
    set_config(config, "shutdown.drain-ms", drain_ms);
    set_config(config, "watchdog.stall-seconds", "86400");
    return open_rig_with(config);
}

/* Ends a shutdown that must report a loss, and closes. Moving the clock can use up the time that
 * running tasks get to return, so it may have to be asked again. */
static inline void finish_lossy_shutdown(struct shutdown *shutdown)
{
    lw_status status = finish_shutdown(shutdown);
    EVENTUALLY(status != LW_TIMED_OUT || (status = lw_shutdown(shutdown->runtime)) != LW_TIMED_OUT);
    assert_status(status, LW_CANCELLED);
    close_runtime(shutdown->runtime, LW_OK);
}

static inline void expect_child_to_succeed(pid_t child)
{
    int status = 0;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

static inline void run_in_fork(void (*body)(void *), void *arg)
{
    pid_t child = fork();
    assert_true(child >= 0);
    if (child == 0) {
        alarm(100);
        body(arg);
        _exit(EXIT_SUCCESS); /* what the parent's threads held would count as leaks */
    }
    expect_child_to_succeed(child);
}

static inline void *drain_main_lane(void *runtime)
{
    while (lw_main_drain(runtime) == LW_OK)
        continue;
    return NULL;
}

/* Serves the main lane on a new thread, until a task ends that thread. */
static inline void drain_until_thread_exits(lw_runtime *runtime)
{
    join_thread(start_thread(drain_main_lane, runtime));
}

#endif
