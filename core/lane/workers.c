/* A lane's threads: starting them, lending them to the pool, and letting them go. */
#include "lane/state.h"

#include <stdio.h>

struct assignment {
    struct lw_pool *pool;
    lw_pool_settings settings;
    int place;
};

static void announce_change(struct lw_staffing *staffing)
{
    if (!staffing->standing_by)
        return;
    lw_fetch_add(&staffing->changes, 1, LW_RELAXED);
    lw_unpark(&staffing->changes, LW_UNPARK_ALL);
}

static void await_change(lw_lane *lane)
{
    uint32_t changes = lw_load(&lane->staffing.changes, LW_RELAXED);
    lane->staffing.standing_by++;
    lw_lane_unlock(lane);
    lw_park(&lane->staffing.changes, changes, LW_FOREVER);
    lw_lane_lock(lane);
    lane->staffing.standing_by--;
}

/* Those standing by cannot start while retiring ones are inside. */
static void publish_width(lw_lane *lane)
{
    const struct lw_staffing *staffing = &lane->staffing;
    unsigned width = staffing->inside > staffing->threads ? staffing->inside : staffing->threads;
    lw_store(&lane->head.width, width ? width : 1, LW_RELAXED);
}

static bool is_surplus(const lw_worker *worker)
{
    const struct lw_staffing *staffing = &worker->lane->staffing;
    return worker->index >= staffing->threads && worker->index >= staffing->keep;
}

/* False if the thread is to end: no reload wants it, or the one that did has failed. */
static bool await_confirmation(lw_worker *worker)
{
    lw_lane *lane = worker->lane;
    lw_lane_lock(lane);
    while (!worker->confirmed && !is_surplus(worker))
        await_change(lane);
    bool confirmed = worker->confirmed;
    worker->occupied = confirmed;
    lw_lane_unlock(lane);
    return confirmed;
}

/* False if the thread is to leave. A worker that is still running a task under earlier settings is
 * still inside, so the lane never runs more tasks at once than it has threads. */
static bool await_assignment(lw_worker *worker, struct assignment *assignment)
{
    lw_lane *lane = worker->lane;
    struct lw_staffing *staffing = &lane->staffing;
    lw_lane_lock(lane);
    if (worker->is_inside && staffing->inside-- == staffing->threads)
        announce_change(staffing);
    worker->is_inside = false;
    publish_width(lane);
    while (!is_surplus(worker) &&
           (worker->index >= staffing->threads || staffing->inside >= staffing->threads))
        await_change(lane);

    bool stays = !is_surplus(worker);
    if (stays) {
        staffing->inside++;
        worker->is_inside = true;
        lw_worker_catch_up(worker);
        *assignment = (struct assignment){
            .pool = lw_load(&lane->pool, LW_RELAXED),
            .settings = {worker->index, staffing->threads, staffing->spin_ns},
            .place = staffing->first_place < 0 ? -1 : staffing->first_place + (int)worker->index};
    }
    worker->confirmed = stays;
    lw_lane_unlock(lane);
    return stays;
}

static void move_to(const lw_worker *worker, int place)
{
    const lw_topology *topology = worker->lane->head.domain->topology;
    if ((place < 0 ? lw_topology_unpin(topology) : lw_topology_pin(topology, (unsigned)place)))
        lw_log(LW_LOG_WARNING, "lane \"%s\": cannot set the CPU affinity of worker %u",
               worker->lane->name, worker->index);
}

/* *place is where the thread is pinned. */
static void serve_a_term(lw_worker *worker, int *place)
{
    lw_lane *lane = worker->lane;
    const struct lw_worker_hooks *hooks = &lane->head.domain->hooks;
    lw_this_thread.role =
        (struct lw_role){.worker = worker, .lane = lane, .works_for = lane->head.domain};
    lw_store(&worker->tid, lw_thread_id(), LW_RELAXED);
    if (hooks->on_start)
        hooks->on_start(lane->name, worker->index, hooks->arg);

    struct assignment assignment = {0};
    for (; await_assignment(worker, &assignment); *place = assignment.place) {
        if (assignment.place != *place)
            move_to(worker, assignment.place);
        assignment.pool->backend->work(assignment.pool->self, &lw_lane_host, worker,
                                       &assignment.settings);
        lw_worker_rest(worker);
    }

    lw_this_thread.own_function = 0;
    if (hooks->on_stop)
        hooks->on_stop(lane->name, worker->index, hooks->arg);
    lw_store(&worker->tid, 0, LW_RELAXED);
}

/* A thread keeps its place until its stop hook is over, so that a reload which wants the place
 * filled again need not wait for the hook. */
