/* What the lanes of one runtime share. lw_close ends a runtime's threads; the domain's memory,
 * lanes included, stays until the last task that could still reach it is freed. */
#ifndef LW_LANE_DOMAIN_H
#define LW_LANE_DOMAIN_H

#include "base/refs.h"
#include "base/report.h"
#include "base/worklist.h"
#include "config/config.h"
#include "lane/head.h"

enum lw_phase {
    LW_PHASE_RUNNING,
    LW_PHASE_DRAINING,
    LW_PHASE_DISCARDING,
    LW_PHASE_STOPPED /* from when the threads are told to end */
};

/* Something above the lanes that holds work or threads. Its struct starts with one of these. */
struct lw_service {
    const struct lw_service_kind *kind;
    struct lw_domain *domain;
    LW_ATOMIC(struct lw_service *) next;
};

/* Any function may be NULL. A service may be made in any phase, so it looks at the phase before it
 * takes work, under a lock that these take too. */
struct lw_service_kind {
    size_t size;
    void (*init)(struct lw_service *);    /* of zeroed memory */
    void (*destroy)(struct lw_service *); /* with the domain's memory, on any thread */

    /* A reload, or the opening. Only prepare may fail, and nothing shows until commit. */
    lw_status (*prepare)(struct lw_service *, const lw_config *, lw_error *);
    void (*commit)(struct lw_service *, const lw_config *);
    void (*tick)(struct lw_service *);

    /* Shutdown, in this order. All but close and stop may be called again and again. */
    void (*close)(struct lw_service *, struct lw_worklist *);
    bool (*has_first_work)(struct lw_service *); /* accepted before shutdown began */
    bool (*is_quiet)(struct lw_service *);
    void (*discard)(struct lw_service *, struct lw_worklist *);
    void (*release)(struct lw_service *); /* no work is left that may use what it owns */
    void (*stop)(struct lw_service *, struct lw_worklist *);
};

/* A thread's wait, on its stack. */
struct lw_wait {
    /* What for: a Later, or else room in a lane, until *over is no longer 0. */
    lw_later *later;
    lw_lane *room_in;
    bool passes_pressure;
    bool is_endless; /* an await with no time limit */
    LW_ATOMIC(uint32_t) *over;

    /* The guard's. */
    struct lw_node node;
    lw_lane *lane, *culprit;
    lw_worker *worker;
    uint64_t lanes_seen;
    bool counts, is_stuck, is_unjudged;
};

/* How the waits of workers reach the guard. Hold no lock. */
struct lw_guard {
    /* True if wait->later cannot settle without the caller's own lane. */
    bool (*needs_own_lane)(struct lw_wait *wait);
    /* LW_WOULD_DEADLOCK if this wait would leave every worker of some lanes waiting on those lanes.
     * After LW_OK, end the wait. */
    lw_status (*begin)(struct lw_wait *wait);
    void (*end)(struct lw_wait *wait);
    void (*reset_after_fork)(void);
};

struct lw_domain {
    /* Seldom written. */
    LW_ATOMIC(int) phase;
    bool forked;   /* this is the child's copy: it has no threads, and its locks may be held */
    unsigned cpus; /* usable, at the opening */
    LW_ATOMIC(bool) is_observed; /* by task hooks or a recorder; see observe.h */
    struct lw_lane_head no_lane; /* named by what belongs here, and runs wherever it is set off */
    lw_lane *main_lane;          /* the rest follow it */
    LW_ATOMIC(struct lw_service *) services;
    const struct lw_guard *guard;
    LW_ATOMIC(struct lw_recorder *) recorder;
    struct lw_worker_hooks hooks;
    double ns_per_tick; /* for the task hooks and traces */
    struct lw_opener opener;
    lw_topology *topology; /* loaded by the first configuration that pins */

    /* Under the process lock. */
    struct lw_node node;
    LW_ATOMIC(struct lw_thread *) main_thread;
    struct lw_thread *former_main_thread;

