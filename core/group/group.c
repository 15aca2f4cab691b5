/* A group's two ends, and the members that come from outside it. */
#include "group/state.h"
#include "lane/observe.h"

#include <limits.h>

static lw_group *group_of_later(lw_later *later)
{
    return LW_CONTAINER(lw_scope_of(later), lw_group, scope);
}

/* Members from outside */

struct outsider {
    struct lw_task task;
    lw_group *group;
    void *arg;
    lw_free_fn free_arg;
    bool is_queued;
};

_Static_assert(sizeof(struct outsider) <= LW_SMALL_BLOCK_SIZE, "a member fits its block");

static struct outsider *outsider_of(struct lw_task *task)
{
    return LW_CONTAINER(task, struct outsider, task);
}

static struct lw_task *group_of_outsider(struct lw_task *task)
{
    return lw_group_task(outsider_of(task)->group);
}

static bool outsider_is_cancelled(struct lw_task *task)
{
    return lw_scope_is_over(&outsider_of(task)->group->scope);
}

/* Nobody withdraws it when its group is cancelled. It is skipped when its turn comes. */
static bool move_outsider(struct lw_task *task, enum lw_place to)
{
    bool was_queued = outsider_of(task)->is_queued;
    outsider_of(task)->is_queued = to == LW_QUEUED;
    task->flags &= (uint8_t)~LW_TASK_UNSEEN;
    return !was_queued || !outsider_is_cancelled(task);
}

/* Its posts go to the inbox, so if a flood of such members all started in their turns, that would
 * grow with the size of the work. But a drain does first work first, and a strand keeps its order:
 * there the runner goes first instead. */
static enum lw_readiness outsider_readiness(struct lw_task *task)
{
    if (outsider_is_cancelled(task))
        return LW_UNWANTED;
    bool holds_back = lw_group_inbox_is_full(outsider_of(task)->group) &&
                      !lw_lane_strand(task->lane) &&
                      lw_domain_phase(lw_task_domain(task)) == LW_PHASE_RUNNING;
    return holds_back ? LW_NOT_YET : LW_READY;
}

static lw_result call_outsider(struct lw_task *task, lw_worker *worker)
{
    (void)worker;
    __attribute__((cleanup(lw_group_call_end))) struct lw_group_call call;
    lw_group_call_begin(&call, outsider_of(task)->group);
    if (outsider_is_cancelled(task))
        return lw_ok(NULL, NULL);
    return task->fn.task(outsider_of(task)->arg);
}

static void finish_outsider(struct lw_task *task, lw_result result, struct lw_worklist *list)
{
    struct outsider *outsider = outsider_of(task);
    lw_group *group = outsider->group;
    {
        LW_RESTORE_ROLE_AFTER_SCOPE;
        lw_role_take_on(task);
        lw_member_end(group,
                      (struct lw_member){.arg = outsider->arg, .free_arg = outsider->free_arg},
                      result);
    }
    lw_job_leave(task);
    lw_task_free(task, LW_SMALL_BLOCK);
    lw_scope_leave(&group->scope, list);
}

static void finish_unrun_outsider(struct lw_step *step, struct lw_worklist *list)
{
    struct lw_task *task = lw_task_of_step(step);
    finish_outsider(task, (lw_result){.error = task->error}, list);
}

static void drop_outsider(struct lw_task *task, int error, struct lw_worklist *list)
{
    task->error = error;
    lw_worklist_add_call(list, &task->step, finish_unrun_outsider);
}

static void finish_skipped_outsider(struct lw_step *step, struct lw_worklist *list)
{
    lw_observe_cancel(lw_task_of_step(step));
    finish_outsider(lw_task_of_step(step), (lw_result){.error = LW_CANCELLED}, list);
}

static bool forget_outsider(struct lw_task *task, struct lw_worklist *list)
{
    lw_worklist_add_call(list, &task->step, finish_skipped_outsider);
    return false;
}

