/* What a runtime offers the parts built on top of it. Those that hold work or threads register as
 * services of its domain: see lane/domain.h. */
#ifndef LW_RUNTIME_RUNTIME_H
#define LW_RUNTIME_RUNTIME_H

#include "lane/domain.h"

#include <laneway/metrics.h>

/* As lw_open, with one service made before the configuration is applied. */
lw_runtime *lw_runtime_open(const lw_config *config, const struct lw_service_kind *service,
                            lw_error *error);

/* As lw_lane_next, but with the lanes that a reload removed. */
lw_lane *lw_lane_next_any(lw_runtime *runtime, lw_lane *previous);

/* Counted since lw_open; a reset of the metrics does not touch them. */
lw_runtime_metrics lw_runtime_totals(lw_runtime *runtime);
void lw_runtime_count_alarm(lw_runtime *runtime);
void lw_runtime_count_skipped_tickable(lw_runtime *runtime);

/* From here on this thread is doing the runtime's accepted work: it may post during the drain, and
 * may not shut the runtime down. */
static inline void lw_work_for(lw_runtime *runtime)
{
    lw_this_thread.role.works_for = lw_domain_of(runtime);
}

#endif
