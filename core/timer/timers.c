/* Tasks are spread over shards, each a wheel under a latch, and a thread keeps to one shard. Nobody
 * waits long for a latch, whose holder may have lost its CPU: to arm, a thread moves to another
 * shard; to cancel, it marks the task and leaves it for the keeper; and the keeper serves the other
 * shards meanwhile. */
#include "timer/timers.h"
#include "base/lock.h"
#include "timer/punctual.h"
#include "timer/wheel.h"

#include <stdlib.h>
#include <sys/prctl.h>

/* How long a latch may stay taken before its holder is thought to have lost its CPU, and how soon
 * the keeper then tries it again. */
#define LATCH_PATIENCE_NS LW_US(20)
#define RETRY_NS LW_US(500)

enum { SHARDS = 16 };

/* In task->mark: OUT, or its shard and one of the others. It changes under that shard's latch, but
 * for IN becoming LEFT. */
enum { OUT = 0, IN = SHARDS, LEFT = 2 * SHARDS };

struct shard {
    alignas(LW_CACHE_LINE) struct lw_latch latch;
    LW_ATOMIC(bool) is_stalled; /* its holder has outlasted somebody's patience */
    LW_ATOMIC(bool) has_left_tasks;
    LW_ATOMIC(uint64_t) next; /* no later than lw_wheel_next */
    /* Under the latch. */
    struct lw_wheel *wheel;
    size_t work[2];    /* tasks that shutdown waits for: first work, then late */
    uint64_t retry_at; /* the keeper's own */
};

struct timer_thread {
    pthread_t thread;
    bool has_started;
    LW_ATOMIC(bool) is_busy; /* has taken something that it has not finished with */
    LW_ATOMIC(uint32_t) rings;
};

struct timers {
    struct lw_service service;
    LW_ATOMIC(bool) has_threads, is_stopping;
    LW_ATOMIC(uint64_t) keeper_wakes; /* by itself; 0 while it is awake */

    alignas(LW_CACHE_LINE) pthread_mutex_t lock; /* covers starting the threads, and calls */
    struct lw_steps calls;
    bool has_cut_off;
    struct timer_thread keeper, runner;
    uint64_t head_start; /* the keeper's own */
    struct shard shards[SHARDS];
};

static const struct lw_service_kind timers_kind;

static struct timers *timers_of(struct lw_service *service)
{
    return LW_CONTAINER(service, struct timers, service);
}

static void ring(struct timer_thread *thread)
{
    /* Release: pairs with the loads of rings, after which the thread sees why it was rung. */
    lw_fetch_add(&thread->rings, 1, LW_RELEASE);
    lw_unpark(&thread->rings, 1);
}

/* Shards */

__attribute__((cold)) static bool wait_for_shard(struct shard *shard)
{
    if (lw_load(&shard->is_stalled, LW_RELAXED))
        return false;
    for (uint64_t gives_up = lw_deadline(LATCH_PATIENCE_NS); lw_now() < gives_up; lw_pause())
        if (!lw_load(&shard->latch.taken, LW_RELAXED) && lw_try_latch(&shard->latch, LW_RANK_LEAF))
            return true;
    lw_store(&shard->is_stalled, true, LW_RELAXED);
    return false;
}

static inline bool enter_shard(struct shard *shard)
{
    return lw_likely(lw_try_latch(&shard->latch, LW_RANK_LEAF)) || wait_for_shard(shard);
}

static inline void leave_shard(struct shard *shard)
{
    if (lw_unlikely(lw_load(&shard->is_stalled, LW_RELAXED)))
        lw_store(&shard->is_stalled, false, LW_RELAXED);
    lw_unlock_latch(&shard->latch, LW_RANK_LEAF);
}

static struct shard *enter_own_shard(struct timers *timers)
{
    for (unsigned tries = 1, attempts = 0;; tries++, lw_this_thread.timer_shard++) {
        struct shard *shard =
            &timers->shards[(lw_thread_stripe() + lw_this_thread.timer_shard) % SHARDS];
        if (lw_likely(enter_shard(shard)))
            return shard;
        if (tries >= SHARDS)
            lw_back_off(&attempts);
    }
}

static bool is_work(const struct lw_task *task)
{
    return task->lane && !task->kind->is_repeat;
}

static inline void count_work(struct shard *shard, const struct lw_task *task, size_t change)
{
    if (is_work(task))
        shard->work[lw_task_is_late(task)] += change;
}