static const struct lw_task_kind outsider_kind = {.move = move_outsider,
                                                  .forget = forget_outsider,
                                                  .readiness = outsider_readiness,
                                                  .call = call_outsider,
                                                  .finish = finish_outsider,
                                                  .drop = drop_outsider,
                                                  .subject = group_of_outsider,
                                                  .is_cancelled = outsider_is_cancelled};

/* With only_if_room, a full lane is LW_REJECTED, and no refusal. */
static lw_status post_from_outside(lw_group *group, struct lw_member member, bool only_if_room)
{
    if (lw_scope_is_over(&group->scope))
        return LW_CANCELLED;
    struct lw_task *own = lw_group_task(group);
    lw_context *context = lw_context_or_that_of(own);
    struct outsider *outsider = lw_task_alloc(LW_SMALL_BLOCK, context);
    if (!outsider)
        return LW_NO_MEMORY;
    lw_task_init(&outsider->task, &outsider_kind, own->lane, own->level);
    lw_task_keep_context(&outsider->task, context);
    outsider->task.fn.task = member.run;
    outsider->task.flags |= LW_TASK_UNSEEN;
    outsider->is_queued = false;
    outsider->group = group;
    outsider->arg = member.arg;
    outsider->free_arg = member.free_arg;
    lw_store(&group->has_had_posts, true, LW_RELAXED);
    lw_scope_enter(&group->scope);

    struct lw_worklist list = {0};
    lw_status status = only_if_room ? lw_task_offer_if_room(&outsider->task, &list)
                                    : lw_task_submit(&outsider->task, false, &list);
    if (status != LW_OK) {
        lw_job_leave(&outsider->task);
        lw_task_free(&outsider->task, LW_SMALL_BLOCK);
        lw_scope_leave(&group->scope, &list);
    }
    lw_worklist_run(&list);
    return status;
}

static bool is_member_of(lw_group *group)
{
    struct lw_task *running = lw_this_thread.role.task;
    return running && (lw_runner_group_of(running) == group ||
                       (running->kind == &outsider_kind && outsider_of(running)->group == group));
}

struct work_search {
    struct lw_search search;
    struct lw_task *sought;
};

static enum lw_visit look_for_work(struct lw_search *search, lw_later *later, uint64_t state,
                                   lw_later *from)
{
    (void)state, (void)from;
    struct lw_task *sought = LW_CONTAINER(search, struct work_search, search)->sought;
    return lw_later_task(later) == sought ? LW_FOUND : LW_GO_ON;
}

/* Is it work of a Later that was added? That takes a search of them all. */
static bool works_for_added_later(lw_group *group, struct lw_task *running)
{
    struct lw_worklist list = {0};
    struct work_search work = {{.visit = look_for_work, .list = &list, .visits_left = LONG_MAX},
                               lw_task_subject(running)};
    bool found = lw_later_search(lw_scope_later(&group->scope), NULL, &work.search);
    lw_worklist_run(&list);
    return found;
}

static inline lw_status spawn_member(lw_group *group, struct lw_domain *domain,
                                     struct lw_member member)
{
    return lw_member_needs_attending(group, domain) ? lw_group_spawn_attended(group, member)
                                                    : lw_group_spawn(group, member);
}

/* For a caller that was not posted to the group. */
static lw_status post_for_other(lw_group *group, struct lw_member member)
{
    struct lw_task *running = lw_this_thread.role.task;
    if (!running || !lw_load(&group->has_had_laters, LW_RELAXED))
        return post_from_outside(group, member, false);
    /* Only members may use a closed group. Until then the search is put off while there is room. */
    if (!lw_load(&group->is_closed, LW_RELAXED)) {
        lw_status status = post_from_outside(group, member, true);
        if (status == LW_OK || status == LW_NO_MEMORY || status == LW_CANCELLED)
            return status;
        if (!works_for_added_later(group, running))
            return post_from_outside(group, member, false);
    }
    lw_store(&group->has_had_posts, true, LW_RELAXED);
    return spawn_member(group, lw_task_domain(lw_group_task(group)), member);
}

