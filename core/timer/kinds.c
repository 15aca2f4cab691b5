/* The Laters that timers settle: a task for later, a repeat, and a timeout. */
#include "lane/lane.h"
#include "later/later.h"
#include "timer/due.h"
#include "timer/timers.h"

#include <laneway/timer.h>

/* A task for later */

static bool withdraw_armed(lw_later *later, uint64_t state, struct lw_worklist *list)
{
    (void)list;
    struct lw_task *task = lw_later_task(later);
    if (!(state & LW_ON_TIMER) || lw_timers_disarm(lw_task_domain(task), task) != LW_SHARD_BUSY)
        return true;
    lw_later_add_hold(later);
    if (lw_timers_leave(lw_task_domain(task), task))
        return false;
    lw_later_drop_hold(later, list);
    return true;
}

static const struct lw_later_kind after_kind = {
    .task = {LW_LATER_TASK, .call = lw_later_call_task, .finish = lw_later_finish_task},
    .size = LW_SMALL_BLOCK,
    .withdraw = withdraw_armed};

static lw_later *arm_new(lw_later *later, uint64_t due)
{
    struct lw_task *task = lw_later_task(later);
    struct lw_domain *domain = lw_task_domain(task);
    if (lw_job_leader())
        lw_job_join(task, lw_job_leader());
    bool is_welcome = lw_lane_is_configured(lw_lane_root(task->lane)) &&
                      (lw_domain_phase(domain) == LW_PHASE_RUNNING || lw_thread_works_for(domain));
    lw_store(&task->mark, 0, LW_RELAXED);
    lw_status status = is_welcome ? lw_timers_arm(domain, task, due) : LW_CLOSED;
    if (lw_unlikely(status != LW_OK)) {
        struct lw_worklist list = {0};
        lw_later_finish(later, (lw_result){.error = status}, &list);
        lw_worklist_run(&list);
    }
    return later;
}

lw_later *lw_at(lw_lane *lane, lw_priority priority, uint64_t time, lw_task_fn run, void *arg,
                lw_free_fn free_arg)
{
    union lw_function fn = {.task = run};
    lw_later *later = lw_later_new_work(&after_kind, lane, priority, fn, arg, free_arg);
    return later ? arm_new(later, time) : lw_later_refuse_work(lane, priority, fn, arg, free_arg);
}

__attribute__((flatten)) lw_later *lw_after(lw_lane *lane, lw_priority priority, uint64_t ns,
                                            lw_task_fn run, void *arg, lw_free_fn free_arg)
{
    return lw_at(lane, priority, lw_due_in(ns), run, arg, free_arg);
}

/* A repeat */

struct repeat {
    lw_later later;
    uint64_t period;
    uint64_t due, began; /* of its latest run */
};

_Static_assert(sizeof(struct repeat) <= LW_MEDIUM_BLOCK_SIZE, "a repeat fits its block");

static struct repeat *repeat_of(struct lw_task *task)
{
    return LW_CONTAINER(lw_later_of(task), struct repeat, later);
}

/* Its time is the lane's once it has left the timers. */
static bool move_repeat(struct lw_task *task, enum lw_place to)
{
    uint64_t state = lw_later_state(lw_later_of(task));
    if (state & LW_ON_TIMER)
        repeat_of(task)->due = task->time;
    return lw_later_move(task, to);
}

static lw_result call_repeat(struct lw_task *task, lw_worker *worker)
{
    (void)worker;
    repeat_of(task)->began = lw_now();
    /* Shutdown stops repeats at once, a run that was already queued included. */
    if (lw_domain_phase(lw_task_domain(task)) == LW_PHASE_RUNNING)
        task->fn.run(lw_later_arg(lw_later_of(task)));
    return lw_ok(NULL, NULL);
}

/* The first slot after this run began; if that has passed too, one late run stands for all. */
static uint64_t next_slot(const struct repeat *repeat)
{
    uint64_t last = repeat->due + (repeat->began - repeat->due) / repeat->period * repeat->period;
    return repeat->period < LW_FOREVER - last ? last + repeat->period : LW_FOREVER;
}

