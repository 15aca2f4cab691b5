/* The two ends of a runtime's life, and finding its lanes in between. */
#include "config/spelling.h"
#include "guard/guard.h"
#include "runtime/state.h"

#include <laneway/runtime.h>

#include <stdlib.h>

static lw_runtime *new_runtime(const lw_config *config, const struct lw_service_kind *service)
{
    lw_runtime *runtime = lw_lines_alloc(sizeof *runtime);
    if (!runtime)
        return NULL;
    runtime->main.fd = -1;
    runtime->main.bell_lock = runtime->reload_lock = runtime->shutdown_lock =
        (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    if (lw_domain_init(&runtime->domain, &config->hooks, &lw_deadlock_guard) &&
        lw_service_get(&runtime->domain, service))
        return runtime;
    lw_domain_disown(&runtime->domain);
    return NULL;
}

static lw_runtime *open_with(const lw_config *config, const struct lw_service_kind *service,
                             lw_error *error)
{
    lw_runtime *runtime = config ? new_runtime(config, service) : NULL;
    if (!runtime) {
        lw_error_set(error, LW_NO_MEMORY, "out of memory for the runtime");
        return NULL;
    }
    (void)lw_ticks(); /* chooses the clock now, and not in the first post */
    /* Listed before its workers start, since a start hook may fork. */
    if (lw_domain_keep_opener(&runtime->domain, error) == LW_OK &&
        lw_process_add(&runtime->domain, error) == LW_OK &&
        lw_runtime_apply(runtime, config, error) == LW_OK)
        return runtime;
    lw_close(runtime);
    return NULL;
}

lw_runtime *lw_runtime_open(const lw_config *config, const struct lw_service_kind *service,
                            lw_error *error)
{
    LW_NO_CANCEL_IN_SCOPE;
    lw_config *defaults = config ? NULL : lw_config_new();
    lw_runtime *runtime = open_with(config ? config : defaults, service, error);
    lw_config_free(defaults);
    return runtime;
}

lw_status lw_close(lw_runtime *runtime)
{
    if (!runtime)
        return LW_OK;
    lw_status status = lw_shutdown(runtime);
    if (status != LW_OK && status != LW_CANCELLED)
        return status;
    lw_process_remove(&runtime->domain);
    lw_main_close_fd(runtime);
    free(runtime->path);
    lw_domain_disown(&runtime->domain);
    lw_blocks_trim();
    return status;
}

lw_lane *lw_lane_next_any(lw_runtime *runtime, lw_lane *previous)
{
    return lw_lane_after(&runtime->domain, previous);
}

lw_lane *lw_lane_next(lw_runtime *runtime, lw_lane *previous)
{
    if (!runtime)
        return NULL;
    lw_lane *lane = lw_lane_next_any(runtime, previous);
    while (lane && !lw_lane_is_configured(lane))
        lane = lw_lane_next_any(runtime, lane);
    return lane;
}

lw_lane *lw_lane_get(lw_runtime *runtime, const char *name)
{
    lw_lane *lane = name ? lw_lane_next(runtime, NULL) : NULL;
    while (lane && !lw_same_name(lw_lane_name(lane), name))
        lane = lw_lane_next(runtime, lane);
    return lane;
}

lw_runtime_metrics lw_runtime_totals(lw_runtime *runtime)
{
    struct lw_main *main = &runtime->main;
    return (lw_runtime_metrics){.ticks = lw_load(&main->ticks, LW_RELAXED),
                                .overruns = lw_load(&main->overruns, LW_RELAXED),
                                .budget_ns = lw_load(&main->budget_ns, LW_RELAXED),
                                .budget_spent_ns = lw_load(&main->spent_ns, LW_RELAXED),
                                .tickables_skipped = lw_load(&main->tickables_skipped, LW_RELAXED),
                                .alarms = lw_load(&runtime->alarms, LW_RELAXED),
                                .reloads = lw_load(&runtime->reloads, LW_RELAXED)};
}

void lw_runtime_count_alarm(lw_runtime *runtime)
{
    lw_fetch_add(&runtime->alarms, 1, LW_RELAXED);
}

void lw_runtime_count_skipped_tickable(lw_runtime *runtime)
{
    lw_fetch_add(&runtime->main.tickables_skipped, 1, LW_RELAXED);
}
