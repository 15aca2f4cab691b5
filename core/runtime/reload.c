/* Applying a configuration: everything that can fail comes first, and only then does anything
 * change. Lanes are never unlinked, so readers of the list need no protection. */
#include "config/spelling.h"
#include "lane/configure.h"
#include "runtime/state.h"
#include "topology/places.h"

#include <laneway/runtime.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct change {
    lw_runtime *runtime;
    const lw_config *config;
    struct lw_lane_plan *plans; /* the main lane's first */
    size_t begun;
    lw_topology **topologies; /* by plan, for a lane that is pinned within CPUs of its own */
    char *path;
    char removed[512]; /* the names of the lanes that it closes, as far as they fit */
};

static lw_status no_memory_for_config(lw_error *error)
{
    return lw_error_set(error, LW_NO_MEMORY, "out of memory for the configuration");
}

static lw_lane *existing_lane(lw_runtime *runtime, const char *name)
{
    LW_EACH_LANE (lane, &runtime->domain)
        if (!lw_lane_is_main(lane) && lw_same_name(lw_lane_name(lane), name))
            return lane;
    return NULL;
}

static bool pins_workers(const struct lw_lane_settings *settings)
{
    return settings->pool && (settings->pin == LW_PIN_YES ||
                              (settings->pin == LW_PIN_AUTO && settings->pool->wants_pinning));
}

/* Pinned lanes that have the same CPUs take their places in turn. */
static bool find_places(struct change *change, struct lw_lane_plan *plan, lw_error *error)
{
    const struct lw_cpu_mask *cpus = &plan->settings.thread.cpus;
    for (size_t i = change->begun; i-- > 0;) {
        const struct lw_lane_plan *earlier = &change->plans[i];
        if (earlier->topology && lw_cpu_mask_equal(&earlier->settings.thread.cpus, cpus)) {
            plan->topology = earlier->topology;
            plan->first_place = earlier->first_place + earlier->settings.threads;
            return true;
        }
    }
    if (lw_cpu_mask_count(cpus) > 0)
        plan->topology = change->topologies[change->begun] = lw_topology_build(cpus, NULL, error);
    else
        plan->topology = lw_domain_topology(&change->runtime->domain, error);
    return plan->topology != NULL;
}

static lw_status prepare_lane(struct change *change, const struct lw_lane_settings *settings,
                              lw_error *error)
{
    lw_runtime *runtime = change->runtime;
    struct lw_lane_plan plan = {.settings = *settings, .notify_main = lw_main_notify};
    lw_status status =
        lw_lane_settings_resolve(&plan.settings, lw_domain_opener(&runtime->domain), error);
    if (status != LW_OK)
        return status;
    lw_error why = {0};
    if (pins_workers(&plan.settings) && !find_places(change, &plan, &why))
        return lw_error_set(error, why.status, "lane \"%s\": %s", settings->name, why.message);
    plan.lane = settings->pool ? existing_lane(runtime, settings->name) : lw_main_lane_of(runtime);
    plan.is_new = !plan.lane;
    if (plan.is_new)
        plan.lane = lw_lane_new(&runtime->domain, settings->name, false);
    if (!plan.lane)
        return no_memory_for_config(error);
    change->plans[change->begun] = plan;
    return lw_lane_prepare(&change->plans[change->begun++], error);
}

static lw_status prepare(struct change *change, lw_error *error)
{
    const lw_config *config = change->config;
    change->plans = calloc(config->lane_count + 1, sizeof *change->plans);
    change->topologies = calloc(config->lane_count + 1, sizeof(lw_topology *));
    change->path = config->path ? strdup(config->path) : NULL;
    if (!change->plans || !change->topologies || (config->path && !change->path))
        return no_memory_for_config(error);
    lw_status status = prepare_lane(change, &config->main, error);
    for (size_t i = 0; status == LW_OK && i < config->lane_count; i++)
        status = prepare_lane(change, &config->lanes[i], error);
    LW_EACH_SERVICE (service, &change->runtime->domain)
        if (status == LW_OK && service->kind->prepare)
            status = service->kind->prepare(service, config, error);
    return status;
}

static void abandon(struct change *change)
{
    for (size_t i = 0; i < change->begun; i++)
        lw_lane_abandon(&change->plans[i]);
    free(change->path);
}

