#include "lane/domain.h"
#include "lane/configure.h"
#include "lane/internal.h"

#include <stdlib.h>

bool lw_domain_init(struct lw_domain *domain, const struct lw_worker_hooks *hooks,
                    const struct lw_guard *guard)
{
    domain->cpus = lw_usable_cpus();
    domain->no_lane.domain = domain;
    domain->guard = guard;
    domain->hooks = *hooks;
    if (lw_has_task_hooks(hooks)) {
        domain->ns_per_tick = lw_ns_per_tick();
        lw_store(&domain->is_observed, true, LW_RELAXED);
    }
    lw_opener_read(&domain->opener);
    lw_refs_init(&domain->refs);
    domain->main_lane = lw_lane_new(domain, "main", true);
    return domain->main_lane != NULL;
}

void lw_domain_free(struct lw_domain *domain)
{
    for (lw_lane *lane = domain->main_lane, *next; lane; lane = next) {
        next = lw_lane_after(domain, lane);
        lw_lane_free(lane);
    }
    for (struct lw_service *service = lw_service_after(domain, NULL), *next; service;
         service = next) {
        next = lw_service_after(domain, service);
        if (service->kind->destroy)
            service->kind->destroy(service);
        free(service);
    }
    if (domain->topology)
        lw_topology_free(domain->topology);
    free(domain);
}

void lw_domain_disown(struct lw_domain *domain)
{
    if (lw_refs_disown(&domain->refs))
        lw_domain_free(domain);
}

const lw_topology *lw_domain_topology(struct lw_domain *domain, lw_error *error)
{
    if (!domain->topology)
        domain->topology = lw_topology_load(error);
    return domain->topology;
}

void lw_domain_enter_phase(struct lw_domain *domain, enum lw_phase phase)
{
    lw_process_lock();
    LW_CHECK(phase >= lw_domain_phase(domain));
    /* Release: pairs with lw_domain_horizon(), which then sees when the drain ends. Unmodelled: no
     * check arms a timer just as a drain with a limit begins. */
    lw_store(&domain->phase, (int)phase, LW_RELEASE);
    lw_process_unlock();
}

void lw_domain_begin_drain(struct lw_domain *domain, uint64_t ends, uint64_t grace_ns)
{
    lw_store(&domain->drain_ends, ends, LW_RELAXED);
    lw_store(&domain->drain_grace_ns, grace_ns, LW_RELAXED);
    lw_domain_enter_phase(domain, LW_PHASE_DRAINING);
}

uint64_t lw_domain_horizon(struct lw_domain *domain)
{
    /* Acquire: pairs with lw_domain_enter_phase(). Unmodelled: as there. */
    int phase = lw_load(&domain->phase, LW_ACQUIRE);
    if (phase != LW_PHASE_DRAINING)
        return phase == LW_PHASE_RUNNING ? LW_FOREVER : 0;
    uint64_t ends = lw_load(&domain->drain_ends, LW_RELAXED);
    uint64_t soon = lw_deadline(lw_load(&domain->drain_grace_ns, LW_RELAXED));
    uint64_t horizon = ends < soon ? ends : soon;
    return horizon < LW_FOREVER ? horizon : LW_FOREVER - 1; /* that is never */
}

void *lw_service_make(struct lw_domain *domain, const struct lw_service_kind *kind)
{
    struct lw_service *made = lw_lines_alloc(kind->size);
    if (!made)
        return NULL;
    made->kind = kind;
    made->domain = domain;
    if (kind->init)
        kind->init(made);

    lw_process_lock();
    struct lw_service *found = lw_service_find(domain, kind);
    if (!found) {
        lw_store(&made->next, lw_service_after(domain, NULL), LW_RELAXED);
        /* Release: pairs with lw_service_after(). */
        lw_store(&domain->services, made, LW_RELEASE);
    }
    lw_process_unlock();
    if (found)
        free(made);
    return found ? found : made;
}

lw_lane *lw_lane_after(struct lw_domain *domain, lw_lane *previous)
{
    /* Acquire: pairs with the store in lw_lane_commit() that links a finished lane. */
    return previous ? lw_load(&lw_lane_root(previous)->next, LW_ACQUIRE) : domain->main_lane;
}