/* Hold the latch. True if the keeper must then be rung. */
static inline bool add_to_wheel(struct timers *timers, struct shard *shard, struct lw_task *task)
{
    lw_wheel_add(shard->wheel, task);
    if (lw_likely(task->time >= lw_load(&shard->next, LW_RELAXED)))
        return false;
    /* Seq_cst, both: pair with sleep_until_due(); it sees the time, or we see it asleep. */
    lw_store(&shard->next, lw_wheel_next(shard->wheel), LW_SEQ_CST);
    return task->time < lw_load(&timers->keeper_wakes, LW_SEQ_CST);
}

static void fire_timer(struct lw_step *step, struct lw_worklist *list)
{
    struct lw_task *task = lw_task_of_step(step);
    if (task->lane)
        lw_task_enter(task, list);
    else
        task->kind->finish(task, lw_ok(NULL, NULL), list);
}

static void drop_timer(struct lw_step *step, struct lw_worklist *list)
{
    struct lw_task *task = lw_task_of_step(step);
    task->kind->drop(task, LW_CANCELLED, list);
}

/* For a task that has just left the wheel. True if it was live. Hold the latch. */
static bool hand_on_timer(struct shard *shard, struct lw_task *task, lw_step_taker take,
                          struct lw_worklist *list)
{
    count_work(shard, task, (size_t)-1);
    bool is_live = lw_task_move(task, LW_HELD);
    /* Acq_rel: pairs with lw_timers_leave(). If its canceller has it, this is our last touch.
     * Unmodelled: no check needs the acquire, since a cancel also changes the task's state. */
    bool was_left = lw_exchange(&task->mark, OUT, LW_ACQ_REL) & LEFT;
    if (is_live || was_left)
        lw_worklist_add(list, &task->step, was_left ? drop_timer : take);
    return is_live && !was_left;
}

/* Sweeping */

struct sweep {
    struct shard *shard;
    struct lw_domain *domain;
    uint64_t horizon; /* work that is due after it goes */
    bool takes_repeats, takes_alarms;
    struct lw_worklist *list;
};

static void sweep_timer(struct lw_task *task, void *arg)
{
    struct sweep *sweep = arg;
    bool counts = is_work(task);
    bool goes = counts       ? task->time > sweep->horizon
                : task->lane ? sweep->takes_repeats
                             : sweep->takes_alarms;
    if (!goes && !(lw_load(&task->mark, LW_RELAXED) & LEFT))
        return;
    lw_wheel_remove(sweep->shard->wheel, task);
    if (hand_on_timer(sweep->shard, task, drop_timer, sweep->list) && counts)
        lw_domain_count_discard(sweep->domain);
}

static void sweep_all(struct timers *timers, struct sweep sweep)
{
    sweep.domain = timers->service.domain;
    for (sweep.shard = timers->shards; sweep.shard < timers->shards + SHARDS; sweep.shard++) {
        lw_lock_latch(&sweep.shard->latch, LW_RANK_LEAF);
        if (sweep.shard->wheel)
            lw_wheel_visit(sweep.shard->wheel, sweep_timer, &sweep);
        leave_shard(sweep.shard);
    }
}

/* The threads */

static uint64_t attention_time(struct shard *shard)
{
    /* Seq_cst, both: pair with add_to_wheel() and lw_timers_leave(). */
    uint64_t time =
        lw_load(&shard->has_left_tasks, LW_SEQ_CST) ? 0 : lw_load(&shard->next, LW_SEQ_CST);
    return time > shard->retry_at ? time : shard->retry_at;
}

static struct shard *soonest_shard(struct timers *timers, uint64_t *time)
{
    struct shard *soonest = timers->shards;
    *time = LW_FOREVER;
    for (struct shard *shard = timers->shards; shard < timers->shards + SHARDS; shard++) {
        uint64_t own = attention_time(shard);
        if (own < *time) {
            *time = own;
            soonest = shard;
        }
    }
    return soonest;
}

static void give_calls_to_runner(struct timers *timers, struct lw_steps *calls)
{
    lw_lock(&timers->lock, LW_RANK_SERVICE);
    bool is_asleep = !timers->calls.first && !lw_load(&timers->runner.is_busy, LW_RELAXED);
    lw_steps_take_over(&timers->calls, calls);
    lw_unlock(&timers->lock, LW_RANK_SERVICE);
    if (is_asleep)
        ring(&timers->runner);
}

