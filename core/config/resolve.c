/* The part of a configuration that depends on the machine, or on several keys at once. */
#include "base/report.h"
#include "config/config.h"
#include "topology/cpu_list.h"
#include "topology/cpus.h"

#include <laneway/registry.h>

static unsigned auto_threads(const struct lw_lane_settings *lane, const struct lw_opener *opener)
{
    struct lw_cpus cpus = {.allowed = lane->thread.cpus, .quota = lw_cgroup_quota("")};
    if (lw_cpu_mask_count(&cpus.allowed) == 0)
        lw_opener_cpus(opener, &cpus.allowed);
    cpus.allowed_count = lw_cpu_mask_count(&cpus.allowed);
    unsigned usable = lw_cpus_usable(&cpus);
    return usable < LW_MOST_THREADS ? usable : LW_MOST_THREADS;
}

lw_status lw_lane_settings_resolve(struct lw_lane_settings *lane, const struct lw_opener *opener,
                                   lw_error *error)
{
    lw_error why;
    lw_status status = lw_queue_suits_lane(lane->queue, lane->capacity, lane->relaxed_order, &why);
    if (status == LW_OK && lane->pool)
        status = lw_cpu_list_parse(lane->cpu_list, &lane->thread.cpus, &why);
    if (status != LW_OK)
        return lw_error_set(error, status, "lane \"%s\": %s", lane->name, why.message);
    if (lane->threads_are_auto)
        lane->threads = auto_threads(lane, opener);
    return LW_OK;
}
