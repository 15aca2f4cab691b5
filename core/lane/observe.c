#include "lane/observe.h"
#include "lane/internal.h"

enum { LEVEL_BITS = 7, HANDED_ON_BIT = 8, STOLEN_BITS = LEVEL_BITS | HANDED_ON_BIT };

static struct lw_recorder *recorder_of(struct lw_domain *domain)
{
    /* Acquire: pairs with lw_domain_set_recorder(). Unmodelled: no check records a trace. */
    return lw_load(&domain->recorder, LW_ACQUIRE);
}

void lw_domain_set_recorder(struct lw_domain *domain, struct lw_recorder *recorder)
{
    /* Without hooks, only those who have seen a recorder read it. */
    if (domain->ns_per_tick == 0)
        domain->ns_per_tick = lw_ns_per_tick();
    /* Release: pairs with recorder_of(). Unmodelled: as there. */
    lw_store(&domain->recorder, recorder, LW_RELEASE);
    lw_store(&domain->is_observed, recorder || lw_has_task_hooks(&domain->hooks), LW_RELAXED);
    LW_EACH_LANE (lane, domain)
        lw_sampler_reset(&lane->sampler);
}

uint64_t lw_observe_arrival(struct lw_domain *domain, int level, bool is_alone)
{
    /* Rounded down, so that it is never after the start. */
    uint64_t arrived = ((lw_ticks() - STOLEN_BITS) & ~(uint64_t)STOLEN_BITS) | (uint64_t)level;
    struct lw_recorder *recorder = is_alone ? recorder_of(domain) : NULL;
    if (recorder && !lw_this_thread.posts_for_another &&
        recorder->hand_on(recorder, arrived | HANDED_ON_BIT))
        arrived |= HANDED_ON_BIT;
    return lw_stamp(arrived, LW_OBSERVED_DOUBLINGS);
}

int lw_observed_level(const lw_entry *entry)
{
    return (int)(entry->word[2] >> LW_STAMP_SHIFT & LEVEL_BITS);
}

static inline struct lw_event event_now(lw_lane *lane, uintptr_t function, int level,
                                        unsigned flags, uint64_t stamp)
{
    uint64_t now = lw_ticks();
    flags |= stamp >> LW_STAMP_SHIFT & HANDED_ON_BIT ? LW_EVENT_WAS_HANDED_ON : 0;
    return (struct lw_event){.arrived = stamp ? now - (uint64_t)lw_stamp_age(stamp, now) : now,
                             .started = now,
                             .ended = now,
                             .function = function,
                             .lane = lw_lane_root(lane),
                             .level = (uint8_t)level,
                             .flags = (uint8_t)flags};
}

static uint64_t ns_between(const struct lw_domain *domain, uint64_t from, uint64_t to)
{
    return (int64_t)(to - from) > 0 ? (uint64_t)((double)(to - from) * domain->ns_per_tick) : 0;
}

static inline void add_deadline(struct lw_event *event, struct lw_task *task)
{
    uint64_t deadline = lw_load(&task->deadline, LW_RELAXED);
    if (deadline == LW_FOREVER)
        return;
    uint64_t age = ns_between(lw_task_domain(task), event->arrived, lw_ticks());
    double allowed = (double)age + ((double)deadline - (double)lw_now());
    event->deadline_ns = allowed > 1 ? (float)allowed : 1;
}

/* A guest stands for no function, and a callback that its lane drops runs elsewhere if it may. */
static bool is_no_loss(const struct lw_task *task)
{
    return task->kind->is_guest || (task->kind->is_callback && lw_callback_may_run_here(task));
}

static void note_unrun(lw_lane *lane, const lw_entry *entry, int level, enum lw_event_type type,
                       lw_status status)
{
    struct lw_recorder *recorder = recorder_of(lane->head.domain);
    struct lw_task *task = lw_entry_task(entry);
    if (!recorder || (task && is_no_loss(task)))
        return;
    struct lw_event event =
        event_now(lane, task ? (uintptr_t)task->fn.run : entry->word[0], level,
                  !task || task->flags & LW_TASK_BEGINS_JOB ? LW_EVENT_BEGINS_JOB : 0,
                  lw_entry_is_timed(entry) ? entry->word[2] : 0);
    event.type = (uint8_t)type;
    event.error = status;
    if (task)
        add_deadline(&event, lw_task_subject(task));
    recorder->note(recorder, &event, task ? task->lane : lane, task ? lw_task_context(task) : NULL);
}

