/* Timers, against the thread that keeps time. The model's clock jumps when all threads sleep, so a
 * wake-up that is lost shows as a deadlock, or as a clock that has reached FAR. */
#include "rig.h"

#define FAR LW_SECONDS(1000)

static lw_later *after(uint64_t ns)
{
    return lw_after(rig.lane, LW_NORMAL, ns, probe_task, new_probe(), probe_free);
}

static uint64_t soon(void)
{
    return LW_US(1) << model_choose(7);
}

CHECK(a_timer_armed_as_the_keeper_falls_asleep_still_fires)
{
    open_rig((struct shape){.threads = 1, .capacity = 2});
    for (unsigned timers = 2 + model_choose(2); timers > 0; timers--) {
        lw_later *timer = after(maybe() ? 0 : soon());
        dawdle();
        if (timers == 1 || maybe())
            (void)result_of(timer);
        lw_unref(timer);
    }
    close_rig();
}

/* The canceller may find the shard taken by the keeper, and leave the timer for it to drop. */
CHECK(a_timer_cancelled_while_its_shard_is_busy_is_freed_at_once)
{
    open_rig((struct shape){.threads = 1, .capacity = 4});
    lw_later *timers[3];
    uint64_t ns = soon();
    for (int i = 0; i < 3; i++)
        timers[i] = after(i && maybe() ? FAR : ns);
    lw_spin(ns);
    for (int i = 0; i < 3; i++) {
        dawdle();
        if (i || maybe())
            (void)lw_cancel(timers[i]);
        lw_unref(timers[i]);
    }
    wait_for_probes();
    EXPECT(lw_now() < FAR);
    close_rig();
}

CHECK(a_rescheduled_timer_runs_once_and_in_time)
{
    open_rig((struct shape){.threads = 1, .capacity = 2});
    bool was_far = maybe();
    lw_later *timer = after(was_far ? FAR : soon());
    dawdle();
    EXPECT(lw_reschedule(timer, lw_now() + soon()) || !was_far);
    (void)finish(timer);
    EXPECT(lw_now() < FAR);
    close_rig();
}

CHECK(a_shutdown_runs_a_timer_that_is_on_its_way_to_the_lane)
{
    open_rig((struct shape){.threads = 1, .capacity = 2});
    uint64_t ns = soon();
    lw_unref(after(ns));
    if (maybe())
        lw_spin(ns);
    dawdle();
    close_rig();
    EXPECT(probes_run() == 1);
}
