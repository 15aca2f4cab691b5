/* Running what a group's members post. */
#include "group/state.h"
#include "lane/worker.h"

#include <stdlib.h>

/* Where two groups share a worker, a turn is this many members: changing over takes a lock. */
enum { MEMBERS_IN_A_TURN = 64 };

static const struct lw_task_kind runner_kind;

static struct lw_runner *runner_of(struct lw_task *task)
{
    return LW_CONTAINER(task, struct lw_runner, task);
}

static struct lw_runner *runner_after(struct lw_runner *runner)
{
    /* Acquire: pairs with the store in find_idle_runner(). */
    return lw_load(&runner->next, LW_ACQUIRE);
}

void lw_runner_init(struct lw_runner *runner, lw_group *group)
{
    struct lw_task *own = lw_group_task(group);
    lw_task_init(&runner->task, &runner_kind, own->lane, own->level);
    lw_task_borrow_context(&runner->task, own);
    runner->group = group;
}

void lw_runners_free(lw_group *group)
{
    lw_deque_free(&group->inbox);
    for (struct lw_runner *runner = &group->first_runner, *next; runner; runner = next) {
        next = runner_after(runner);
        lw_deque_free(&runner->deque);
        if (runner != &group->first_runner)
            free(runner);
    }
    lw_store(&group->first_runner.next, NULL, LW_RELAXED);
}

lw_group *lw_runner_group_of(struct lw_task *running)
{
    return running->kind == &runner_kind ? runner_of(running)->group : NULL;
}

/* Waking */

static unsigned most_runners(lw_group *group)
{
    lw_lane *lane = lw_group_task(group)->lane;
    unsigned most = lw_lane_width(lane);
    while ((lane = lw_lane_parent(lane)))
        most = lw_lane_width(lane) < most ? lw_lane_width(lane) : most;
    return most;
}

/* Hold the latch. NULL without memory. */
static struct lw_runner *find_idle_runner(lw_group *group)
{
    struct lw_runner *runner = &group->first_runner;
    while (runner->is_active && runner_after(runner))
        runner = runner_after(runner);
    if (!runner->is_active)
        return runner;
    struct lw_runner *made = calloc(1, sizeof *made);
    if (made) {
        lw_runner_init(made, group);
        /* Release: pairs with runner_after(). */
        lw_store(&runner->next, made, LW_RELEASE);
    }
    return made;
}

static void send_to_lane(struct lw_runner *runner, struct lw_worklist *list)
{
    lw_fetch_add(&runner->group->waiting, 1, LW_RELAXED);
    lw_task_enter(&runner->task, list);
}

static void activate_runner(lw_group *group, struct lw_worklist *list)
{
    lw_lock_latch(&group->latch, LW_RANK_LEAF);
    unsigned active = lw_load(&group->active, LW_RELAXED);
    struct lw_runner *runner = active < most_runners(group) ? find_idle_runner(group) : NULL;
    if (runner) {
        runner->is_active = true;
        lw_store(&group->active, active + 1, LW_RELAXED);
    }
    lw_unlock_latch(&group->latch, LW_RANK_LEAF);
    if (!runner)
        return;
    lw_scope_enter(&group->scope);
    send_to_lane(runner, list);
}

__attribute__((noinline)) static void call_for_help(lw_group *group)
{
    struct lw_worklist list = {0};
    activate_runner(group, &list);
    lw_worklist_run(&list);
}

static bool push_member(lw_group *group, struct lw_deque *deque, lw_worker *worker,
                        struct lw_member member)
{
    if (lw_unlikely(!lw_deque_reserve(deque)))
        return false;
    lw_item_offer(worker, lw_group_task(group)->lane, member.generation);
    lw_deque_push(deque, member);
    return true;
}

lw_status lw_group_spawn(lw_group *group, struct lw_member member)
{
    struct lw_task *running = lw_this_thread.role.task;
    struct lw_runner *own = lw_runner_group_of(running) == group ? runner_of(running) : NULL;
    bool pushed;
    /* The items of a parallel loop are members too, on threads that do not own the deque. */
    if (lw_likely(own && own->thread == &lw_this_thread)) {
        pushed = push_member(group, &own->deque, own->worker, member);
    } else {
        lw_lock_latch(&group->latch, LW_RANK_LEAF);
        pushed = push_member(group, &group->inbox, NULL, member);
        lw_unlock_latch(&group->latch, LW_RANK_LEAF);
    }
    /* Seq_cst: pairs with retire_runner(). */
    if (pushed && lw_unlikely(lw_load(&group->active, LW_SEQ_CST) < most_runners(group)))
        call_for_help(group);
    return pushed ? LW_OK : LW_NO_MEMORY;
}

/* Running */

void lw_member_end(lw_group *group, struct lw_member member, lw_result result)
{
    if (lw_unlikely(result.error)) {
        struct lw_worklist list = {0};
        lw_scope_fail(&group->scope, result, &list);
        lw_worklist_run(&list);
    } else if (lw_unlikely(result.free_value) &&
               (lw_result_is_new_ref(result) || result.value != member.arg || !member.free_arg)) {
        result.free_value(result.value);
    }
    if (member.free_arg)
        member.free_arg(member.arg);
}

struct member_run {
    struct lw_runner *runner;
    struct lw_member member;
    lw_result result;
};

static inline void end_member_run(struct member_run *run)
{
    lw_item_end(run->runner->worker, run->result.error);
    lw_member_end(run->runner->group, run->member, run->result);
}

