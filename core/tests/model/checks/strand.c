/* A strand's tasks share plain variables, so any overlap or missing order is a data race. */
#include "rig.h"

static lw_lane *strands[2];
static unsigned tasks_run;

static void run_alone(void *probe)
{
    probe_run(probe);
    tasks_run++;
}

static lw_result task_alone(void *probe)
{
    run_alone(probe);
    return lw_ok(NULL, NULL);
}

static lw_result pass_on(void *value, void *unused)
{
    (void)unused;
    return lw_ok(value, NULL);
}

static void open_strands(lw_policy policy)
{
    open_rig((struct shape){.threads = 2, .capacity = 2 + 2 * model_choose(2), .policy = policy});
    strands[0] = lw_strand_new(rig.lane, 1);
    strands[1] = lw_strand_new(strands[0], 1 + model_choose(2));
}

static void *use_strands(void *unused)
{
    for (unsigned steps = 1 + model_choose(3); steps > 0; steps--) {
        lw_lane *strand = strands[model_choose(2)];
        unsigned step = model_choose(6);
        struct probe *probe = step < 5 ? new_probe() : NULL;
        if (step < 2) {
            if (lw_post(strand, any_priority(), run_alone, probe, probe_free) != LW_OK)
                probe_free(probe);
            continue;
        }
        lw_later *later = probe ? lw_submit(strand, any_priority(), task_alone, probe, probe_free)
                          : maybe() ? lw_lane_has_room(strand)
                                    : lw_lane_idle(strand);
        /* A stage off the strand presses on it, if it has to wait. */
        if (probe && maybe())
            later = lw_map(later, rig.lane, pass_on, NULL, NULL);
        if (maybe())
            (void)lw_cancel(later);
        lw_unref(later);
    }
    return unused;
}

CHECK(a_strand_runs_one_task_at_a_time_and_is_freed_after_the_last)
{
    open_strands(any_policy());
    race(2, use_strands);
    lw_strand_close(strands[0]);
    lw_strand_close(strands[1]);
    if (maybe())
        (void)post_submit_and_cancel(NULL);
    close_rig();
}

static const struct probe *latest_probe;

/* One thread's probes rise in address. */
static void run_in_order(void *probe)
{
    run_alone(probe);
    EXPECT(!latest_probe || latest_probe < (const struct probe *)probe);
    latest_probe = probe;
}

CHECK(a_strand_keeps_order_and_is_idle_only_after_its_tasks)
{
    open_strands(LW_BLOCK);
    lw_lane *strand = strands[model_choose(2)];
    unsigned posts = 2 + model_choose(4);
    for (unsigned i = 0; i < posts; i++)
        EXPECT(lw_post(strand, any_priority(), run_in_order, new_probe(), probe_free) == LW_OK);
    EXPECT(finish(lw_lane_idle(maybe() ? strand : rig.lane)) == LW_OK);
    EXPECT(tasks_run == posts);
    lw_strand_close(strands[0]);
    lw_strand_close(strands[1]);
    close_rig();
}
