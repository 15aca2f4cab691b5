/* Running what a group's members post. */
#include "group/state.h"

#include <stdlib.h>

/* Where two groups share a worker, the least turn: changing over takes a lock. An empty
 * member then takes 27 ns, against 33 with 16 and 170 with 1. */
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
    runner->domain = lw_task_domain(own);
    lw_deque_init(&runner->deque);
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

static void send_to_lane(struct lw_runner *runner, bool goes_ahead, struct lw_worklist *list)
{
    runner->goes_ahead = goes_ahead;
    lw_fetch_add(&runner->group->waiting, 1, LW_RELAXED);
    lw_task_enter(&runner->task, list);
}

/* Only a member that has had its turn on the lane passes that on, or other threads could keep the
 * queue from ever moving. */
static bool new_runner_goes_ahead(lw_group *group)
{
    return lw_thread_is_on_lane(lw_group_task(group)->lane) &&
           !lw_load(&group->head_start.is_spent, LW_RELAXED);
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
    send_to_lane(runner, new_runner_goes_ahead(group), list);
}

__attribute__((noinline)) static void call_for_help(lw_group *group)
{
    struct lw_worklist list = {0};
    if (lw_load(&group->active, LW_RELAXED) < most_runners(group))
        activate_runner(group, &list);
    lw_worklist_run(&list);
}

static void call_for_any_help(lw_group *group)
{
    /* Seq_cst: pairs with retire_runner(). */
    unsigned active = lw_load_unannotated(&group->active, LW_SEQ_CST);
    if (lw_unlikely(active < lw_lane_width(lw_group_task(group)->lane)))
        call_for_help(group);
}

/* Posting */

__attribute__((noinline)) static lw_status announce_member(struct lw_runner *own)
{
    lw_deque_announce(&own->deque);
    size_t workers = lw_lane_width(lw_lane_root(own->task.lane));
    if (lw_unlikely(++own->fenced_pushes >= LW_PUSHES_TO_EARN * workers)) {
        own->fenced_pushes = 0;
        lw_deque_lighten(&own->deque);
    }
    call_for_any_help(own->group);
    return LW_OK;
}

/* The items of a parallel loop are members too, on threads that do not own the deque. */
static inline struct lw_runner *own_runner(lw_group *group)
{
    struct lw_task *running = lw_this_thread.role.task;
    struct lw_runner *runner = running && running->kind == &runner_kind ? runner_of(running) : NULL;
    return runner && runner->group == group && runner->thread == &lw_this_thread ? runner : NULL;
}

static lw_status spawn_in_inbox(lw_group *group, struct lw_member member)
{
    lw_lock_latch(&group->latch, LW_RANK_LEAF);
    bool has_cell = lw_deque_reserve(&group->inbox);
    if (has_cell) {
        lw_item_offer(lw_group_task(group)->lane, member.tag);
        if (lw_item_is_timed(&group->sampler, lw_load(&group->inbox.end, LW_RELAXED)))
            member.tag |= lw_item_stamp(&group->sampler);
        (void)lw_deque_push(&group->inbox, &member);
        lw_deque_announce(&group->inbox);
    }
    lw_unlock_latch(&group->latch, LW_RANK_LEAF);
    if (has_cell)
        call_for_any_help(group);
    return has_cell ? LW_OK : LW_NO_MEMORY;
}

lw_status lw_group_spawn(lw_group *group, struct lw_member member)
{
    struct lw_runner *own = own_runner(group);
    if (!own)
        return spawn_in_inbox(group, member);
    if (!lw_deque_reserve(&own->deque))
        return LW_NO_MEMORY;
    if (member.tag) {
        lw_item_offer(own->task.lane, true);
    } else {
        if (lw_next_item_is_timed(own->worker))
            member.tag = lw_item_stamp(&lw_meter_of(own->worker)->sampler);
        lw_item_offer_here(own->worker);
    }
    if (!lw_deque_push(&own->deque, &member))
        return announce_member(own);
    /* A reload may have added workers. Each timed post comes this way, so they soon hear. */
    call_for_any_help(group);
    return LW_OK;
}