static void *serve_lane(void *arg)
{
    lw_worker *worker = arg;
    lw_refs_count_privately(&worker->lane->head.domain->refs);
    for (int place = -1; await_confirmation(worker);)
        serve_a_term(worker, &place);
    lw_refs_hand_in_count();
    return NULL;
}

static void join_worker(lw_worker *worker)
{
    if (worker->joinable)
        (void)pthread_join(worker->thread, NULL);
    worker->joinable = false;
}

static lw_status occupy(lw_worker *worker, const struct lw_thread_settings *settings,
                        lw_error *error)
{
    lw_lane *lane = worker->lane;
    lw_lane_lock(lane);
    bool vacant = !worker->occupied;
    if (vacant) {
        worker->occupied = true;
        worker->confirmed = false;
    }
    lw_lane_unlock(lane);
    if (!vacant)
        return LW_OK;
    join_worker(worker);

    /* The lane's name gives way, so that the number survives Linux's 15 characters. */
    char name[32];
    int digits = snprintf(NULL, 0, "%u", worker->index);
    (void)snprintf(name, sizeof name, "lw-%.*s-%u", 11 - digits, lane->name, worker->index);
    struct lw_thread_plan plan = {.name = name,
                                  .opener = lw_domain_opener(lane->head.domain),
                                  .settings = settings,
                                  .runs_user_code = true};
    lw_status status = lw_thread_spawn(&worker->thread, &plan, serve_lane, worker, error);
    worker->joinable = status == LW_OK;
    if (status != LW_OK) {
        lw_lane_lock(lane);
        worker->occupied = false;
        lw_lane_unlock(lane);
    }
    return status;
}

static lw_worker *add_worker(lw_lane *lane, lw_worker *last)
{
    lw_worker *worker = lw_pages_alloc(sizeof *worker);
    if (!worker)
        return NULL;
    worker->lane = lane;
    worker->index = last ? last->index + 1 : 0;
    /* Release: pairs with lw_worker_after(). */
    lw_store(last ? &last->next : &lane->workers, worker, LW_RELEASE);
    return worker;
}

static void keep_threads(lw_lane *lane, unsigned threads)
{
    lw_lane_lock(lane);
    lane->staffing.keep = threads;
    if (!threads)
        announce_change(&lane->staffing);
    lw_lane_unlock(lane);
}

lw_status lw_lane_recruit(lw_lane *lane, const struct lw_lane_settings *settings, lw_error *error)
{
    unsigned threads = settings->threads;
    if (!lane->is_main)
        keep_threads(lane, threads);
    lw_status status = LW_OK;
    lw_worker *last = NULL;
    for (unsigned index = 0; status == LW_OK && index < (lane->is_main ? 1 : threads); index++) {
        lw_worker *worker = lw_worker_after(lane, last);
        last = worker ? worker : add_worker(lane, last);
        if (!last)
            return lw_error_set(error, LW_NO_MEMORY, "out of memory for the workers of lane \"%s\"",
                                lane->name);
        if (!lane->is_main)
            status = occupy(last, &settings->thread, error);
    }
    return status;
}

void lw_lane_dismiss_recruits(lw_lane *lane)
{
    keep_threads(lane, 0);
}

void lw_lane_resize(lw_lane *lane, unsigned threads)
{
    lane->staffing.threads = threads;
    publish_width(lane);
    LW_EACH_WORKER (worker, lane)
        worker->confirmed |= worker->index < threads;
    /* Seq_cst: pairs with should_stop(). */
    lw_fetch_add(&lane->signs, LW_SIGN_EPOCH_ONE, LW_SEQ_CST);
    /* Workers may be in any pool that the lane has had. */
    for (struct lw_pool *pool = lane->pools; pool; pool = pool->next)
        if (pool->backend)
            pool->backend->interrupt(pool->self);
    announce_change(&lane->staffing);
}

void lw_lane_join_workers(lw_lane *lane)
{
    LW_EACH_WORKER (worker, lane)
        join_worker(worker);
}

void lw_lane_stop_workers(lw_lane *lane)
{
    lw_lane_lock(lane);
    lw_lane_resize(lane, 0);
    lw_lane_unlock(lane);
}

bool lw_worker_serves_lane(lw_worker *worker)
{
    lw_lane *lane = worker->lane;
    lw_lane_lock(lane);
    bool serves = worker->is_inside || (worker->index < lane->staffing.threads &&
                                        lane->staffing.inside < lane->staffing.threads);
    lw_lane_unlock(lane);
    return serves;
}

unsigned lw_worker_count_waits(lw_worker *worker, int change)
{
    unsigned before = lw_load(&worker->waits, LW_RELAXED);
    lw_store(&worker->waits, before + (unsigned)change, LW_RELAXED);
    return before;
}
