/* A lane's threads: starting them, lending them to the pool, and letting them go. */
#include "base/text.h"
#include "lane/configure.h"
#include "lane/internal.h"

#include <stdio.h>
#include <string.h>

struct assignment {
    struct lw_pool *pool;
    lw_pool_settings settings;
    int cpu;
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
    lw_store(&lane->head.width, (uint16_t)(width ? width : 1), LW_RELAXED);
}

static bool is_surplus(const lw_worker *worker)
{
    const struct lw_staffing *staffing = &worker->lane->staffing;
    return worker->index >= staffing->threads && worker->index >= staffing->keep;
}

/* A thread cannot change its stack, nor without privileges regain a priority, so a new one takes
 * its place. */
static bool is_outdated(const lw_worker *worker)
{
    return worker->edition != worker->lane->staffing.edition;
}

static void vacate(lw_worker *worker)
{
    worker->occupied = false;
    announce_change(&worker->lane->staffing);
}

static void leave_pool(lw_worker *worker)
{
    struct lw_staffing *staffing = &worker->lane->staffing;
    if (worker->is_inside && staffing->inside-- == staffing->threads)
        announce_change(staffing);
    worker->is_inside = false;
    publish_width(worker->lane);
}

/* False if the thread is to end: no reload wants it, or the one that did has failed. */
static bool await_confirmation(lw_worker *worker, bool *outdated)
{
    lw_lane *lane = worker->lane;
    lw_lane_lock(lane);
    while (!worker->confirmed && !is_surplus(worker))
        await_change(lane);
    bool confirmed = worker->confirmed;
    *outdated = is_outdated(worker);
    if (!confirmed)
        vacate(worker);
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
    leave_pool(worker);
    while (!is_surplus(worker) &&
           (worker->index >= staffing->threads || staffing->inside >= staffing->threads))
        await_change(lane);

    worker->confirmed = !is_surplus(worker);
    bool stays = worker->confirmed && !is_outdated(worker);
    if (stays) {
        staffing->inside++;
        worker->is_inside = true;
        lw_worker_catch_up(worker);
        *assignment = (struct assignment){.pool = lw_load(&lane->pool, LW_RELAXED),
                                          .settings = {worker->index, staffing->threads,
                                                       staffing->spin_ns, staffing->spin_is_auto,
                                                       lw_domain_cpus(lane->head.domain)},
                                          .cpu = worker->cpu};
    }
    lw_lane_unlock(lane);
    return stays;
}

/* One thread's time in a worker's place. */
struct tenure {
    lw_worker *worker;
    bool is_serving; /* between the hooks */
    int cpu;         /* where it is pinned */
    struct lw_cpu_mask unpinned;
};

static void move_to(struct tenure *tenure, int cpu)
{
    if (tenure->cpu < 0)
        (void)sched_getaffinity(0, sizeof tenure->unpinned, tenure->unpinned.sets);
    struct lw_cpu_mask cpus = cpu < 0 ? tenure->unpinned : (struct lw_cpu_mask){0};
    if (cpu >= 0)
        CPU_SET_S((size_t)cpu, sizeof cpus, cpus.sets);
    tenure->cpu = cpu;
    if (sched_setaffinity(0, sizeof cpus, cpus.sets) != 0)
        lw_log(LW_LOG_WARNING, "lane \"%s\": cannot set the CPU affinity of worker %u",
               tenure->worker->lane->name, tenure->worker->index);
}

static void call_hook(lw_worker *worker, lw_worker_hook hook)
{
    struct lw_domain *domain = worker->lane->head.domain;
    if (hook)
        hook(worker->lane->name, worker->index, domain->hooks.arg);
    if (lw_domain_is_forked(domain))
        pthread_exit(NULL);
}

static void end_term(struct tenure *tenure)
{
    lw_worker *worker = tenure->worker;
    tenure->is_serving = false;
    lw_this_thread.own_function = 0;
    call_hook(worker, worker->lane->head.domain->hooks.on_stop);
    lw_store(&worker->tid, 0, LW_RELAXED);
}

static void serve_a_term(struct tenure *tenure)
{
    lw_worker *worker = tenure->worker;
    lw_lane *lane = worker->lane;
    lw_this_thread.role =
        (struct lw_role){.worker = worker, .lane = lane, .works_for = lane->head.domain};
    lw_store(&worker->tid, lw_thread_id(), LW_RELAXED);
    call_hook(worker, lane->head.domain->hooks.on_start);
    lw_this_thread.role.context = NULL;
    tenure->is_serving = true;

    for (struct assignment assignment = {0}; await_assignment(worker, &assignment);) {
        if (assignment.cpu != tenure->cpu)
            move_to(tenure, assignment.cpu);
        assignment.pool->backend->work(assignment.pool->self, &lw_lane_host, worker,
                                       &assignment.settings);
        lw_worker_rest(worker);
    }
    end_term(tenure);
}

static void *serve_lane(void *arg);