lw_status lw_group_post(lw_group *group, lw_task_fn run, void *arg, lw_free_fn free_arg)
{
    struct lw_runner *own = own_runner(group);
    if (lw_unlikely(!own || !run || lw_domain_phase(own->domain) != LW_PHASE_RUNNING ||
                    lw_member_needs_attending(group, own->domain) ||
                    lw_next_item_is_timed(own->worker) || !lw_deque_has_cell(&own->deque)))
        return lw_group_post_slowly(group, run, arg, free_arg);
    lw_item_offer_here(own->worker);
    struct lw_member member = {run, arg, free_arg, 0};
    return lw_deque_push(&own->deque, &member) ? LW_OK : announce_member(own);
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
    void *arg;
    lw_free_fn free_arg;
    bool has_returned;
};

static inline void undo_any_swap(lw_worker *worker)
{
    lw_this_thread.role.context = lw_meter_of(worker)->context;
}

__attribute__((noinline)) static void end_member(struct lw_runner *runner, void *arg,
                                                 lw_free_fn free_arg, const lw_result *result)
{
    undo_any_swap(runner->worker);
    lw_item_end(runner->worker, result->error);
    lw_member_end(runner->group, (struct lw_member){.arg = arg, .free_arg = free_arg}, *result);
}

static inline void end_if_abandoned(struct member_run *run)
{
    if (!run->has_returned)
        end_member(run->runner, run->arg, run->free_arg, &(lw_result){.error = LW_CANCELLED});
}

static inline void run_member(struct lw_runner *runner, lw_worker *worker,
                              const struct lw_member *member)
{
    bool is_plain = !member->tag;
    lw_item_begin(worker, (union lw_function){.task = member->run}, member->tag);
    __attribute__((cleanup(end_if_abandoned))) struct member_run run = {runner, member->arg,
                                                                        member->free_arg, false};
    lw_result result = member->run(run.arg);
    run.has_returned = true;
    if (lw_unlikely(!is_plain || result.error || result.free_value)) {
        end_member(runner, run.arg, run.free_arg, &result);
        return;
    }
    undo_any_swap(worker);
    lw_item_end_plainly(worker);
    if (run.free_arg)
        run.free_arg(run.arg);
}

static bool steal_member(struct lw_runner *thief, uint64_t unless, struct lw_member *member)
{
    lw_group *group = thief->group;
    /* From the next on, so that thieves spread out. */
    for (struct lw_runner *victim = thief;;) {
        victim = runner_after(victim) ? runner_after(victim) : &group->first_runner;
        if (victim == thief)
            return lw_deque_steal(&group->inbox, unless, member);
        if (lw_deque_steal(&victim->deque, unless, member))
            return true;
    }
}

static bool take_member(struct lw_runner *runner, struct lw_member *member)
{
    /* A drain must finish the members that it began with, which newer ones would bury. */
    if (lw_domain_phase(runner->domain) != LW_PHASE_RUNNING &&
        (lw_deque_steal(&runner->deque, LW_LATE, member) || steal_member(runner, LW_LATE, member)))
        return true;
    const struct lw_member *newest = lw_deque_pop(&runner->deque);
    if (newest)
        *member = *newest;
    return newest || steal_member(runner, 0, member);
}

/* A runner's time on one worker. */
struct turn {
    struct lw_lookout lookout;
    unsigned members; /* that it has decided on, up to MEMBERS_IN_A_TURN */
    struct lw_member next;
};