    /* While draining, a timer may fall due until the one, and within the other from now. */
    LW_ATOMIC(uint64_t) drain_ends, drain_grace_ns;
    LW_ATOMIC(uint64_t) discarded; /* by shutdown */
    struct lw_log_limit unobserved_failures;
    struct lw_refs refs;
};

/* A runtime starts with its domain. */
static inline struct lw_domain *lw_domain_of(lw_runtime *runtime)
{
    return (struct lw_domain *)(void *)runtime;
}

static inline lw_runtime *lw_runtime_of(struct lw_domain *domain)
{
    return (lw_runtime *)(void *)domain;
}

/* Fills in zeroed memory from lw_lines_alloc, which the last reference frees. False without memory,
 * and lw_domain_disown then frees it. */
bool lw_domain_init(struct lw_domain *domain, const struct lw_worker_hooks *hooks,
                    const struct lw_guard *guard);
/* Drops the owner's reference, once the domain's threads have been joined. */
void lw_domain_disown(struct lw_domain *domain);
void lw_domain_free(struct lw_domain *domain);

static inline struct lw_domain *lw_domain_ref(struct lw_domain *domain)
{
    lw_refs_add(&domain->refs);
    return domain;
}

static inline void lw_domain_unref(struct lw_domain *domain)
{
    if (lw_unlikely(lw_refs_drop(&domain->refs)))
        lw_domain_free(domain);
}

static inline void lw_domain_unref_at(struct lw_domain *const *domain)
{
    lw_domain_unref(*domain);
}

/* A task that has entered a lane may run, and its runtime be closed, at any moment. */
#define LW_KEEP_DOMAIN_IN_SCOPE(domain)                                                            \
    __attribute__((cleanup(lw_domain_unref_at), unused)) struct lw_domain *const lw_kept_domain =  \
        lw_domain_ref(domain)

static inline enum lw_phase lw_domain_phase(struct lw_domain *domain)
{
    return (enum lw_phase)lw_load(&domain->phase, LW_RELAXED);
}

/* For a reload that pins. */
const lw_topology *lw_domain_topology(struct lw_domain *domain, lw_error *error);

/* For shutdown. A service that is made after either of these sees the new phase. */
void lw_domain_begin_drain(struct lw_domain *domain, uint64_t ends, uint64_t grace_ns);
void lw_domain_enter_phase(struct lw_domain *domain, enum lw_phase phase);

/* The latest time at which a timer that is armed now may fall due. */
uint64_t lw_domain_horizon(struct lw_domain *domain);

static inline bool lw_domain_is_forked(const struct lw_domain *domain)
{
    return lw_unlikely(domain->forked);
}

static inline bool lw_domain_is_observed(struct lw_domain *domain)
{
    return lw_unlikely(lw_load(&domain->is_observed, LW_RELAXED));
}

static inline bool lw_domain_may_spin(const struct lw_domain *domain)
{
    return domain->cpus > 1;
}

static inline unsigned lw_domain_cpus(const struct lw_domain *domain)
{
    return domain->cpus;
}

static inline const struct lw_opener *lw_domain_opener(const struct lw_domain *domain)
{
    return &domain->opener;
}

/* From here on, threads are started on the opener's account, until they have all been joined. */
static inline lw_status lw_domain_keep_opener(struct lw_domain *domain, lw_error *error)
{
    return lw_opener_keep(&domain->opener, error);
}

static inline void lw_domain_settle_threads(struct lw_domain *domain)
{
    lw_opener_settle(&domain->opener);
}

static inline void lw_domain_release_opener(struct lw_domain *domain)
{
    lw_opener_release(&domain->opener);
}

static inline lw_lane *lw_domain_no_lane(struct lw_domain *domain)
{
    return (lw_lane *)(void *)&domain->no_lane;
}

