/* A tickable is BUSY from the start of its on-tick to the end of its off-tick. The main thread sets
 * that by compare-and-set, and skips one that it cannot get, so it never waits. Whoever finds a
 * tickable REMOVED and no longer BUSY retires it; that is exactly one thread.
 *
 * The main thread walks the list without the lock. Others only append to it, and only the main
 * thread unlinks, when it can get the lock without waiting.
 *
 * Shutdown stops the ticks at once, but retires tickables only when all other work has ended, since
 * that work may use their data. */
#include "base/lock.h"
#include "runtime/runtime.h"
#include "scatter/pool.h"

#include <laneway/later.h>
#include <laneway/park.h>
#include <laneway/team.h>
#include <laneway/tickable.h>

#include <stdlib.h>

enum { BUSY = 1, REMOVED = 2 };

struct lw_tickable {
    struct lw_tickables *set;
    lw_on_tick_fn on_tick;
    lw_off_tick_fn off_tick;
    void *arg;
    lw_free_fn free_arg;

    LW_ATOMIC(lw_tickable *) next;
    lw_tickable *next_due;      /* belongs to whoever holds BUSY */
    LW_ATOMIC(unsigned) state;  /* each change is acq_rel, and passes arg to the next holder */
    LW_ATOMIC(unsigned) holds;  /* one until it is retired, and one for the user's handle */
    lw_promise *removal;        /* set before the handle's hold is dropped */
    LW_ATOMIC(bool) disposable; /* nobody will touch it again */
};

struct lw_tickables {
    struct lw_service service;

    /* Changed under the lock. */
    pthread_mutex_t lock;
    LW_ATOMIC(lw_tickable *) first;
    LW_ATOMIC(lw_tickable *) last;
    LW_ATOMIC(bool) stopping;
    lw_scatter *pool; /* NULL unless there is a simulation thread */
    pthread_t simulation;

    LW_ATOMIC(uint32_t) retiring; /* those that have been removed, and are not yet retired */

    /* For the simulation thread. */
    LW_ATOMIC(lw_tickable *) due; /* newest first */
    LW_ATOMIC(bool) finished;
    lw_team team;
};

static struct lw_tickables *tickables_of(struct lw_service *service)
{
    return LW_CONTAINER(service, struct lw_tickables, service);
}

static bool is_in_child(const struct lw_tickables *set)
{
    return lw_domain_is_forked(set->service.domain);
}

/* A tickable's life */

static void drop_hold(lw_tickable *tickable)
{
    /* Acq_rel: pairs with the other holder's, so the Later settles after free_arg. */
    if (lw_fetch_sub(&tickable->holds, 1, LW_ACQ_REL) > 1)
        return;
    lw_promise *removal = tickable->removal;
    /* Release: pairs with unlink_disposable(). */
    lw_store(&tickable->disposable, true, LW_RELEASE);
    if (removal)
        (void)lw_promise_settle(removal, lw_ok(NULL, NULL));
}

static void retire(lw_tickable *tickable)
{
    struct lw_tickables *set = tickable->set;
    LW_RESTORE_ROLE_AFTER_SCOPE;
    lw_work_for(lw_runtime_of(set->service.domain));
    if (tickable->free_arg)
        tickable->free_arg(tickable->arg);
    drop_hold(tickable);
    /* Release: pairs with tickables_are_quiet(), after which the set may be freed. */
    lw_fetch_sub(&set->retiring, 1, LW_RELEASE);
}

static void end_tick_of(lw_tickable *tickable)
{
    if (lw_fetch_and(&tickable->state, ~(unsigned)BUSY, LW_ACQ_REL) & REMOVED)
        retire(tickable);
}

static void mark_removed(lw_tickable *tickable)
{
    struct lw_tickables *set = tickable->set;
    lw_fetch_add(&set->retiring, 1, LW_RELAXED);
    unsigned state = lw_fetch_or(&tickable->state, REMOVED, LW_ACQ_REL);
    if (state & REMOVED)
        lw_fetch_sub(&set->retiring, 1, LW_RELAXED);
    else if (!(state & BUSY))
        retire(tickable);
}

/* The simulation thread */

static bool is_wanted(void *arg)
{
    struct lw_tickables *set = arg;
    return lw_load(&set->due, LW_SEQ_CST) || lw_load(&set->finished, LW_SEQ_CST);
}

static lw_tickable *take_due(struct lw_tickables *set)
{
    lw_tickable *oldest_first = NULL;
    /* Acquire: pairs with hand_over(). */
    for (lw_tickable *due = lw_exchange(&set->due, NULL, LW_ACQUIRE), *older; due; due = older) {
        older = due->next_due;
        due->next_due = oldest_first;
        oldest_first = due;
    }
    return oldest_first;
}

