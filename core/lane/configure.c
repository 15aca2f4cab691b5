#include "lane/configure.h"
#include "lane/internal.h"

#include <stdio.h>
#include <stdlib.h>

lw_lane *lw_lane_new(struct lw_domain *domain, const char *name, bool is_main)
{
    lw_lane *lane = lw_lines_alloc(sizeof *lane);
    if (!lane)
        return NULL;
    lane->head.domain = domain;
    lane->head.root = lane->origin.lane = lane;
    lw_store(&lane->head.width, 1, LW_RELAXED);
    lane->is_main = is_main;
    lane->lock = (pthread_mutex_t)LW_MUTEX_INITIALIZER;
    lane->phase = LW_LANE_SEALED;
    lw_admission_init(&lane->admission);
    (void)snprintf(lane->name, sizeof lane->name, "%s", name);
    return lane;
}

static void free_fifo_set(struct lw_fifo_set *set)
{
    for (int level = 0; level < LW_PRIORITY_COUNT; level++)
        if (set->fifos[level].destroy)
            set->fifos[level].destroy(set->fifos[level].self);
    free(set);
}

static struct lw_fifo_set *new_fifo_set(const lw_queue_backend *backend, size_t capacity)
{
    struct lw_fifo_set *set = calloc(1, sizeof *set);
    if (!set)
        return NULL;
    set->backend = backend;
    /* A power of two, so that all the sets that a growing lane leaves behind add up to one more. */
    for (set->capacity = 1; set->capacity < capacity;)
        set->capacity *= 2;
    for (int level = 0; level < LW_PRIORITY_COUNT; level++) {
        lw_fifo fifo;
        /* As many dead entries as live ones. */
        if (lw_fifo_open(backend, 2 * set->capacity, &fifo) != LW_OK) {
            free_fifo_set(set);
            return NULL;
        }
        set->fifos[level] = fifo;
    }
    return set;
}

static struct lw_fifo_set *fifo_set_for(lw_lane *lane, const struct lw_lane_settings *settings)
{
    /* Never smaller than the current one, whose entries it must take. */
    size_t capacity = settings->capacity;
    if (lane->fifo_set && lane->fifo_set->capacity > capacity)
        capacity = lane->fifo_set->capacity;
    if (lane->fifo_set && lane->fifo_set->backend == settings->queue &&
        lane->fifo_set->capacity == capacity)
        return lane->fifo_set;
    for (struct lw_fifo_set *set = lane->fifo_sets; set; set = set->next)
        if (set->backend == settings->queue && set->capacity >= capacity)
            return set;

    struct lw_fifo_set *set = new_fifo_set(settings->queue, capacity);
    if (set) {
        set->next = lane->fifo_sets;
        lane->fifo_sets = set;
    }
    return set;
}

static struct lw_pool *pool_for(const struct lw_lane_plan *plan)
{
    lw_lane *lane = plan->lane;
    const lw_pool_backend *backend = plan->settings.pool;
    for (struct lw_pool *pool = lane->pools; pool; pool = pool->next)
        if (pool->backend == backend)
            return pool;

    struct lw_pool *pool = lw_lines_alloc(sizeof *pool);
    if (!pool)
        return NULL;
    if (backend)
        *pool = (struct lw_pool){lane->pools, backend, backend->notify, backend->create()};
    else
        *pool = (struct lw_pool){lane->pools, NULL, plan->notify_main, lane->head.domain};
    if (!pool->self) {
        free(pool);
        return NULL;
    }
    lw_lane_lock(lane);
    lane->pools = pool;
    lw_lane_unlock(lane);
    return pool;
}

lw_status lw_lane_prepare(struct lw_lane_plan *plan, lw_error *error)
{
    lw_lane *lane = plan->lane;
    const struct lw_lane_settings *settings = &plan->settings;
    plan->fifo_set = fifo_set_for(lane, settings);
    if (!plan->fifo_set)
        return lw_error_set(error, LW_NO_MEMORY,
                            "lane \"%s\": cannot create a \"%s\" queue of capacity %zu", lane->name,
                            settings->queue->name, settings->capacity);
    plan->pool = pool_for(plan);
    if (!plan->pool)
        return lw_error_set(error, LW_NO_MEMORY, "lane \"%s\": cannot create its pool", lane->name);
    return lw_lane_recruit(plan, error);
}

/* Moves every entry across in order. With admission frozen and the takers locked out, the counters
 * say how many there are, those still on their way in included. */