static void finish_repeat(struct lw_task *task, lw_result result, struct lw_worklist *list)
{
    (void)result;
    lw_task_renew(task);
    lw_status status = lw_timers_arm(lw_task_domain(task), task, next_slot(repeat_of(task)));
    if (status != LW_OK)
        lw_later_drop(task, status == LW_NO_MEMORY ? status : LW_CANCELLED, list);
}

static lw_lane *no_lane_needed(lw_later *later, uint64_t state, size_t index)
{
    (void)later, (void)state, (void)index;
    return NULL;
}

static const struct lw_later_kind repeat_kind = {.task = {.move = move_repeat,
                                                          .refund = lw_later_refund,
                                                          .forget = lw_later_forget,
                                                          .call = call_repeat,
                                                          .finish = finish_repeat,
                                                          .drop = lw_later_drop,
                                                          .cancel = lw_later_cancel,
                                                          .is_cancelled = lw_later_is_cancelled,
                                                          .is_repeat = true},
                                                 .size = LW_MEDIUM_BLOCK,
                                                 .withdraw = withdraw_armed,
                                                 .needed_lane = no_lane_needed};

lw_later *lw_every_after(lw_lane *lane, lw_priority priority, uint64_t first_ns, uint64_t ns,
                         lw_run_fn run, void *arg, lw_free_fn free_arg)
{
    if (!ns)
        return lw_later_refuse(LW_INVALID, "a repeat's period is 0", arg, free_arg);
    union lw_function fn = {.run = run};
    lw_later *later = lw_later_new_work(&repeat_kind, lane, priority, fn, arg, free_arg);
    if (!later)
        return lw_later_refuse_work(lane, priority, fn, arg, free_arg);
    repeat_of(lw_later_task(later))->period = ns;
    return arm_new(later, lw_due_in(first_ns));
}

lw_later *lw_every(lw_lane *lane, lw_priority priority, uint64_t ns, lw_run_fn run, void *arg,
                   lw_free_fn free_arg)
{
    return lw_every_after(lane, priority, ns, ns, run, arg, free_arg);
}

/* A timeout. It is LW_KEPT until its alarm is out of the timers' hands. */

struct timeout {
    struct lw_follower follower;
    struct lw_task alarm; /* its deadline is when it is due, for any thread to read */
};

_Static_assert(sizeof(struct timeout) <= LW_LARGEST_TASK, "a timeout fits its block");

static struct lw_task *alarm_of(lw_later *later)
{
    return &LW_CONTAINER(lw_follower_of(later), struct timeout, follower)->alarm;
}

static void drop_alarm(struct lw_task *alarm, int error, struct lw_worklist *list)
{
    lw_later *later = &LW_CONTAINER(alarm, struct timeout, alarm)->follower.later;
    /* If it is owned, its source has won. */
    (void)lw_later_force(later, error, LW_OWNED, list);
    lw_later_let_go(later, LW_KEPT, list);
}

static void sound_alarm(struct lw_task *alarm, lw_result result, struct lw_worklist *list)
{
    (void)result;
    drop_alarm(alarm, LW_TIMED_OUT, list);
}

static const struct lw_task_kind alarm_kind = {.finish = sound_alarm, .drop = drop_alarm};

static bool withdraw_timeout(lw_later *later, uint64_t state, struct lw_worklist *list)
{
    (void)state;
    struct lw_domain *domain = lw_task_domain(lw_later_task(later));
    enum lw_disarmed disarmed = lw_timers_disarm(domain, alarm_of(later));
    if (disarmed == LW_DISARMED)
        lw_later_let_go(later, LW_KEPT, list);
    else if (disarmed == LW_SHARD_BUSY)
        (void)lw_timers_leave(domain, alarm_of(later));
    return true;
}

static void fire_timeout(struct lw_link *link, bool source_has_stopped, struct lw_worklist *list)
{
    lw_later *later = link->target;
    if (!lw_link_take_over(link, source_has_stopped, list))
        return;
    (void)withdraw_timeout(later, 0, list);
    lw_follower_pass_on(later, list);
}