static void *simulate(void *arg)
{
    struct lw_tickables *set = arg;
    lw_work_for(lw_runtime_of(set->service.domain));
    while (!lw_load(&set->finished, LW_RELAXED)) {
        for (lw_tickable *due = take_due(set), *next; due; due = next) {
            next = due->next_due;
            due->off_tick(set->pool, due->arg);
            if (is_in_child(set))
                return NULL;
            end_tick_of(due);
        }
        lw_team_join(&set->team, 0, is_wanted, set);
    }
    return NULL;
}

static lw_status start_simulation(struct lw_tickables *set)
{
    lw_error error;
    struct lw_thread_plan plan = {.name = "lw-simulation",
                                  .opener = lw_domain_opener(set->service.domain),
                                  .runs_user_code = true};
    set->pool = lw_scatter_open_for(NULL, plan.opener, &error);
    if (set->pool && lw_thread_spawn(&set->simulation, &plan, simulate, set, &error) == LW_OK)
        return LW_OK;
    lw_scatter_close(set->pool);
    set->pool = NULL;
    return error.status;
}

/* The main thread */

/* One tick. What it has begun is seen through, even if an exception leaves an on-tick function. */
struct tick {
    struct lw_tickables *set;
    lw_tickable *busy;            /* inside its on-tick */
    lw_tickable *newest, *oldest; /* still BUSY, with their off-ticks to come */
};

static void tick_one(struct tick *tick, lw_tickable *tickable)
{
    unsigned state = 0;
    /* Seq_cst, both: pair with close_tickables(); shutdown sees it BUSY, or we see the stop. */
    if (!lw_cas(&tickable->state, &state, BUSY, LW_SEQ_CST, LW_RELAXED)) {
        if (state == BUSY)
            lw_runtime_count_skipped_tickable(lw_runtime_of(tick->set->service.domain));
        return;
    }
    bool takes_part = !lw_load(&tick->set->stopping, LW_SEQ_CST);
    tick->busy = tickable;
    if (takes_part && tickable->on_tick)
        tickable->on_tick(tickable->arg);
    tick->busy = NULL;
    if (takes_part && tickable->off_tick && !(lw_load(&tickable->state, LW_RELAXED) & REMOVED)) {
        tickable->next_due = tick->newest;
        tick->newest = tickable;
        tick->oldest = tick->oldest ? tick->oldest : tickable;
    } else {
        end_tick_of(tickable);
    }
}

static void hand_over(struct lw_tickables *set, lw_tickable *newest, lw_tickable *oldest)
{
    oldest->next_due = lw_load(&set->due, LW_RELAXED);
    /* Release: pairs with take_due(). Seq_cst: for lw_team_recruit. */
    for (lw_tickable *seen = oldest->next_due;
         !lw_cas(&set->due, &seen, newest, LW_SEQ_CST, LW_RELAXED);)
        oldest->next_due = seen;
    lw_team_recruit(&set->team);
}

static void unlink_disposable(struct lw_tickables *set)
{
    LW_ATOMIC(lw_tickable *) *link = &set->first;
    lw_tickable *last = NULL;
    for (lw_tickable *tickable; (tickable = lw_load(link, LW_RELAXED));) {
        if (lw_load(&tickable->disposable, LW_ACQUIRE)) {
            lw_store(link, lw_load(&tickable->next, LW_RELAXED), LW_RELAXED);
            free(tickable);
        } else {
            last = tickable;
            link = &tickable->next;
        }
    }
    lw_store(&set->last, last, LW_RELAXED);
}

static void end_tick(struct tick *tick)
{
    if (tick->busy)
        end_tick_of(tick->busy);
    if (tick->newest)
        hand_over(tick->set, tick->newest, tick->oldest);
}

/* True if it met one that can be freed. */
static bool tick_all(struct lw_tickables *set)
{
    /* Acquire: pairs with append(). Whatever is added from here on waits for the next tick. */
    lw_tickable *last = lw_load(&set->last, LW_ACQUIRE);
    __attribute__((cleanup(end_tick))) struct tick tick = {.set = set};
    bool untidy = false;
    for (lw_tickable *tickable = NULL; tickable != last && !is_in_child(set);) {
        tickable = lw_load(tickable ? &tickable->next : &set->first, LW_RELAXED);
        untidy |= lw_load(&tickable->disposable, LW_RELAXED);
        tick_one(&tick, tickable);
    }
    return untidy;
}

static void tick_tickables(struct lw_service *service)
{
    struct lw_tickables *set = tickables_of(service);
    if (tick_all(set) && pthread_mutex_trylock(&set->lock) == 0) {
        if (!lw_load(&set->stopping, LW_RELAXED))
            unlink_disposable(set);
        pthread_mutex_unlock(&set->lock);
    }
}

/* The service */

static void init_tickables(struct lw_service *service)
{
    tickables_of(service)->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
}

static void destroy_tickables(struct lw_service *service)
{
    for (lw_tickable *tickable = lw_load(&tickables_of(service)->first, LW_RELAXED), *next;
         tickable; tickable = next) {
        next = lw_load(&tickable->next, LW_RELAXED);
        free(tickable);
    }
}