lw_status lw_group_post_slowly(lw_group *group, lw_task_fn run, void *arg, lw_free_fn free_arg)
{
    if (!group || !run)
        return LW_INVALID;
    struct lw_domain *domain = lw_task_domain(lw_group_task(group));
    if (lw_domain_is_forked(domain))
        return LW_CLOSED;
    struct lw_member member = {run, arg, free_arg,
                               lw_domain_phase(domain) == LW_PHASE_RUNNING ? 0 : LW_LATE};
    return is_member_of(group) ? spawn_member(group, domain, member)
                               : post_for_other(group, member);
}

/* Laters that are added. The group follows each, and has a reference to the follower while that is
 * on its list. */

struct adoptee {
    struct lw_follower follower;
    struct lw_node node;
    lw_group *group; /* NULL once it has left */
};

_Static_assert(sizeof(struct adoptee) <= LW_LARGEST_TASK, "an added Later fits its block");

static struct adoptee *adoptee_of(lw_later *later)
{
    return LW_CONTAINER(lw_follower_of(later), struct adoptee, follower);
}

static lw_later *later_of_node(struct lw_node *node)
{
    return lw_follower_later(&LW_CONTAINER(node, struct adoptee, node)->follower);
}

static void finish_adoptee(struct lw_step *step, struct lw_worklist *list)
{
    lw_later *later = lw_later_of_step(step);
    lw_later *source = lw_follower_input(later);
    if (lw_later_outcome(source).error)
        lw_scope_fail_as(&adoptee_of(later)->group->scope, source, list);
    lw_later_finish(later, lw_ok(NULL, NULL), list);
}

static void fire_adoptee(struct lw_link *link, bool source_has_stopped, struct lw_worklist *list)
{
    lw_later *later = link->target;
    if (lw_link_take_over(link, source_has_stopped, list))
        lw_worklist_add(list, &lw_later_task(later)->step, finish_adoptee);
}

static void release_adoptee(lw_later *later, struct lw_worklist *list)
{
    struct adoptee *adoptee = adoptee_of(later);
    lw_group *group = adoptee->group;
    if (!group)
        return;
    adoptee->group = NULL;
    lw_lock_latch(&group->latch, LW_RANK_LEAF);
    if (group->to_cancel == &adoptee->node)
        group->to_cancel = adoptee->node.next;
    lw_dlist_remove(&group->added, &adoptee->node);
    lw_unlock_latch(&group->latch, LW_RANK_LEAF);
    lw_later_let_go(later, LW_REF, list);
    /* Release: pairs with lw_group_abandon(). Unmodelled: no check abandons a group. */
    lw_fetch_sub(&group->unstopped, 1, LW_RELEASE);
    lw_scope_leave(&group->scope, list);
}

static const struct lw_later_kind adoptee_kind = {.task = {LW_LATER_TASK},
                                                  .size = LW_LARGE_BLOCK,
                                                  .is_follower = true,
                                                  .fire = fire_adoptee,
                                                  .release = release_adoptee};

static void cancel_adoptee(lw_later *later, struct lw_worklist *list)
{
    (void)lw_later_force(later, LW_CANCELLED, LW_OWNED, list);
    lw_later_let_go(later, LW_REF, list);
}