static uint64_t sooner_deadline(lw_later *later)
{
    uint64_t own = lw_load(&alarm_of(later)->deadline, LW_RELAXED);
    uint64_t outer = lw_load(&lw_later_task(later)->deadline, LW_RELAXED);
    return own < outer ? own : outer;
}

static const struct lw_later_kind timeout_kind = {.task = {LW_LATER_TASK},
                                                  .size = LW_LARGE_BLOCK,
                                                  .is_follower = true,
                                                  .fire = fire_timeout,
                                                  .withdraw = withdraw_timeout,
                                                  .deadline_for_sources = sooner_deadline,
                                                  .settles_by_itself = true};

/* A chain that began outside any runtime takes the timers of the work that it is waiting for. If
 * that is yet to be made, by a function that has been put off, any runtime's will do. */
static struct lw_domain *domain_for_timeout(lw_later *source)
{
    struct lw_domain *domain = lw_later_find_domain(source);
    if (domain || lw_later_is_claimed(source))
        return domain;
    domain = lw_this_thread.role.works_for;
    return domain ? lw_domain_ref(domain) : lw_process_any_domain();
}

static lw_later *add_timeout(lw_later *source, struct lw_domain *domain, uint64_t time)
{
    lw_later *later = lw_follower_new(&timeout_kind, source, lw_domain_no_lane(domain), LW_KEPT);
    if (!later) {
        lw_later_give_up(source);
        return lw_later_failed(LW_NO_MEMORY, NULL);
    }
    struct lw_task *alarm = alarm_of(later);
    struct lw_link *input = &lw_follower_of(later)->input;
    struct lw_worklist list = {0};
    lw_task_init(alarm, &alarm_kind, NULL, 0);
    lw_store(&alarm->deadline, time, LW_RELAXED);
    lw_link_depend(input, &list);
    lw_later_spread_deadline(source, later, &list);
    lw_status status = lw_timers_arm(domain, alarm, time);
    if (status != LW_OK)
        drop_alarm(alarm, status, &list);
    lw_link_subscribe(input, &list);
    lw_worklist_run(&list);
    return later;
}

lw_later *lw_timeout_at(lw_later *source, uint64_t time)
{
    if (!source)
        return lw_later_failed(LW_INVALID, LW_NULL_SOURCE);
    if (time == LW_FOREVER || lw_later_state(source) & LW_PUBLISHED)
        return source;
    struct lw_domain *domain = lw_task_domain(lw_later_task(source));
    if (domain)
        return add_timeout(source, domain, time);
    domain = domain_for_timeout(source);
    if (!domain)
        return source;
    lw_later *later = add_timeout(source, domain, time);
    lw_domain_unref(domain);
    return later;
}

lw_later *lw_timeout(lw_later *source, uint64_t ns)
{
    return lw_timeout_at(source, lw_due_in(ns));
}

/* Moving */

static enum lw_visit go_through_timeout(struct lw_search *search, lw_later *later, uint64_t state,
                                        lw_later *from)
{
    (void)state;
    if (!from)
        return LW_GO_ON;
    lw_later_spread_deadline(later, from, search->list);
    return LW_TURN_BACK;
}

bool lw_reschedule(lw_later *timer, uint64_t time)
{
    const struct lw_later_kind *kind =
        timer && !lw_later_is_claimed(timer) ? lw_kind_of(timer) : NULL;
    if (kind != &after_kind && kind != &repeat_kind && kind != &timeout_kind)
        return false;
    struct lw_task *task = lw_later_task(timer);
    if (kind != &timeout_kind)
        return lw_timers_reschedule(lw_task_domain(task), task, time);
    if (!lw_timers_reschedule(lw_task_domain(task), alarm_of(timer), time))
        return false;
    lw_store(&alarm_of(timer)->deadline, time, LW_RELAXED);
    /* The search keeps the source alive. */
    struct lw_worklist list = {0};
    (void)lw_later_search(
        timer, NULL,
        &(struct lw_search){.visit = go_through_timeout, .list = &list, .visits_left = 2});
    lw_worklist_run(&list);
    return true;
}
