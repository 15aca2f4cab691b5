/* lw_open: a runtime with the one service that it has from the start, the watchdog. Every other is
 * made on first use, so a program links only those that it calls. */
#include "runtime/runtime.h"
#include "watchdog/watchdog.h"

#include <laneway/runtime.h>

struct watchdog_service {
    struct lw_service service;
    struct lw_watchdog *watchdog; /* NULL until a configuration enables it */
};

static struct lw_watchdog **watchdog_of(struct lw_service *service)
{
    return &LW_CONTAINER(service, struct watchdog_service, service)->watchdog;
}

static lw_status prepare_watchdog(struct lw_service *service, const lw_config *config,
                                  lw_error *error)
{
    if (!config->watchdog.enabled || *watchdog_of(service))
        return LW_OK;
    return lw_watchdog_start(lw_runtime_of(service->domain), &config->watchdog,
                             watchdog_of(service), error);
}

static void commit_watchdog(struct lw_service *service, const lw_config *config)
{
    if (*watchdog_of(service))
        lw_watchdog_configure(*watchdog_of(service), &config->watchdog);
}

static void stop_watchdog(struct lw_service *service, struct lw_worklist *list)
{
    (void)list;
    lw_watchdog_stop(*watchdog_of(service));
}

static const struct lw_service_kind watchdog_kind = {.size = sizeof(struct watchdog_service),
                                                     .prepare = prepare_watchdog,
                                                     .commit = commit_watchdog,
                                                     .stop = stop_watchdog};

lw_runtime *lw_open(const lw_config *config, lw_error *error)
{
    return lw_runtime_open(config, &watchdog_kind, error);
}
