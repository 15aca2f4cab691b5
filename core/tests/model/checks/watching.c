/* Watching a lane from outside: "idle", "has room", the counters and the main lane's descriptor. */
#include "rig.h"

#include <poll.h>

static void post_another(void *probe)
{
    probe_run(probe);
    (void)post_probe(rig.lane, LW_NORMAL);
}

CHECK(an_idle_lane_has_finished_what_was_posted_and_what_that_posted)
{
    open_rig((struct shape){
        .threads = 1 + model_choose(2), .capacity = 1 + model_choose(3), .policy = LW_CALLER_RUNS});
    for (unsigned rounds = 1 + model_choose(2), runs = 0; rounds > 0; rounds--) {
        for (unsigned posts = 1 + model_choose(2); posts > 0; posts--, runs += 2)
            EXPECT(lw_post(rig.lane, LW_NORMAL, post_another, new_probe(), probe_free) == LW_OK);
        dawdle();
        EXPECT(finish(lw_lane_idle(rig.lane)) == 0);
        EXPECT(probes_run() == runs);
    }
    close_rig();
}

static void *await_idle(void *unused)
{
    dawdle();
    EXPECT(finish(lw_lane_idle(rig.lane)) == 0);
    return unused;
}

CHECK(whatever_leaves_a_lane_idle_says_so)
{
    open_rig((struct shape){.threads = 1 + model_choose(2),
                            .capacity = 1,
                            .policy = maybe() ? LW_CALLER_RUNS : any_policy()});
    pthread_t watcher = start(await_idle, NULL);
    race(1 + model_choose(2), post_submit_and_cancel);
    join(watcher);
    close_rig();
}

static LW_ATOMIC(uint32_t) finished;

static lw_result fail_slowly(void *unused)
{
    (void)unused;
    lw_spin(LW_MS(3));
    dawdle();
    return lw_fail(1, NULL);
}

static void *await_idle_soon(void *lane)
{
    wait_for(&finished, maybe());
    dawdle();
    EXPECT(finish(lw_lane_idle(lane)) == 0);
    return NULL;
}

CHECK(a_task_that_fails_on_its_caller_leaves_the_lane_idle)
{
    open_rig((struct shape){.threads = 1, .capacity = 1, .policy = LW_CALLER_RUNS});
    pthread_t watcher = start(await_idle_soon, rig.lane);
    (void)post_probe(rig.lane, LW_NORMAL);
    lw_unref(lw_submit(rig.lane, LW_NORMAL, fail_slowly, NULL, NULL));
    count_up(&finished);
    join(watcher);
    close_rig();
}

CHECK(a_drain_that_overruns_leaves_the_main_lane_idle)
{
    open_rig((struct shape){0});
    lw_unref(lw_submit(rig.main, LW_NORMAL, fail_slowly, NULL, NULL));
    pthread_t watcher = start(await_idle_soon, rig.main);
    EXPECT(lw_main_drain(rig.runtime) == LW_OK);
    count_up(&finished);
    join(watcher);
    close_rig();
}

static void *post_when_there_is_room(void *unused)
{
    for (unsigned posts = 1 + model_choose(3); posts > 0; posts--) {
        lw_later *later = NULL;
        while (lw_try_submit(rig.lane, LW_NORMAL, give_nothing, NULL, NULL, &later) != LW_OK)
            EXPECT(finish(lw_lane_has_room(rig.lane)) == 0);
        for (unsigned stages = model_choose(3); stages > 0; stages--)
            later = lw_on_done(later, rig.other, probe_done, new_probe(), probe_free);
        lw_unref(later);
    }
    return unused;
}

CHECK(room_is_announced_when_a_task_starts_or_pressure_ends)
{
    open_rig((struct shape){.threads = 1, .capacity = 1, .with_other = true});
    race(1 + model_choose(2), post_when_there_is_room);
    wait_for_probes();
    close_rig();
}

static void *read_metrics(void *unused)
{
    for (unsigned reads = 1 + model_choose(2); reads > 0; reads--) {
        dawdle();
        lw_lane_metrics metrics = metrics_of(rig.lane);
        EXPECT(metrics.depth <= metrics.capacity);
    }
    return unused;
}

LONG_CHECK(the_counters_add_up_while_they_change)
{
    open_rig((struct shape){.threads = 1, .capacity = 1 + model_choose(2), .policy = any_policy()});
    pthread_t reader = start(read_metrics, NULL);
    race(2, post_submit_and_cancel);
    join(reader);
    EXPECT(finish(lw_lane_idle(rig.lane)) == 0);
    EXPECT(metrics_of(rig.lane).pending == 0);
    close_rig();
}

static void *read_metrics_at_the_end(void *unused)
{
    wait_for(&finished, 1);
    (void)metrics_of(rig.main);
    return unused;
}

CHECK(a_task_is_counted_as_offered_before_it_is_counted_as_ended)
{
    open_rig((struct shape){0});
    pthread_t reader = start(read_metrics_at_the_end, NULL);
    lw_later *later = submit_probe(rig.main, LW_NORMAL);
    if (maybe())
        (void)lw_cancel(later);
    EXPECT(lw_main_drain(rig.runtime) == LW_OK);
    lw_unref(later);
    count_up(&finished);
    join(reader);
    close_rig();
}

static void *post_to_main(void *unused)
{
    for (unsigned posts = 1 + model_choose(2); posts > 0; posts--) {
        dawdle();
        (void)post_probe(rig.main, LW_NORMAL);
    }
    return unused;
}

static bool is_ready(int descriptor)
{
    return poll(&(struct pollfd){.fd = descriptor, .events = POLLIN}, 1, 0) == 1;
}

CHECK(the_main_descriptor_is_ready_while_work_is_queued)
{
    open_rig((struct shape){.threads = 1, .capacity = 4});
    pthread_t producers[] = {start(post_to_main, NULL), start(post_to_main, NULL)};
    int descriptor = lw_main_fd(rig.runtime);
    for (unsigned drains = model_choose(3); drains > 0; drains--)
        EXPECT(lw_main_drain(rig.runtime) == LW_OK);
    join(producers[0]);
    join(producers[1]);
    while (is_ready(descriptor))
        EXPECT(lw_main_drain(rig.runtime) == LW_OK);
    wait_for_probes();
    close_rig();
}