static void move_entries(lw_lane *lane, const struct lw_fifo_set *to)
{
    int64_t moved = 0;
    for (unsigned attempts = 0; moved < lw_admission_entries(&lane->admission);) {
        int64_t before = moved;
        uint32_t flags = lw_load(&lane->take_flags, LW_RELAXED);
        for (int level = 0; level < LW_PRIORITY_COUNT; level++) {
            const lw_fifo *from = &lane->fifos[level];
            lw_entry entry;
            for (; flags >> level & 1 && from->pop(from->self, &entry) == LW_POP_ENTRY; moved++)
                lw_fifo_push_patiently(&to->fifos[level], &entry);
        }
        if (moved == before)
            lw_back_off(&attempts);
    }
}

static void replace_fifos(lw_lane *lane, struct lw_fifo_set *set)
{
    (void)lw_admission_freeze(&lane->admission);
    lw_lane_lock_out_takers(lane);
    move_entries(lane, set);
    lane->fifo_set = set;
    memcpy(lane->fifos, set->fifos, sizeof lane->fifos);
}

/* True if any worker is to move. */
static bool assign_cpus(const struct lw_lane_plan *plan)
{
    bool moves = false;
    LW_EACH_WORKER (worker, plan->lane) {
        unsigned place = plan->first_place + worker->index;
        int cpu = plan->topology ? (int)lw_topology_cpu(plan->topology, place) : -1;
        moves |= worker->cpu != cpu;
        worker->cpu = cpu;
    }
    return moves;
}

static bool staffing_differs(lw_lane *lane, const struct lw_lane_plan *plan, uint64_t spin_ns)
{
    return lane->staffing.threads != plan->settings.threads || lane->staffing.spin_ns != spin_ns ||
           lane->staffing.spin_is_auto != plan->settings.spin_is_auto ||
           lane->staffing.edition != plan->edition ||
           lw_load(&lane->pool, LW_RELAXED) != plan->pool;
}

static void link_last(lw_lane *lane)
{
    lw_lane *last = NULL;
    LW_EACH_LANE (other, lane->head.domain)
        last = other;
    /* Release: pairs with lw_lane_after(). */
    lw_store(&last->next, lane, LW_RELEASE);
}

void lw_lane_commit(const struct lw_lane_plan *plan)
{
    lw_lane *lane = plan->lane;
    const struct lw_lane_settings *settings = &plan->settings;
    uint64_t spin_ns = lw_domain_may_spin(lane->head.domain) ? settings->spin_ns : 0;

    lw_lane_lock(lane);
    if (lane->fifo_set != plan->fifo_set)
        replace_fifos(lane, plan->fifo_set);
    lw_store(&lane->admission.capacity, (int64_t)settings->capacity, LW_RELAXED);
    lw_store(&lane->policy, (int)settings->policy, LW_RELAXED);
    lw_store(&lane->block_ns, settings->block_ns, LW_RELAXED);
    lane->staffing.keep = 0;
    if (assign_cpus(plan) || staffing_differs(lane, plan, spin_ns)) {
        /* No worker may start a task under the old settings once the reload has returned. */
        lw_lane_lock_out_takers(lane);
        lane->staffing.spin_ns = spin_ns;
        lane->staffing.spin_is_auto = settings->spin_is_auto;
        lane->staffing.edition = plan->edition;
        lane->thread_settings = settings->thread;
        /* Release: pairs with lw_lane_notify(). */
        lw_store(&lane->pool, plan->pool, LW_RELEASE);
        lw_lane_resize(lane, settings->threads);
    }
    lane->phase = LW_LANE_OPEN;
    if (lane->age.limit_ns != settings->max_wait_ns)
        lane->age = (struct lw_age){.limit_ns = settings->max_wait_ns};
    if (lane->age.limit_ns)
        (void)lw_admission_freeze(&lane->admission);
    else
        lw_admission_thaw(&lane->admission);
    lw_lane_unlock(lane);
    lw_store(&lane->configured, true, LW_RELAXED);
    if (plan->is_new)
        link_last(lane);
}

void lw_lane_abandon(const struct lw_lane_plan *plan)
{
    lw_lane_dismiss_recruits(plan->lane);
    if (plan->is_new) {
        lw_lane_join_workers(plan->lane);
        lw_lane_free(plan->lane);
    }
}

void lw_lane_free(lw_lane *lane)
{
    for (lw_worker *worker = lw_worker_after(lane, NULL), *next; worker; worker = next) {
        next = lw_worker_after(lane, worker);
        lw_pages_free(worker, sizeof *worker);
    }
    for (struct lw_fifo_set *set = lane->fifo_sets, *next; set; set = next) {
        next = set->next;
        free_fifo_set(set);
    }
    for (struct lw_pool *pool = lane->pools, *next; pool; pool = next) {
        next = pool->next;
        if (pool->backend)
            pool->backend->destroy(pool->self);
        free(pool);
    }
    pthread_mutex_destroy(&lane->lock);
    free(lane);
}