static inline void run_member(struct lw_runner *runner, struct lw_member member)
{
    lw_item_begin(runner->worker, (union lw_function){.task = member.run},
                  (unsigned)member.generation, true);
    __attribute__((cleanup(end_member_run))) struct member_run run = {
        runner, member, {.error = LW_CANCELLED}};
    /* Not straight into run.result, which the compiler would take to be dead during the call. */
    lw_result result = member.run(member.arg);
    run.result = result;
}

static bool steal_member(struct lw_runner *thief, uintptr_t latest, struct lw_member *member)
{
    lw_group *group = thief->group;
    /* From the next on, so that thieves spread out. */
    for (struct lw_runner *victim = thief;;) {
        victim = runner_after(victim) ? runner_after(victim) : &group->first_runner;
        if (victim == thief)
            return lw_deque_steal(&group->inbox, latest, member);
        if (lw_deque_steal(&victim->deque, latest, member))
            return true;
    }
}

static inline bool take_member(struct lw_runner *runner, struct lw_domain *domain,
                               struct lw_member *member)
{
    /* A drain must finish the members that it began with, which newer ones would bury. */
    if (lw_unlikely(lw_domain_phase(domain) != LW_PHASE_RUNNING) &&
        (lw_deque_steal(&runner->deque, 0, member) || steal_member(runner, 0, member)))
        return true;
    return lw_deque_pop(&runner->deque, member) || steal_member(runner, LW_LATE, member);
}

static bool must_give_way(struct lw_runner *runner, unsigned members_run)
{
    bool is_turn_over = members_run >= MEMBERS_IN_A_TURN;
    enum lw_rivals rivals = lw_worker_rivals(runner->worker, runner->task.level,
                                             lw_load(&runner->group->waiting, LW_RELAXED));
    /* Others may be waiting in a strand, unseen. */
    return rivals >= LW_QUEUED_RIVALS ||
           (is_turn_over && (rivals == LW_GUEST_RIVALS || lw_lane_strand(runner->task.lane)));
}

static int64_t members_to_run(lw_group *group)
{
    int64_t count = lw_deque_size(&group->inbox);
    for (struct lw_runner *runner = &group->first_runner; runner; runner = runner_after(runner))
        count += lw_deque_size(&runner->deque);
    return count;
}

/* It has no worker only once the group has failed, and then just frees the members. */
static lw_result call_runner(struct lw_task *task, lw_worker *worker)
{
    struct lw_runner *runner = runner_of(task);
    lw_group *group = runner->group;
    lw_fetch_sub(&group->waiting, 1, LW_RELAXED);
    runner->thread = &lw_this_thread;
    runner->worker = worker;
    /* A reload may have added workers since the members were posted. */
    if (worker && lw_load(&group->active, LW_RELAXED) < most_runners(group) &&
        members_to_run(group) > 1)
        call_for_help(group);
    struct lw_domain *domain = lw_task_domain(task);
    struct lw_member member;
    for (unsigned count = 1; take_member(runner, domain, &member);
         count += count < MEMBERS_IN_A_TURN) {
        if (lw_unlikely(lw_scope_is_over(&group->scope))) {
            lw_item_drop(task->lane, member.generation);
            lw_member_end(group, member, lw_ok(NULL, NULL));
        } else {
            run_member(runner, member);
        }
        if (worker && must_give_way(runner, count))
            break;
    }
    return lw_ok(NULL, NULL);
}

static void retire_runner(struct lw_runner *runner, struct lw_worklist *list)
{
    lw_group *group = runner->group;
    lw_lock_latch(&group->latch, LW_RANK_LEAF);
    runner->is_active = false;
    /* Seq_cst: pairs with lw_group_spawn(); it sees us gone, or we see its member. */
    lw_fetch_sub(&group->active, 1, LW_SEQ_CST);
    lw_unlock_latch(&group->latch, LW_RANK_LEAF);
    if (members_to_run(group))
        activate_runner(group, list);
    lw_scope_leave(&group->scope, list);
}

static void finish_runner(struct lw_task *task, lw_result result, struct lw_worklist *list)
{
    (void)result;
    struct lw_runner *runner = runner_of(task);
    if (lw_domain_is_forked(lw_task_domain(task)))
        return;
    /* If a reload has cut the lane's threads, a runner too many leaves its members to the rest. */
    if (members_to_run(runner->group) &&
        lw_load(&runner->group->active, LW_RELAXED) <= most_runners(runner->group))
        send_to_lane(runner, list);
    else
        retire_runner(runner, list);
}

static void drop_runner(struct lw_task *task, int error, struct lw_worklist *list)
{
    lw_group *group = runner_of(task)->group;
    /* One that was only called to help takes nothing with it. */
    if (!members_to_run(group)) {
        lw_fetch_sub(&group->waiting, 1, LW_RELAXED);
        retire_runner(runner_of(task), list);
        return;
    }
    lw_scope_fail(&group->scope, (lw_result){.error = error}, list);
    lw_task_run_here(task, list);
}

static struct lw_task *group_of_runner(struct lw_task *task)
{
    return lw_group_task(runner_of(task)->group);
}

static bool runner_goes_first(struct lw_task *task)
{
    return lw_group_inbox_is_full(runner_of(task)->group);
}

static const struct lw_task_kind runner_kind = {.goes_first = runner_goes_first,
                                                .call = call_runner,
                                                .finish = finish_runner,
                                                .drop = drop_runner,
                                                .subject = group_of_runner,
                                                .is_guest = true};