/* From here on the list does not change. */
static void close_tickables(struct lw_service *service, struct lw_worklist *list)
{
    (void)list;
    struct lw_tickables *set = tickables_of(service);
    lw_lock(&set->lock, LW_RANK_SERVICE);
    /* Seq_cst: pairs with tick_one(). */
    lw_store(&set->stopping, true, LW_SEQ_CST);
    lw_unlock(&set->lock, LW_RANK_SERVICE);
}

static bool tickables_are_quiet(struct lw_service *service)
{
    struct lw_tickables *set = tickables_of(service);
    for (lw_tickable *tickable = lw_load(&set->first, LW_RELAXED); tickable;
         tickable = lw_load(&tickable->next, LW_RELAXED))
        /* Seq_cst: pairs with tick_one(). */
        if (lw_load(&tickable->state, LW_SEQ_CST) & BUSY)
            return false;
    /* Acquire: pairs with retire(). */
    return lw_load(&set->retiring, LW_ACQUIRE) == 0;
}

static void release_tickables(struct lw_service *service)
{
    for (lw_tickable *tickable = lw_load(&tickables_of(service)->first, LW_RELAXED); tickable;
         tickable = lw_load(&tickable->next, LW_RELAXED))
        mark_removed(tickable);
}

static void stop_tickables(struct lw_service *service, struct lw_worklist *list)
{
    (void)list;
    struct lw_tickables *set = tickables_of(service);
    if (!set->pool)
        return;
    /* Seq_cst: for lw_team_recruit. Unmodelled: no check holds the simulation thread back from its
     * sleep for a whole shutdown. */
    lw_store(&set->finished, true, LW_SEQ_CST);
    lw_team_recruit(&set->team);
    (void)pthread_join(set->simulation, NULL);
    lw_scatter_close(set->pool);
}

static const struct lw_service_kind tickables_kind = {.size = sizeof(struct lw_tickables),
                                                      .init = init_tickables,
                                                      .destroy = destroy_tickables,
                                                      .tick = tick_tickables,
                                                      .close = close_tickables,
                                                      .is_quiet = tickables_are_quiet,
                                                      .release = release_tickables,
                                                      .stop = stop_tickables};

/* Adding and removing */

static lw_status append(struct lw_tickables *set, lw_tickable *tickable, lw_tickable **handle)
{
    if (lw_domain_phase(set->service.domain) != LW_PHASE_RUNNING)
        return LW_CLOSED;
    lw_status status = tickable->off_tick && !set->pool ? start_simulation(set) : LW_OK;
    if (status != LW_OK)
        return status;
    /* Before any tick can reach it, since its own functions may want the handle. */
    if (handle)
        *handle = tickable;
    lw_tickable *last = lw_load(&set->last, LW_RELAXED);
    lw_store(last ? &last->next : &set->first, tickable, LW_RELAXED);
    lw_store(&set->last, tickable, LW_RELEASE);
    return LW_OK;
}

lw_status lw_tickable_add(lw_runtime *runtime, lw_on_tick_fn on_tick, lw_off_tick_fn off_tick,
                          void *arg, lw_free_fn free_arg, lw_tickable **handle)
{
    if (!runtime || (!on_tick && !off_tick))
        return LW_INVALID;
    if (lw_domain_is_forked(lw_domain_of(runtime)))
        return LW_CLOSED;
    LW_NO_CANCEL_IN_SCOPE;
    struct lw_tickables *set = lw_service_get(lw_domain_of(runtime), &tickables_kind);
    lw_tickable *tickable = set ? malloc(sizeof *tickable) : NULL;
    if (!tickable)
        return LW_NO_MEMORY;
    *tickable = (lw_tickable){.set = set,
                              .on_tick = on_tick,
                              .off_tick = off_tick,
                              .arg = arg,
                              .free_arg = free_arg,
                              .holds = 2};

    lw_lock(&set->lock, LW_RANK_SERVICE);
    lw_status status = append(set, tickable, handle);
    lw_unlock(&set->lock, LW_RANK_SERVICE);
    if (status != LW_OK)
        free(tickable);
    return status;
}

lw_later *lw_tickable_remove(lw_tickable *tickable)
{
    if (!tickable)
        return lw_settled(lw_fail(LW_INVALID, "lw_tickable_remove needs a tickable"));
    lw_runtime *runtime = lw_runtime_of(tickable->set->service.domain);
    if (is_in_child(tickable->set))
        return lw_settled(lw_fail(LW_CLOSED, NULL));

    mark_removed(tickable);
    /* Relaxed: drop_hold() below acquires before the caller has the Later. */
    bool retired = lw_load(&tickable->holds, LW_RELAXED) == 1;
    lw_later *quiet =
        retired ? lw_settled(lw_ok(NULL, NULL)) : lw_promise_new(runtime, &tickable->removal);
    drop_hold(tickable);
    return quiet;
}
