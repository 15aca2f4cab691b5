#include "world.h"

static bool differ(bool report, const char *what, size_t index, uint64_t real, uint64_t modelled)
{
    if (real != modelled && report)
        print_error("%s %zu: %lld, but the model has %lld\n", what, index, (long long)real,
                    (long long)modelled);
    return real != modelled;
}

static bool lane_differs(int index, bool report)
{
    const struct model *model = &world.model;
    const struct model_lane *lane = &model->lanes[index];
    lw_lane_metrics real = metrics_of(world.lanes[index]);
    size_t at = (size_t)index;
#define COUNTER_DIFFERS(name) differ(report, #name " on lane", at, real.name, lane->counts.name)
    return COUNTER_DIFFERS(completed) || COUNTER_DIFFERS(failed) || COUNTER_DIFFERS(cancelled) ||
           COUNTER_DIFFERS(rejected) || COUNTER_DIFFERS(dropped) || COUNTER_DIFFERS(caller_ran) ||
           differ(report, "depth of lane", at, real.depth, model_depth(model, index)) ||
           differ(report, "waiting on lane", at, real.waiting, model_waiting(model, index)) ||
           differ(report, "blocked on lane", at, real.blocked,
                  model_count(model, index, BLOCKED)) ||
           differ(report, "busy on lane", at, real.busy, lane->running != NULL);
}

/* Its argument is kept until everything upstream has stopped. */
/* NOLINTNEXTLINE(misc-no-recursion): no deeper than a sequence is long */
static bool follows_running_work(const struct job *job)
{
    return job && (job->place == RUNNING || follows_running_work(job->sources[0]) ||
                   follows_running_work(job->sources[1]));
}

static bool job_differs(size_t index, bool report)
{
    const struct job *job = &world.model.jobs[index];
    struct twin *twin = &world.twins[index];
    lw_result result = {0};
    uint32_t frees = count_of(&twin->probe.frees);
    lw_later *later = twin->later;
    bool may_be_freed = job->settled && job->place != RUNNING;
    bool must_be_freed = may_be_freed && job->place == GONE && !follows_running_work(job);
    bool has_arg = job->kind < ALL;
    return differ(report, "runs of job", index, count_of(&twin->probe.runs), job->ran) ||
           (job->place == RUNNING &&
            differ(report, "starts of job", index, count_of(&twin->gate.arrived), 1)) ||
           (has_arg && may_be_freed == must_be_freed &&
            differ(report, "frees of job", index, frees, must_be_freed)) ||
           (later &&
            (differ(report, "settling of job", index, lw_poll(later, &result), job->settled) ||
             differ(report, "error of job", index, (uint64_t)result.error,
                    (uint64_t)job->error))) ||
           (job->kind == CALLBACK && job->ran &&
            differ(report, "error given to job", index, (uint64_t)twin->probe.error,
                   (uint64_t)job->sources[0]->error));
}

bool anything_differs(bool report)
{
    for (size_t i = 0; i < world.model.job_count; i++)
        if (job_differs(i, report))
            return true;
    for (int lane = 0; lane < LANES; lane++)
        if (lane_differs(lane, report))
            return true;
    return differ(report, "runs of tickable", 0, count_of(&world.tickable.runs), world.ticks);
}

/* The workers need a moment to come to rest. */
void compare(void)
{
    model_come_to_rest(&world.model);
    for (unsigned naps = 0; anything_differs(naps == 10000);) {
        assert_true(naps < 10000);
        nap_or_fail(&naps, "agreement", __FILE__, __LINE__);
    }
}