/* Only a reload starts a thread that is not another's successor. */
static lw_status start_thread_for(lw_worker *worker, const struct lw_thread_settings *settings,
                                  void *(*body)(void *), pthread_t *thread, lw_error *error)
{
    /* The lane's name gives way, between characters, so that the number survives Linux's limit. */
    const char *lane = worker->lane->name;
    size_t room = 11 - (size_t)snprintf(NULL, 0, "%u", worker->index);
    int length = (int)lw_utf8_cut(lane, strnlen(lane, room));
    char name[32];
    (void)snprintf(name, sizeof name, "lw-%.*s-%u", length, lane, worker->index);
    struct lw_thread_plan plan = {.name = name,
                                  .opener = lw_domain_opener(worker->lane->head.domain),
                                  .settings = settings,
                                  .runs_user_code = true,
                                  .settles_later = body == serve_lane};
    return lw_thread_spawn(thread, &plan, body, worker, error);
}

static void *take_over(void *arg);

/* True if a new thread has the place, and will start once the caller has ended. */
static bool hand_over(lw_worker *worker)
{
    lw_lane *lane = worker->lane;
    lw_lane_lock(lane);
    struct lw_thread_settings settings = lane->thread_settings;
    worker->edition = lane->staffing.edition;
    lw_lane_unlock(lane);
    worker->predecessor = pthread_self();
    pthread_t successor;
    lw_error error;
    if (start_thread_for(worker, &settings, take_over, &successor, &error) == LW_OK)
        return true;
    lw_log(LW_LOG_ERROR, "lane \"%s\": worker %u was not replaced: %s", lane->name, worker->index,
           error.message);
    return false;
}

/* It is still serving only if pthread_exit has left a task. */
static void end_tenure(struct tenure *tenure)
{
    lw_worker *worker = tenure->worker;
    if (lw_domain_is_forked(worker->lane->head.domain))
        return;
    if (tenure->is_serving) {
        lw_worker_rest(worker);
        end_term(tenure);
        if (!hand_over(worker)) {
            lw_lane_lock(worker->lane);
            leave_pool(worker);
            vacate(worker);
            lw_lane_unlock(worker->lane);
        }
    }
    lw_refs_hand_in_count();
}

/* A thread keeps its place until its stop hook is over, so that a reload which wants the place
 * filled again need not wait for the hook. */
static void *serve_lane(void *arg)
{
    __attribute__((cleanup(end_tenure))) struct tenure tenure = {.worker = arg, .cpu = -1};
    lw_worker *worker = arg;
    lw_refs_count_privately(&worker->lane->head.domain->refs);
    for (bool outdated; await_confirmation(worker, &outdated) && !(outdated && hand_over(worker));)
        serve_a_term(&tenure);
    return NULL;
}

static void *take_over(void *arg)
{
    lw_worker *worker = arg;
    (void)pthread_join(worker->predecessor, NULL);
    worker->thread = pthread_self();
    return serve_lane(worker);
}

static void join_worker(lw_worker *worker)
{
    if (!worker->joinable)
        return;
    lw_lane_lock(worker->lane);
    while (worker->occupied)
        await_change(worker->lane);
    lw_lane_unlock(worker->lane);
    (void)pthread_join(worker->thread, NULL);
    worker->joinable = false;
}

static void *end_at_once(void *unused)
{
    return unused;
}

/* A reload cannot wait for the old threads to hand over, so it tries the new settings beforehand.
 */
static lw_status try_settings(lw_worker *worker, const struct lw_thread_settings *settings,
                              lw_error *error)
{
    pthread_t thread;
    lw_status status = start_thread_for(worker, settings, end_at_once, &thread, error);
    if (status == LW_OK)
        (void)pthread_join(thread, NULL);
    return status;
}

static lw_status occupy(lw_worker *worker, const struct lw_lane_plan *plan, lw_error *error)
{
    lw_lane *lane = worker->lane;
    lw_lane_lock(lane);
    bool vacant = !worker->occupied;
    lw_lane_unlock(lane);
    if (!vacant)
        return worker->index == 0 && plan->edition != lane->staffing.edition
                   ? try_settings(worker, &plan->settings.thread, error)
                   : LW_OK;
    join_worker(worker);

    lw_lane_lock(lane);
    worker->occupied = true;
    worker->confirmed = false;
    worker->edition = plan->edition;
    lw_lane_unlock(lane);
    lw_status status =
        start_thread_for(worker, &plan->settings.thread, serve_lane, &worker->thread, error);
    worker->joinable = status == LW_OK;
    if (status != LW_OK) {
        lw_lane_lock(lane);
        vacate(worker);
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
    worker->cpu = -1;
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

static bool are_alike(const struct lw_thread_settings *left, const struct lw_thread_settings *right)
{
    return left->stack_size == right->stack_size && lw_cpu_mask_equal(&left->cpus, &right->cpus) &&
           left->has_nice == right->has_nice && (!left->has_nice || left->nice == right->nice);
}

lw_status lw_lane_recruit(struct lw_lane_plan *plan, lw_error *error)
{
    lw_lane *lane = plan->lane;
    unsigned threads = plan->settings.threads;
    plan->edition = are_alike(&plan->settings.thread, &lane->thread_settings)
                        ? lane->staffing.edition
                        : ++lane->staffing.last_edition;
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
            status = occupy(last, plan, error);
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
    lw_fetch_add(&lane->take_flags, LW_TAKE_EPOCH_ONE, LW_SEQ_CST);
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
    if (lane->staffing.threads)
        lane->staffing.stopped = lane->staffing.threads;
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