void lw_observe_refusal(const struct lw_offer *offer, lw_status status)
{
    note_unrun(offer->lane, &offer->entry, offer->level,
               status == LW_OK ? LW_EVENT_DROPPED : LW_EVENT_REFUSED, status);
}

void lw_observe_loss(lw_lane *lane, const lw_entry *entry, enum lw_event_type type)
{
    struct lw_task *task = lw_entry_task(entry);
    if (task ? lw_entry_is_timed(entry) : lw_entry_is_observed(entry))
        note_unrun(lane, entry, task ? task->level : lw_observed_level(entry), type, LW_OK);
}

void lw_observe_cancel(struct lw_task *task)
{
    if (!lw_domain_is_observed(lw_task_domain(task)))
        return;
    lw_entry entry = lw_entry_of_listed(task);
    lw_observe_loss(lw_lane_root(task->lane), &entry, LW_EVENT_CANCELLED);
}

void lw_observe_turned_away(struct lw_task *task, lw_status status)
{
    lw_entry entry = lw_entry_of_task(task);
    note_unrun(lw_lane_root(task->lane), &entry, task->level,
               status == LW_OK ? LW_EVENT_CANCELLED : LW_EVENT_REFUSED, status);
}

void lw_observe_unmade(lw_lane *lane, union lw_function fn, int level, const lw_context *context,
                       lw_status status)
{
    struct lw_recorder *recorder = recorder_of(lw_lane_domain(lane));
    if (!recorder)
        return;
    struct lw_event event = event_now(lane, (uintptr_t)fn.run, level, 0, 0);
    event.type = LW_EVENT_REFUSED;
    event.error = status;
    recorder->note(recorder, &event, lane, context);
}

void lw_observe_skipped(struct lw_task *group, union lw_function fn, uint64_t stamp,
                        const lw_context *context)
{
    struct lw_recorder *recorder = recorder_of(lw_task_domain(group));
    if (!recorder)
        return;
    struct lw_event event =
        event_now(group->lane, (uintptr_t)fn.run, group->level, LW_EVENT_IS_MEMBER, stamp);
    event.type = LW_EVENT_CANCELLED;
    add_deadline(&event, group);
    recorder->note(recorder, &event, group->lane, context);
}

static lw_task_info info_of(const struct lw_run *run)
{
    const struct lw_event *event = &run->event;
    lw_task_info info = {.lane = lw_lane_name(event->lane),
                         .context = run->context,
                         .priority = (lw_priority)(LW_IDLE + event->level),
                         .begins_job = event->flags & LW_EVENT_BEGINS_JOB,
                         .wait_ns = ns_between(run->domain, event->arrived, event->started),
                         .run_ns = ns_between(run->domain, event->started, event->ended),
                         .error = event->error};
    memcpy(&info.function, &event->function, sizeof event->function);
    return info;
}

void lw_observe_start(struct lw_run *run, lw_lane *lane, union lw_function fn, int level,
                      unsigned flags, uint64_t stamp)
{
    struct lw_domain *domain = lw_lane_domain(lane);
    run->event = event_now(lane, (uintptr_t)fn.run, level, flags, stamp);
    run->domain = domain;
    run->named = lane;
    run->context = lw_this_thread.role.context;
    run->token = NULL;
    run->recorder = recorder_of(domain);
    if (run->recorder)
        run->recorder->begin(run->recorder, run);
    if (!stamp)
        run->event.arrived = run->event.started;
    if (lw_unlikely(domain->hooks.before_task)) {
        lw_task_info info = info_of(run);
        run->token = domain->hooks.before_task(&info, domain->hooks.task_arg);
    }
    run->event.error = LW_CANCELLED;
}

void lw_observe_return(struct lw_run *run, struct lw_task *task, int error)
{
    run->event.error = error;
    if (run->recorder)
        add_deadline(&run->event, task);
}

void lw_observe_end(struct lw_run *run)
{
    const struct lw_worker_hooks *hooks = &run->domain->hooks;
    run->event.ended = lw_ticks();
    if (run->recorder)
        run->recorder->end(run->recorder, run);
    if (lw_unlikely(hooks->after_task)) {
        lw_task_info info = info_of(run);
        lw_this_thread.role.context = run->context;
        hooks->after_task(&info, run->token, hooks->task_arg);
    }
}