/* Fires its soonest task, if that is due by then: no later, since another shard's may be next. */
static void attend_to_shard(struct timers *timers, struct shard *shard, uint64_t then)
{
    shard->retry_at = enter_shard(shard) ? 0 : lw_deadline(RETRY_NS);
    if (shard->retry_at)
        return;
    struct lw_worklist list = {.keeps_calls = true};
    lw_store(&timers->keeper.is_busy, true, LW_RELAXED);
    /* Acquire: pairs with lw_timers_leave(), so we see its mark. */
    if (lw_load(&shard->has_left_tasks, LW_RELAXED) &&
        lw_exchange(&shard->has_left_tasks, false, LW_ACQUIRE))
        lw_wheel_visit(shard->wheel, sweep_timer,
                       &(struct sweep){.shard = shard, .horizon = LW_FOREVER, .list = &list});
    struct lw_task *task = lw_wheel_take(shard->wheel, then);
    if (task)
        (void)hand_on_timer(shard, task, fire_timer, &list);
    lw_store(&shard->next, lw_wheel_next(shard->wheel), LW_RELAXED);
    leave_shard(shard);

    lw_worklist_run(&list);
    if (list.calls.first)
        give_calls_to_runner(timers, &list.calls);
    /* Release: pairs with timers_are_quiet(), which then sees where the task went. Unmodelled: the
     * lane's counts are read seq_cst, which the model orders as they ran. */
    lw_store(&timers->keeper.is_busy, false, LW_RELEASE);
}

static void sleep_until_due(struct timers *timers, uint64_t time, uint32_t rings)
{
    uint64_t again;
    /* Seq_cst: pairs with add_to_wheel(). */
    lw_store(&timers->keeper_wakes, time, LW_SEQ_CST);
    (void)soonest_shard(timers, &again);
    if (again >= time)
        lw_park_punctually(&timers->keeper.rings, rings, time,
                           lw_domain_may_spin(timers->service.domain) ? &timers->head_start : NULL);
    lw_store(&timers->keeper_wakes, 0, LW_RELAXED);
}

static void *keep_time(void *arg)
{
    struct timers *timers = arg;
    /* By default the kernel may wake us 50 us late. Failure costs only that. */
    (void)prctl(PR_SET_TIMERSLACK, 1UL);
    for (uint64_t now = 0;;) {
        /* Acquire: pairs with ring(). */
        uint32_t rings = lw_load(&timers->keeper.rings, LW_ACQUIRE);
        if (lw_load(&timers->is_stopping, LW_RELAXED))
            return NULL;
        uint64_t time;
        struct shard *shard = soonest_shard(timers, &time);
        if (time > now)
            now = lw_now();
        if (time <= now)
            attend_to_shard(timers, shard, time);
        else
            sleep_until_due(timers, time, rings);
    }
}

static void *make_calls(void *arg)
{
    struct timers *timers = arg;
    struct lw_domain *domain = timers->service.domain;
    lw_this_thread.role.works_for = domain;
    while (!lw_domain_is_forked(domain)) {
        /* Acquire: pairs with ring(). Unmodelled: the lock below orders the rest, unless this load
         * sees a later store. */
        uint32_t rings = lw_load(&timers->runner.rings, LW_ACQUIRE);
        struct lw_worklist list = {0};
        lw_lock(&timers->lock, LW_RANK_SERVICE);
        lw_steps_take_over(&list.calls, &timers->calls);
        lw_store(&timers->runner.is_busy, list.calls.first != NULL, LW_RELAXED);
        lw_unlock(&timers->lock, LW_RANK_SERVICE);
        if (list.calls.first)
            lw_worklist_run(&list);
        else if (lw_load(&timers->is_stopping, LW_RELAXED))
            break;
        else
            (void)lw_park(&timers->runner.rings, rings, LW_FOREVER);
    }
    return NULL;
}

static bool start_timer_thread(struct timers *timers, struct timer_thread *thread, const char *name,
                               void *(*body)(void *))
{
    struct lw_thread_plan plan = {.name = name,
                                  .opener = lw_domain_opener(timers->service.domain),
                                  .runs_user_code = thread == &timers->runner};
    if (!thread->has_started)
        thread->has_started = lw_thread_spawn(&thread->thread, &plan, body, timers, NULL) == LW_OK;
    return thread->has_started;
}