static bool must_give_way(struct lw_runner *runner, struct turn *turn)
{
    lw_lookout_mark(&turn->lookout, runner->worker);
    enum lw_rivals rivals = lw_worker_rivals(runner->worker, runner->task.level,
                                             lw_load(&runner->group->waiting, LW_RELAXED));
    /* Others may be waiting in a strand, unseen. */
    if (rivals == LW_NO_RIVALS && !lw_lane_strand(runner->task.lane))
        return false;
    lw_lookout_unmark(&turn->lookout);
    bool has_time = lw_slice_has_time(&runner->slice, &runner->group->head_start, runner->worker,
                                      !turn->members && rivals >= LW_QUEUED_RIVALS);
    if (!turn->members)
        return false;
    if (rivals == LW_URGENT_RIVALS) {
        runner->slice.is_interrupted = has_time;
        return true;
    }
    return !has_time && (rivals == LW_QUEUED_RIVALS || turn->members == MEMBERS_IN_A_TURN);
}

/* False when the turn is over. It has no worker only once the group has failed. */
__attribute__((noinline)) static bool decide_on_next(struct lw_runner *runner, struct turn *turn)
{
    while (!(runner->worker && must_give_way(runner, turn)) && take_member(runner, &turn->next)) {
        turn->members += turn->members < MEMBERS_IN_A_TURN;
        if (!lw_scope_is_over(&runner->group->scope))
            return true;
        lw_item_drop(runner->task.lane, turn->next.tag & LW_LATE);
        lw_member_end(runner->group, turn->next, lw_ok(NULL, NULL));
    }
    return false;
}

static void run_members(struct lw_runner *runner, lw_worker *worker)
{
    struct lw_domain *domain = runner->domain;
    struct lw_scope *scope = &runner->group->scope;
    struct turn turn = {0};
    while (decide_on_next(runner, &turn)) {
        const struct lw_member *member = &turn.next;
        do
            run_member(runner, worker, member);
        while (lw_likely(lw_lookout_sees_no_change(&turn.lookout) &&
                         lw_domain_phase(domain) == LW_PHASE_RUNNING && !lw_scope_is_over(scope) &&
                         (member = lw_deque_pop(&runner->deque))));
    }
}

static size_t members_to_run(lw_group *group)
{
    size_t count = lw_deque_size(&group->inbox);
    for (struct lw_runner *runner = &group->first_runner; runner; runner = runner_after(runner))
        count += lw_deque_size(&runner->deque);
    return count;
}

static lw_result call_runner(struct lw_task *task, lw_worker *worker)
{
    struct lw_runner *runner = runner_of(task);
    lw_group *group = runner->group;
    lw_fetch_sub(&group->waiting, 1, LW_RELAXED);
    runner->thread = worker ? &lw_this_thread : NULL;
    runner->worker = worker;
    /* A reload may have added workers since the members were posted. */
    if (worker && members_to_run(group) > 1)
        call_for_help(group);
    __attribute__((cleanup(lw_group_call_end))) struct lw_group_call call;
    lw_group_call_begin(&call, group);
    if (runner->slice.ends)
        lw_slice_resume(&runner->slice, worker);
    run_members(runner, worker);
    if (runner->slice.ends)
        lw_slice_pause(&runner->slice, &group->head_start);
    return lw_ok(NULL, NULL);
}

static void retire_runner(struct lw_runner *runner, struct lw_worklist *list)
{
    lw_group *group = runner->group;
    runner->slice = (struct lw_slice){0};
    lw_deque_restore_fences(&runner->deque);
    lw_lock_latch(&group->latch, LW_RANK_LEAF);
    runner->is_active = false;
    /* Seq_cst: pairs with call_for_any_help(); it sees us gone, or we see its member. */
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
        send_to_lane(runner, runner->slice.is_interrupted, list);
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
    return runner_of(task)->slice.is_interrupted || lw_group_inbox_is_full(runner_of(task)->group);
}

static bool runner_keeps_turn(struct lw_task *task)
{
    return runner_of(task)->goes_ahead;
}

static const struct lw_task_kind runner_kind = {.goes_first = runner_goes_first,
                                                .keeps_turn = runner_keeps_turn,
                                                .call = call_runner,
                                                .finish = finish_runner,
                                                .drop = drop_runner,
                                                .subject = group_of_runner,
                                                .is_guest = true};