/* Shutdown has cut off some accepted work. */
static inline void lw_domain_count_discard(struct lw_domain *domain)
{
    lw_fetch_add(&domain->discarded, 1, LW_RELAXED);
}

static inline uint64_t lw_domain_discards(struct lw_domain *domain)
{
    return lw_load(&domain->discarded, LW_RELAXED);
}

static inline struct lw_log_limit *lw_domain_failure_log(struct lw_domain *domain)
{
    return &domain->unobserved_failures;
}

static inline bool lw_thread_works_for(const struct lw_domain *domain)
{
    const struct lw_role *role = &lw_this_thread.role;
    return role->works_for == domain || (role->lane && lw_lane_domain(role->lane) == domain);
}

/* Does it act for a worker of that lane, or of the lane beneath that strand? */
static inline bool lw_thread_is_on_lane(const lw_lane *lane)
{
    const lw_lane *own = lw_this_thread.role.lane;
    return own && lw_lane_root(own) == lw_lane_root(lane);
}

/* May this thread bring new work? */
static inline bool lw_domain_welcomes_caller(struct lw_domain *domain)
{
    enum lw_phase phase = lw_domain_phase(domain);
    return !lw_domain_is_forked(domain) &&
           (phase == LW_PHASE_RUNNING ||
            (phase == LW_PHASE_DRAINING && lw_thread_works_for(domain)));
}

/* The guard for this thread's waits: NULL unless it acts for a worker. */
static inline const struct lw_guard *lw_thread_guard(void)
{
    lw_lane *lane = lw_this_thread.role.lane;
    return lane && !lw_domain_is_forked(lw_lane_domain(lane)) ? lw_lane_domain(lane)->guard : NULL;
}

/* Services */

static inline struct lw_service *lw_service_after(struct lw_domain *domain,
                                                  struct lw_service *previous)
{
    /* Acquire: pairs with the store in lw_service_make(). */
    return lw_load(previous ? &previous->next : &domain->services, LW_ACQUIRE);
}

#define LW_EACH_SERVICE(service, domain)                                                           \
    for (struct lw_service * (service) = lw_service_after(domain, NULL); (service);                \
         (service) = lw_service_after(domain, service))

/* NULL if the domain has none of that kind. */
static inline void *lw_service_find(struct lw_domain *domain, const struct lw_service_kind *kind)
{
    LW_EACH_SERVICE (service, domain)
        if (service->kind == kind)
            return service;
    return NULL;
}

void *lw_service_make(struct lw_domain *domain, const struct lw_service_kind *kind);

/* Finds or makes it. NULL without memory. */
static inline void *lw_service_get(struct lw_domain *domain, const struct lw_service_kind *kind)
{
    void *service = lw_service_find(domain, kind);
    return lw_likely(service) ? service : lw_service_make(domain, kind);
}

/* process.c */

lw_status lw_process_add(struct lw_domain *domain, lw_error *error);
/* Waits for listed threads to leave the posts that they were making. */
void lw_process_remove(struct lw_domain *domain);
/* A reference to some domain that is running, or NULL. */
struct lw_domain *lw_process_any_domain(void);
/* Lists the calling thread until it exits, if it can. */
void lw_process_list_thread(void);
void lw_process_lock(void);
void lw_process_unlock(void);

lw_status lw_domain_bind_main(struct lw_domain *domain);
/* Leaves another thread's binding alone. */
void lw_domain_unbind_main(struct lw_domain *domain);
/* Is the calling thread the main thread or, with none bound, the last that was? */
bool lw_domain_was_last_main(struct lw_domain *domain);

static inline bool lw_domain_has_main_thread(struct lw_domain *domain)
{
    return lw_load(&domain->main_thread, LW_RELAXED) != NULL;
}

static inline bool lw_domain_is_on_main_thread(struct lw_domain *domain)
{
    return lw_load(&domain->main_thread, LW_RELAXED) == &lw_this_thread;
}

#endif
