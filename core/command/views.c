#include "command/views.h"

#include <laneway/lane.h>
#include <laneway/metrics.h>
#include <laneway/runtime.h>

#include <inttypes.h>

/* The main lane has no threads of its own, but one thread runs its tasks. */
static unsigned workers_of(const lw_lane_metrics *metrics)
{
    return metrics->threads ? metrics->threads : 1;
}

lw_status lw_view_status(lw_runtime *runtime, const struct lw_reply *reply)
{
    lw_lane *main_lane = lw_lane_next(runtime, NULL);
    lw_lane_metrics main_metrics;
    lw_runtime_metrics metrics;
    lw_status status = lw_lane_read_metrics(main_lane, &main_metrics);
    if (status == LW_OK)
        status = lw_runtime_read_metrics(runtime, &metrics);
    if (status != LW_OK)
        return lw_reply_failure(reply, "status", status);

    unsigned lanes = 0;
    for (lw_lane *lane = main_lane; (lane = lw_lane_next(runtime, lane));)
        lanes++;
    lw_reply_line(reply, "lanes: %u, and main", lanes);
    lw_reply_line(reply, "main: depth %" PRIu64 "/%zu, waiting %" PRIu64, main_metrics.depth,
                  main_metrics.capacity, main_metrics.waiting);
    lw_reply_line(reply, "budget: %s of %s spent in the last tick",
                  lw_duration_text(metrics.budget_spent_ns).text,
                  lw_duration_text(metrics.budget_ns).text);
    lw_reply_line(reply, "ticks %" PRIu64 ", overruns %" PRIu64 ", tickables skipped %" PRIu64,
                  metrics.ticks, metrics.overruns, metrics.tickables_skipped);
    lw_reply_line(reply, "alarms %" PRIu64 ", reloads %" PRIu64, metrics.alarms, metrics.reloads);
    return LW_OK;
}

lw_status lw_view_lanes(lw_runtime *runtime, const struct lw_reply *reply)
{
    for (lw_lane *lane = NULL; (lane = lw_lane_next(runtime, lane));) {
        lw_lane_metrics metrics;
        lw_status status = lw_lane_read_metrics(lane, &metrics);
        if (status != LW_OK)
            return lw_reply_failure(reply, "lanes", status);
        lw_reply_line(reply,
                      "%s: busy %u/%u, depth %" PRIu64 "/%zu, completed %" PRIu64
                      ", failed %" PRIu64 ", cancelled %" PRIu64 ", rejected %" PRIu64
                      ", dropped %" PRIu64,
                      lw_lane_name(lane), metrics.busy, workers_of(&metrics), metrics.depth,
                      metrics.capacity, metrics.completed, metrics.failed, metrics.cancelled,
                      metrics.rejected, metrics.dropped);
    }
    return LW_OK;
}

lw_status lw_view_lane(lw_lane *lane, const struct lw_reply *reply)
{
    lw_lane_metrics metrics;
    lw_status status = lw_lane_read_metrics(lane, &metrics);
    if (status != LW_OK)
        return lw_reply_failure(reply, "lane", status);
    lw_reply_line(reply, "%s: threads %u, capacity %zu, backpressure %s, queue %s%s%s",
                  lw_lane_name(lane), metrics.threads, metrics.capacity,
                  lw_policy_name(metrics.policy), metrics.queue, *metrics.pool ? ", pool " : "",
                  metrics.pool);
    lw_reply_line(reply, "busy %u, depth %" PRIu64 ", waiting %" PRIu64 ", blocked %" PRIu64,
                  metrics.busy, metrics.depth, metrics.waiting, metrics.blocked);
    lw_reply_line(reply,
                  "offered %" PRIu64 ": completed %" PRIu64 ", failed %" PRIu64
                  ", cancelled %" PRIu64 ", rejected %" PRIu64 ", dropped %" PRIu64
                  ", pending %" PRIu64 "; caller ran %" PRIu64 ", shed %" PRIu64,
                  metrics.offered, metrics.completed, metrics.failed, metrics.cancelled,
                  metrics.rejected, metrics.dropped, metrics.pending, metrics.caller_ran,
                  metrics.shed);
    lw_reply_percentiles(reply, "wait", &metrics.wait);
    if (metrics.longest_running_ns > metrics.run.max_ns)
        metrics.run.max_ns = metrics.longest_running_ns;
    lw_reply_percentiles(reply, "run", &metrics.run);
    if (metrics.busy)
        lw_reply_line(reply, "the oldest task still running began %s ago; \"tasks\" names it",
                      lw_duration_text(metrics.longest_running_ns).text);
    return LW_OK;
}
