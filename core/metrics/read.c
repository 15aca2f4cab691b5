/* The metrics since the last reset. A reset stores a baseline to subtract, so no writer ever has to
 * notice one. */
#include "metrics/read.h"
#include "base/lock.h"
#include "lane/inspect.h"
#include "lane/lane.h"
#include "lane/profile.h"
#include "runtime/runtime.h"

#include <stdlib.h>

struct baseline {
    struct baseline *next;
    lw_lane *lane;
    lw_lane_metrics totals;
    lw_histogram waits, runs;
};

/* Made by the first reset. */
struct baselines {
    struct lw_service service;
    pthread_mutex_t lock;
    struct baseline *of_lanes;
    lw_runtime_metrics of_runtime;
};

static struct baselines *baselines_of(struct lw_service *service)
{
    return LW_CONTAINER(service, struct baselines, service);
}

static void init_baselines(struct lw_service *service)
{
    baselines_of(service)->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
}

static void destroy_baselines(struct lw_service *service)
{
    for (struct baseline *baseline = baselines_of(service)->of_lanes, *next; baseline;
         baseline = next) {
        next = baseline->next;
        free(baseline);
    }
}

static const struct lw_service_kind baselines_kind = {
    .size = sizeof(struct baselines), .init = init_baselines, .destroy = destroy_baselines};

static struct baseline *baseline_for(struct baselines *baselines, const lw_lane *lane)
{
    struct baseline *baseline = baselines->of_lanes;
    while (baseline && baseline->lane != lane)
        baseline = baseline->next;
    return baseline;
}

/* Holds off a reset until leave_baseline. NULL if there has been none. */
static const struct baseline *enter_baseline(struct baselines *baselines, const lw_lane *lane)
{
    if (!baselines)
        return NULL;
    lw_lock(&baselines->lock, LW_RANK_SERVICE);
    return baseline_for(baselines, lane);
}

static void leave_baseline(struct baselines *baselines)
{
    if (baselines)
        lw_unlock(&baselines->lock, LW_RANK_SERVICE);
}

static void read_times(lw_lane *lane, bool of_waits, const struct baseline *baseline,
                       lw_histogram *out)
{
    lw_lane_read_times(lane, of_waits, out);
    for (size_t bucket = 0; baseline && bucket < LW_HISTOGRAM_BUCKETS; bucket++)
        out->counts[bucket] -= (of_waits ? &baseline->waits : &baseline->runs)->counts[bucket];
}

void lw_lane_read_histogram(lw_lane *lane, bool of_waits, lw_histogram *out)
{
    struct baselines *baselines = lw_service_find(lw_lane_domain(lane), &baselines_kind);
    read_times(lane, of_waits, enter_baseline(baselines, lane), out);
    leave_baseline(baselines);
}

static lw_percentiles read_percentiles(lw_lane *lane, bool of_waits,
                                       const struct baseline *baseline)
{
    lw_histogram histogram;
    read_times(lane, of_waits, baseline, &histogram);
    return lw_histogram_percentiles(&histogram, lw_ns_per_tick());
}

static void read_lane(lw_lane *lane, const struct baseline *baseline, lw_lane_metrics *out)
{
    lw_lane_read_totals(lane, out);
    out->wait = read_percentiles(lane, true, baseline);
    out->run = read_percentiles(lane, false, baseline);
    if (!baseline)
        return;
    const lw_lane_metrics *before = &baseline->totals;
    out->offered -= before->offered - before->pending;
    out->completed -= before->completed;
    out->failed -= before->failed;
    out->cancelled -= before->cancelled;
    out->rejected -= before->rejected;
    out->dropped -= before->dropped;
    out->caller_ran -= before->caller_ran;
    out->shed -= before->shed;
}

lw_status lw_lane_read_metrics(lw_lane *lane, lw_lane_metrics *out)
{
    if (!lane || !out)
        return LW_INVALID;
    if (lw_domain_is_forked(lw_lane_domain(lane)))
        return LW_CLOSED;
    lane = lw_lane_root(lane);
    struct baselines *baselines = lw_service_find(lw_lane_domain(lane), &baselines_kind);
    read_lane(lane, enter_baseline(baselines, lane), out);
    leave_baseline(baselines);
    return LW_OK;
}

lw_status lw_runtime_read_metrics(lw_runtime *runtime, lw_runtime_metrics *out)
{
    if (!runtime || !out)
        return LW_INVALID;
    if (lw_domain_is_forked(lw_domain_of(runtime)))
        return LW_CLOSED;
    struct baselines *baselines = lw_service_find(lw_domain_of(runtime), &baselines_kind);
    lw_runtime_metrics before = {0};
    if (baselines) {
        lw_lock(&baselines->lock, LW_RANK_SERVICE);
        before = baselines->of_runtime;
        lw_unlock(&baselines->lock, LW_RANK_SERVICE);
    }
    *out = lw_runtime_totals(runtime);
    out->ticks -= before.ticks;
    out->overruns -= before.overruns;
    out->tickables_skipped -= before.tickables_skipped;
    out->alarms -= before.alarms;
    out->reloads -= before.reloads;
    return LW_OK;
}

static lw_status reset_baselines(struct baselines *baselines, lw_runtime *runtime)
{
    LW_EACH_LANE (lane, lw_domain_of(runtime)) {
        if (baseline_for(baselines, lane))
            continue;
        struct baseline *baseline = calloc(1, sizeof *baseline);
        if (!baseline)
            return LW_NO_MEMORY;
        baseline->lane = lane;
        baseline->next = baselines->of_lanes;
        baselines->of_lanes = baseline;
    }
    for (struct baseline *baseline = baselines->of_lanes; baseline; baseline = baseline->next) {
        lw_lane_read_totals(baseline->lane, &baseline->totals);
        lw_lane_read_times(baseline->lane, true, &baseline->waits);
        lw_lane_read_times(baseline->lane, false, &baseline->runs);
        lw_lane_time_every_task_again(baseline->lane);
        lw_lane_forget_time_spent(baseline->lane);
    }
    baselines->of_runtime = lw_runtime_totals(runtime);
    return LW_OK;
}

lw_status lw_reset_metrics(lw_runtime *runtime)
{
    if (!runtime)
        return LW_INVALID;
    if (lw_domain_is_forked(lw_domain_of(runtime)))
        return LW_CLOSED;
    struct baselines *baselines = lw_service_get(lw_domain_of(runtime), &baselines_kind);
    if (!baselines)
        return LW_NO_MEMORY;
    lw_lock(&baselines->lock, LW_RANK_SERVICE);
    lw_status status = reset_baselines(baselines, runtime);
    lw_unlock(&baselines->lock, LW_RANK_SERVICE);
    return status;
}