__attribute__((cold)) static lw_status start_timer_threads(struct timers *timers)
{
    lw_status status = LW_CLOSED;
    lw_lock(&timers->lock, LW_RANK_SERVICE);
    if (lw_domain_phase(timers->service.domain) != LW_PHASE_STOPPED)
        status = start_timer_thread(timers, &timers->runner, "lw-timer-calls", make_calls) &&
                         start_timer_thread(timers, &timers->keeper, "lw-timer", keep_time)
                     ? LW_OK
                     : LW_NO_MEMORY;
    if (status == LW_OK)
        lw_store(&timers->has_threads, true, LW_RELAXED);
    lw_unlock(&timers->lock, LW_RANK_SERVICE);
    return status;
}

/* Arming and disarming */

/* Hold a latch, so that a sweep by shutdown comes wholly before or after. */
static lw_status refusal_of_timer(struct lw_domain *domain, const struct lw_task *task,
                                  uint64_t due)
{
    enum lw_phase phase = lw_domain_phase(domain);
    if (lw_likely(phase == LW_PHASE_RUNNING))
        return LW_OK;
    if (phase == LW_PHASE_STOPPED || task->kind->is_repeat)
        return LW_CLOSED;
    return is_work(task) && due > lw_domain_horizon(domain) ? LW_CANCELLED : LW_OK;
}

lw_status lw_timers_arm(struct lw_domain *domain, struct lw_task *task, uint64_t due)
{
    lw_store(&task->mark, OUT, LW_RELAXED);
    if (lw_domain_is_forked(domain))
        return LW_CLOSED;
    struct timers *timers = lw_service_get(domain, &timers_kind);
    if (!timers)
        return LW_NO_MEMORY;
    lw_status status =
        lw_likely(lw_load(&timers->has_threads, LW_RELAXED)) ? LW_OK : start_timer_threads(timers);
    if (status != LW_OK)
        return status;

    struct shard *shard = enter_own_shard(timers);
    if (lw_unlikely(!shard->wheel))
        shard->wheel = calloc(1, sizeof *shard->wheel);
    status = shard->wheel ? refusal_of_timer(domain, task, due) : LW_NO_MEMORY;
    if (status == LW_CANCELLED)
        lw_domain_count_discard(domain);
    bool rings = false;
    if (status == LW_OK) {
        task->time = due;
        lw_store(&task->mark, (uint8_t)(IN | (shard - timers->shards)), LW_RELAXED);
        if (lw_task_move(task, LW_ARMED)) {
            count_work(shard, task, 1);
            rings = add_to_wheel(timers, shard, task);
        } else {
            lw_store(&task->mark, OUT, LW_RELAXED);
            status = LW_CANCELLED;
        }
    }
    leave_shard(shard);
    if (rings)
        ring(&timers->keeper);
    return status;
}

static struct shard *shard_of(struct lw_domain *domain, unsigned mark, struct timers **timers)
{
    *timers = lw_service_find(domain, &timers_kind);
    return &(*timers)->shards[mark % SHARDS];
}

static unsigned mark_of(struct lw_task *task)
{
    /* Acquire: pairs with hand_on_timer(), which has done with a task that is out. */
    return lw_load(&task->mark, LW_ACQUIRE);
}

enum lw_disarmed lw_timers_disarm(struct lw_domain *domain, struct lw_task *task)
{
    unsigned mark = mark_of(task);
    if (mark == OUT || lw_domain_is_forked(domain))
        return LW_ALREADY_OUT;
    struct timers *timers;
    struct shard *shard = shard_of(domain, mark, &timers);
    if (!enter_shard(shard))
        return LW_SHARD_BUSY;
    bool is_in = lw_load(&task->mark, LW_RELAXED) == mark;
    if (is_in) {
        lw_wheel_remove(shard->wheel, task);
        count_work(shard, task, (size_t)-1);
        lw_store(&task->mark, OUT, LW_RELAXED);
    }
    leave_shard(shard);
    return is_in ? LW_DISARMED : LW_ALREADY_OUT;
}

bool lw_timers_leave(struct lw_domain *domain, struct lw_task *task)
{
    uint8_t mark = (uint8_t)mark_of(task);
    /* Release and acquire: pair with hand_on_timer(). Unmodelled: the release, as there. */
    if (mark == OUT ||
        !lw_cas(&task->mark, &mark, (uint8_t)(LEFT | mark % SHARDS), LW_ACQ_REL, LW_ACQUIRE))
        return false;
    struct timers *timers;
    /* Release: pairs with attend_to_shard(), so it sees our mark. The ring wakes the keeper. */
    if (!lw_exchange(&shard_of(domain, mark, &timers)->has_left_tasks, true, LW_RELEASE))
        ring(&timers->keeper);
    return true;
}