static bool is_planned(const struct change *change, const lw_lane *lane)
{
    for (size_t i = 0; i < change->begun; i++)
        if (change->plans[i].lane == lane)
            return true;
    return false;
}

static void commit(struct change *change, struct lw_worklist *list)
{
    lw_runtime *runtime = change->runtime;
    const lw_config *config = change->config;
    LW_EACH_LANE (lane, &runtime->domain) {
        if (is_planned(change, lane))
            continue;
        size_t used = strlen(change->removed);
        if (lw_lane_is_configured(lane))
            (void)snprintf(change->removed + used, sizeof change->removed - used, "%s\"%s\"",
                           used ? ", " : "", lw_lane_name(lane));
        lw_lane_close(lane, LW_LANE_REMOVED, list);
    }
    for (size_t i = 0; i < change->begun; i++)
        lw_lane_commit(&change->plans[i]);
    lw_store(&runtime->main.budget_ns, config->budget_ns, LW_RELAXED);
    runtime->drain_is_auto = config->drain_is_auto;
    runtime->drain_ns = config->drain_ns;
    runtime->stall_ns = config->watchdog.stall_ns;
    LW_EACH_SERVICE (service, &runtime->domain)
        if (service->kind->commit)
            service->kind->commit(service, config);
    if (change->path) {
        free(runtime->path);
        runtime->path = change->path;
    }
}

lw_status lw_runtime_apply(lw_runtime *runtime, const lw_config *config, lw_error *error)
{
    struct change change = {.runtime = runtime, .config = config};
    struct lw_worklist list = {0};
    lw_lock(&runtime->reload_lock, LW_RANK_RELOAD);
    bool is_running = lw_domain_phase(&runtime->domain) == LW_PHASE_RUNNING;
    lw_status status = is_running
                           ? prepare(&change, error)
                           : lw_error_set(error, LW_CLOSED, "the runtime has been shut down");
    if (status == LW_OK)
        commit(&change, &list);
    else
        abandon(&change);
    if (is_running)
        lw_domain_settle_threads(&runtime->domain);
    lw_unlock(&runtime->reload_lock, LW_RANK_RELOAD);
    for (size_t i = 0; change.topologies && i <= config->lane_count; i++)
        lw_topology_free(change.topologies[i]);
    free(change.topologies);
    free(change.plans);
    if (status != LW_OK)
        return status;

    LW_EACH_LANE (lane, &runtime->domain)
        lw_lane_review(lane, &list);
    lw_worklist_run(&list);
    if (change.removed[0])
        lw_log(LW_LOG_WARNING, "the reload closed the lanes that its configuration leaves out: %s",
               change.removed);
    return LW_OK;
}

static lw_config *read_file_again(lw_runtime *runtime, lw_error *error)
{
    lw_lock(&runtime->reload_lock, LW_RANK_RELOAD);
    bool has_file = runtime->path != NULL;
    char *path = has_file ? strdup(runtime->path) : NULL;
    lw_unlock(&runtime->reload_lock, LW_RANK_RELOAD);

    lw_config *config = NULL;
    if (!has_file)
        lw_error_set(error, LW_INVALID, "this runtime was not configured from a file");
    else if (!path)
        no_memory_for_config(error);
    else
        config = lw_config_load(path, error);
    free(path);
    return config;
}

static void free_reread(lw_config **config)
{
    lw_config_free(*config);
}

lw_status lw_reload(lw_runtime *runtime, const lw_config *config, lw_error *error)
{
    lw_error unread;
    if (!error)
        error = &unread;
    if (!runtime)
        return lw_error_set(error, LW_INVALID, "the runtime is NULL");
    LW_NO_CANCEL_IN_SCOPE;
    if (lw_domain_is_forked(&runtime->domain))
        return lw_error_set(error, LW_CLOSED, "the runtime belongs to the parent process");
    __attribute__((cleanup(free_reread))) lw_config *reread =
        config ? NULL : read_file_again(runtime, error);
    if (!config && !reread)
        return error->status;
    lw_status status = lw_runtime_apply(runtime, config ? config : reread, error);
    if (status == LW_OK)
        lw_fetch_add(&runtime->reloads, 1, LW_RELAXED);
    return status;
}