lw_status lw_group_add(lw_group *group, lw_later *later)
{
    if (!group || !later)
        return LW_INVALID;
    if (lw_domain_is_forked(lw_task_domain(lw_group_task(group))))
        return LW_CLOSED;
    /* The group is its dependent, so that a deadline passes through it. */
    lw_later *follower = lw_follower_new(&adoptee_kind, later, NULL, LW_DEPENDENT);
    if (!follower)
        return LW_NO_MEMORY;
    struct adoptee *adoptee = adoptee_of(follower);
    struct lw_link *input = &adoptee->follower.input;
    struct lw_worklist list = {0};
    lw_store(&group->has_had_laters, true, LW_RELAXED);
    adoptee->group = group;
    lw_scope_enter(&group->scope);
    lw_fetch_add(&group->unstopped, 1, LW_RELAXED);
    lw_link_depend(input, &list);

    lw_lock_latch(&group->latch, LW_RANK_LEAF);
    bool is_over = lw_scope_is_over(&group->scope);
    lw_dlist_append(&group->added, &adoptee->node);
    if (!group->to_cancel && !is_over)
        group->to_cancel = &adoptee->node;
    lw_unlock_latch(&group->latch, LW_RANK_LEAF);
    if (is_over)
        cancel_adoptee(lw_ref(follower), &list);
    /* The latch orders this with next_added(); a timeout finds the Later, or we see its deadline.
     */
    else if (lw_load(&lw_group_task(group)->deadline, LW_RELAXED) != LW_FOREVER)
        lw_later_spread_deadline(follower, lw_scope_later(&group->scope), &list);
    lw_link_subscribe(input, &list);
    lw_worklist_run(&list);
    return LW_OK;
}

/* The group */

/* Posted members look for themselves whether it is over. */
static bool withdraw_group(lw_later *later, uint64_t state, struct lw_worklist *list)
{
    (void)state;
    lw_group *group = group_of_later(later);
    while (!lw_domain_is_forked(lw_task_domain(lw_group_task(group)))) {
        lw_lock_latch(&group->latch, LW_RANK_LEAF);
        struct lw_node *node = group->to_cancel;
        lw_later *adoptee = node ? lw_ref(later_of_node(node)) : NULL;
        group->to_cancel = node ? node->next : NULL;
        lw_unlock_latch(&group->latch, LW_RANK_LEAF);
        if (!adoptee)
            break;
        cancel_adoptee(adoptee, list);
    }
    return true;
}

static void release_group(lw_later *later, struct lw_worklist *list)
{
    (void)list;
    lw_runners_free(group_of_later(later));
}

static lw_lane *lane_of_group(lw_later *later, uint64_t state, size_t index)
{
    (void)state;
    bool has_had_posts = lw_load(&group_of_later(later)->has_had_posts, LW_RELAXED);
    return !index && has_had_posts ? lw_later_task(later)->lane : NULL;
}

/* If previous has left meanwhile, this starts again, so as to miss none. */
static lw_later *next_added(lw_later *later, lw_later *previous)
{
    lw_group *group = group_of_later(later);
    if (lw_domain_is_forked(lw_task_domain(lw_group_task(group))))
        return NULL;
    lw_lock_latch(&group->latch, LW_RANK_LEAF);
    struct lw_node *node = previous && lw_dlist_has(&group->added, &adoptee_of(previous)->node)
                               ? adoptee_of(previous)->node.next
                               : group->added.first;
    lw_later *next = node ? lw_ref(later_of_node(node)) : NULL;
    lw_unlock_latch(&group->latch, LW_RANK_LEAF);
    return next;
}

static const struct lw_later_kind group_kind = {
    LW_SCOPE_KIND, .next_source = next_added, .withdraw = withdraw_group, .release = release_group,
    .needed_lane = lane_of_group};

lw_group *lw_group_new(lw_lane *lane, lw_priority priority)
{
    lw_group *group =
        lane && lw_priority_is_valid(priority)
            ? lw_scope_new(&group_kind, sizeof *group, lane, lw_level_of(priority), NULL, NULL)
            : NULL;
    if (!group)
        return NULL;
    group->context = lw_task_context(lw_group_task(group));
    lw_deque_init(&group->inbox);
    lw_runner_init(&group->first_runner, group);
    return group;
}

void lw_group_cancel(lw_group *group)
{
    if (group)
        lw_cancel(lw_scope_later(&group->scope));
}

lw_later *lw_group_close(lw_group *group)
{
    if (!group)
        return lw_later_failed(LW_INVALID, "the group is NULL");
    struct lw_worklist list = {0};
    lw_store(&group->is_closed, true, LW_RELAXED);
    lw_scope_leave(&group->scope, &list);
    lw_worklist_run(&list);
    return lw_scope_later(&group->scope);
}