bool lw_timers_reschedule(struct lw_domain *domain, struct lw_task *task, uint64_t due)
{
    unsigned mark = mark_of(task);
    if (!(mark & IN) || lw_domain_is_forked(domain))
        return false;
    struct timers *timers;
    struct shard *shard = shard_of(domain, mark, &timers);
    lw_lock_latch(&shard->latch, LW_RANK_LEAF);
    bool moves =
        lw_load(&task->mark, LW_RELAXED) == mark && refusal_of_timer(domain, task, due) == LW_OK;
    bool rings = false;
    if (moves) {
        lw_wheel_remove(shard->wheel, task);
        task->time = due;
        rings = add_to_wheel(timers, shard, task);
    }
    leave_shard(shard);
    if (rings)
        ring(&timers->keeper);
    return moves;
}

/* The service */

static void init_timers(struct lw_service *service)
{
    struct timers *timers = timers_of(service);
    timers->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    for (int i = 0; i < SHARDS; i++)
        lw_store(&timers->shards[i].next, LW_FOREVER, LW_RELAXED);
}

static void destroy_timers(struct lw_service *service)
{
    for (int i = 0; i < SHARDS; i++)
        free(timers_of(service)->shards[i].wheel);
}

static void close_timers(struct lw_service *service, struct lw_worklist *list)
{
    sweep_all(timers_of(service), (struct sweep){.horizon = lw_domain_horizon(service->domain),
                                                 .takes_repeats = true,
                                                 .list = list});
}

static void discard_timers(struct lw_service *service, struct lw_worklist *list)
{
    if (!timers_of(service)->has_cut_off)
        close_timers(service, list);
    timers_of(service)->has_cut_off = true;
}

static bool has_armed_work(struct timers *timers, bool only_first)
{
    bool found = false;
    for (struct shard *shard = timers->shards; !found && shard < timers->shards + SHARDS; shard++) {
        lw_lock_latch(&shard->latch, LW_RANK_LEAF);
        found = shard->work[0] || (!only_first && shard->work[1]);
        leave_shard(shard);
    }
    return found;
}

static bool timers_have_first_work(struct lw_service *service)
{
    return has_armed_work(timers_of(service), true);
}

/* Work moves from the shards to the keeper, and on to the runner; so look in that order. */
static bool timers_are_quiet(struct lw_service *service)
{
    struct timers *timers = timers_of(service);
    /* Acquire: pairs with attend_to_shard(). Unmodelled: as there. */
    if (has_armed_work(timers, false) || lw_load(&timers->keeper.is_busy, LW_ACQUIRE))
        return false;
    lw_lock(&timers->lock, LW_RANK_SERVICE);
    bool is_quiet = !timers->calls.first && !lw_load(&timers->runner.is_busy, LW_RELAXED);
    lw_unlock(&timers->lock, LW_RANK_SERVICE);
    return is_quiet;
}

static void stop_timers(struct lw_service *service, struct lw_worklist *list)
{
    struct timers *timers = timers_of(service);
    /* After this nobody starts a thread. */
    lw_lock(&timers->lock, LW_RANK_SERVICE);
    lw_store(&timers->is_stopping, true, LW_RELAXED);
    lw_unlock(&timers->lock, LW_RANK_SERVICE);
    struct timer_thread *threads[] = {&timers->keeper, &timers->runner};
    for (int i = 0; i < 2; i++) {
        if (!threads[i]->has_started)
            continue;
        ring(threads[i]);
        (void)pthread_join(threads[i]->thread, NULL);
    }
    sweep_all(timers, (struct sweep){.takes_repeats = true, .takes_alarms = true, .list = list});
    /* The keeper's last calls may have come too late for the runner. */
    lw_steps_take_over(&list->calls, &timers->calls);
}

static const struct lw_service_kind timers_kind = {.size = sizeof(struct timers),
                                                   .init = init_timers,
                                                   .destroy = destroy_timers,
                                                   .close = close_timers,
                                                   .has_first_work = timers_have_first_work,
                                                   .is_quiet = timers_are_quiet,
                                                   .discard = discard_timers,
                                                   .stop = stop_timers};
