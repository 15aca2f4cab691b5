/* Accepted work: whatever an admitted job leads to. It is never refused for want of room; it waits
 * on a list, ahead of new work, and meanwhile presses on the lane where its job began. */
#include "lane/internal.h"

#include <inttypes.h>

enum {
    MOST_WAITING_REFUSALS = 1 << 20,
    MOST_LATECOMERS =
        1024 /* after the drain, or a stream of refused posts would never let it end */
};

bool lw_lane_add_waiting(lw_lane *lane, struct lw_task *task)
{
    if (task->lane == lane)
        lw_task_stamp_arrival(task);
    (void)lw_lane_use_level(lane, task->level); /* for lw_worker_rivals() */
    bool listed = lw_task_list(task, &lane->waiting[task->level], LW_ON_WAITING_LIST);
    lane->waiting_count += listed;
    return listed;
}

static struct lw_task *first_waiting(lw_lane *lane)
{
    int level = LW_PRIORITY_COUNT - 1;
    while (!lane->waiting[level].first)
        level--;
    return lw_task_of_node(lane->waiting[level].first);
}

void lw_lane_promote(lw_lane *lane, struct lw_worklist *list)
{
    for (uint64_t ticket; lane->waiting_count;) {
        struct lw_task *task = first_waiting(lane);
        if (!lw_lane_admit(lane, LW_ACCEPTED_WORK, task, &ticket))
            return;
        lw_dlist_remove(&lane->waiting[task->level], &task->node);
        lane->waiting_count--;
        lw_entry entry = lw_entry_of_listed(task);
        if (!lw_task_move(task, LW_QUEUED)) {
            lw_release(&lane->admission);
            continue;
        }
        lw_burden_lift(lw_task_unlist(task, list), list);
        lw_lane_enqueue_stamped(lane, task->level, &entry);
    }
}

static lw_status refusal_of(const lw_lane *lane, const struct lw_task *task)
{
    switch (lane->phase) {
    case LW_LANE_OPEN:
    case LW_LANE_DRAINING:
        return LW_OK;
    case LW_LANE_REMOVED:
        /* A repeat could keep the lane from ever going idle. */
        return task->kind->is_repeat ? LW_CLOSED : LW_OK;
    case LW_LANE_DISCARDING:
        return task->kind->is_callback ? LW_OK : LW_CANCELLED;
    default:
        return LW_CLOSED;
    }
}

static bool keeps_turn(lw_lane *lane, struct lw_task *task)
{
    if (lw_unlikely(task->kind->keeps_turn) && task->kind->keeps_turn(task))
        return true;
    return lw_unlikely(lw_load(&lane->shedder.haste, LW_RELAXED)) && lw_lane_hurries(lane, task);
}

/* More urgent work on the waiting list gets room only when a worker takes from a FIFO. */
static bool may_go_to_front(lw_lane *lane, struct lw_task *task)
{
    return keeps_turn(lane, task) &&
           (!lane->waiting_count || first_waiting(lane)->level <= task->level);
}

/* Lists the task, unless it is refused or *admitted. Listing it needlessly would make a lane with
 * room look full to new work for a moment. */
static lw_status admit_or_list(lw_lane *lane, struct lw_task *task, bool *admitted,
                               uint64_t *ticket, struct lw_worklist *list)
{
    lw_lane_lock(lane);
    lw_status status = refusal_of(lane, task);
    if (status != LW_OK) {
        if (task->kind->is_callback ? lane->is_main : status == LW_CANCELLED)
            lw_count_cut_off(lane->head.domain, task);
    } else if (may_go_to_front(lane, task)) {
        if (task->lane == lane)
            lw_task_stamp_arrival(task);
        if (!lw_aside_add(lane, task, LW_ON_DISPLACED_LIST))
            status = LW_CANCELLED;
    } else if (lw_task_is_weightless(task)) {
        lw_task_stamp_arrival(task);
        if (!lw_aside_add(lane, task, task->kind->is_guest ? LW_ON_GUEST_LIST : LW_ON_REFUSAL_LIST))
            status = LW_CANCELLED;
    } else if (!lane->waiting_count && lw_lane_admit(lane, LW_ACCEPTED_WORK, task, ticket)) {
        *admitted = true;
    } else if (lw_lane_add_waiting(lane, task)) {
        lw_lane_serve(lane, list);
    } else {
        status = LW_CANCELLED;
    }
    lw_lane_unlock(lane);
    return status;
}

static lw_status enter_root(lw_lane *lane, struct lw_task *task, struct lw_worklist *list)
{
    if (lw_unlikely(!lw_load(&lane->has_had_accepted_work, LW_RELAXED)))
        lw_store(&lane->has_had_accepted_work, true, LW_RELAXED);
    uint64_t ticket;
    bool admitted = !lw_task_is_weightless(task) && !keeps_turn(lane, task) &&
                    lw_admit(&lane->admission, 1, LW_ACCEPTED_WORK,
                             LW_ADMIT_LOCKED | LW_ADMIT_WAITING, &ticket);
    if (lw_likely(admitted)) {
        lw_count_admitted(lane, task);
    } else {
        lw_status status = admit_or_list(lane, task, &admitted, &ticket, list);
        if (!admitted)
            return status;
    }
    int level = task->level;
    lw_entry entry = lw_entry_of_task(task);
    /* Whether a strand's post is timed was settled when it arrived. */
    if (task->kind->is_post && task->lane != lane)
        entry = lw_entry_of_listed(task);
    else
        lw_lane_stamp_entry(lane, level, &entry, ticket);
    if (lw_unlikely(!lw_task_move(task, LW_QUEUED))) {
        lw_lane_room_freed(lane, lw_release(&lane->admission), list);
        return LW_CANCELLED;
    }
    lw_lane_enqueue_stamped(lane, level, &entry);
    return LW_OK;
}

/* The task has passed so many of its strands. */
static lw_status accept_from(struct lw_task *task, unsigned nesting, struct lw_worklist *list)
{
    if (lw_domain_is_forked(lw_task_domain(task)))
        return LW_CLOSED;
    if (lw_unlikely(lw_lane_strand(task->lane))) {
        enum lw_passage passage = lw_strands_pass(task, nesting, list);
        if (passage != LW_PASSED)
            return passage == LW_STOPPED ? LW_OK : LW_CANCELLED;
    }
    lw_status status = enter_root(lw_lane_root(task->lane), task, list);
    if (lw_unlikely(status != LW_OK))
        lw_strands_leave(task, LW_DEEPEST_STRAND, list);
    return status;
}

lw_status lw_lane_accept(struct lw_task *task, struct lw_worklist *list)
{
    return accept_from(task, 0, list);
}

/* For a task that did not get in. */
static void count_turned_away(struct lw_task *task, lw_status status, struct lw_worklist *list)
{
    lw_lane *lane = lw_lane_root(task->lane);
    if (task->kind->is_guest || lw_domain_is_forked(lane->head.domain))
        return;
    bool was_cancelled = task->kind->move && task->kind->is_cancelled(task);
    if (task->flags & LW_TASK_COUNTED)
        lw_observe_cancel(task);
    else
        lw_observe_turned_away(task, was_cancelled ? LW_OK : status);
    if (was_cancelled)
        lw_count_offered(lane, task);
    lw_count(task->flags & LW_TASK_COUNTED ? &lw_tally_of(lane, lw_task_is_late(task))->cancelled
                                           : &lane->counts.rejected);
    lw_lane_check_idle(lane, list);
}

lw_status lw_lane_accept_or_count(struct lw_task *task, struct lw_worklist *list)
{
    lw_status status = accept_from(task, 0, list);
    if (lw_unlikely(status != LW_OK))
        count_turned_away(task, status, list);
    return status;
}

/* Where the running task's job began, or NULL. For a plain post that is the lane it runs on. */
static lw_lane *origin_of_running(struct lw_domain *domain)
{
    const struct lw_role *role = &lw_this_thread.role;
    lw_lane *began = role->task ? lw_task_origin_lane(role->task) : NULL;
    if (began || role->lane)
        return began ? began : lw_lane_root(role->lane);
    return role->works_for == domain && lw_thread_is_main() ? domain->main_lane : NULL;
}

lw_status lw_lane_accept_repost(struct lw_task *task, struct lw_worklist *list)
{
    lw_lane *began = origin_of_running(lw_task_domain(task));
    if (began && lw_lane_domain(began) == lw_task_domain(task))
        lw_store(&task->origin, &began->origin, LW_RELAXED);
    if (task->flags & LW_TASK_GENERATION)
        lw_task_set_generation(task, LW_LATE);
    return lw_lane_accept_or_count(task, list);
}

static void enter_from(struct lw_task *task, unsigned nesting, struct lw_worklist *list)
{
    LW_CHECK(lw_holds_no_lock());
    lw_status status = accept_from(task, nesting, list);
    if (lw_likely(status == LW_OK))
        return;
    count_turned_away(task, status, list);
    task->kind->drop(task, status, list);
}

void lw_task_enter(struct lw_task *task, struct lw_worklist *list)
{
    LW_KEEP_DOMAIN_IN_SCOPE(lw_task_domain(task));
    enter_from(task, 0, list);
}

/* How many of its strands a listed task has passed. */
static unsigned strands_passed(const struct lw_task *task)
{
    return task->list >= LW_ON_STRAND_LIST ? task->list - LW_ON_STRAND_LIST : LW_DEEPEST_STRAND;
}

static void resume_task(struct lw_step *step, struct lw_worklist *list)
{
    struct lw_task *task = lw_task_of_step(step);
    if (!lw_task_has_lane(task)) {
        lw_task_run_here(task, list);
        return;
    }
    LW_KEEP_DOMAIN_IN_SCOPE(lw_task_domain(task));
    lw_lane *lane = lw_lane_root(task->lane);
    struct lw_burden burden = lw_task_unlist(task, list);
    struct lw_domain *pressed =
        burden.presses_on ? lw_domain_ref(lw_lane_domain(burden.presses_on)) : NULL;
    enter_from(task, task->list == LW_ON_JOB_LIST ? 0 : strands_passed(task) + 1, list);
    lw_burden_lift(burden, list);
    if (pressed)
        lw_domain_unref(pressed);
    lw_lane_check_idle(lane, list);
}

bool lw_task_resume(struct lw_task *task, struct lw_worklist *list)
{
    bool held = lw_task_move(task, LW_HELD);
    if (held)
        lw_worklist_add(list, &task->step, resume_task);
    return held;
}

void lw_task_leave_lists(struct lw_task *task, struct lw_worklist *list)
{
    lw_lane *lane = lw_lane_root(task->lane);
    lw_burden_lift(lw_task_unlist(task, list), list);
    if (task->list != LW_ON_JOB_LIST)
        lw_strands_leave(task, strands_passed(task), list);
    lw_lane_review(lane, list);
}

static void end_unlisted(struct lw_task *task, struct lw_worklist *list)
{
    if (!lw_task_has_lane(task))
        return;
    lw_lane *lane = lw_lane_root(task->lane);
    lw_observe_cancel(task);
    if (!task->kind->is_guest)
        lw_count(&lw_tally_of(lane, lw_task_is_late(task))->cancelled);
    lw_task_leave_lists(task, list);
}

static void cut_off_task(struct lw_step *step, struct lw_worklist *list)
{
    struct lw_task *task = lw_task_of_step(step);
    lw_count_cut_off(lw_task_domain(task), task);
    end_unlisted(task, list);
    task->kind->drop(task, LW_CANCELLED, list);
}

bool lw_task_cut_off(struct lw_task *task, struct lw_worklist *list)
{
    bool held = lw_task_move(task, LW_HELD);
    if (held)
        lw_worklist_add(list, &task->step, cut_off_task);
    return held;
}

static void refund_room(lw_lane *lane, struct lw_task *task, struct lw_worklist *list)
{
    if (!lw_admission_reserve_dead(&lane->admission))
        return;
    if (!task->kind->refund(task)) {
        lw_admission_forget_dead(&lane->admission);
        return;
    }
    lw_count(&lw_tally_of(lane, lw_task_is_late(task))->cancelled);
    /* Its strand's next need not wait until a worker comes to the dead entry. */
    lw_strands_leave(task, LW_DEEPEST_STRAND, list);
    lw_lane_room_given_back(lane, lw_release(&lane->admission), list);
}

/* Whoever had the list may have come upon the task, and taken it off already. */
static void take_off_lanes_list(lw_lane *lane, struct lw_task *task)
{
    lw_lane_lock(lane);
    if (task->list == LW_ON_WAITING_LIST)
        lane->waiting_count -= lw_dlist_remove_if_there(&lane->waiting[task->level], &task->node);
    else if (task->list == LW_IN_LINE)
        lw_line_withdraw(lane, task);
    else if (task->list == LW_ON_IDLE_LIST)
        (void)lw_dlist_remove_if_there(&lane->idle_watchers, &task->node);
    else if (lw_dlist_has(lw_aside_list(lane, task->list, task->level), &task->node))
        lw_aside_remove(lane, task);
    lw_lane_unlock(lane);
}

static void take_off_strands_list(struct lw_task *task, struct lw_worklist *list)
{
    lw_lane *strand = task->lane;
    unsigned first = task->list >= LW_ON_STRAND_LIST ? LW_ON_STRAND_LIST : LW_ON_STRAND_LINE;
    for (unsigned name = first; name < task->list; name++)
        strand = lw_lane_parent(strand);
    (void)lw_lane_strand(strand)->withdraw(strand, task, list);
}

void lw_task_withdraw(struct lw_task *task, enum lw_place from, struct lw_worklist *list)
{
    LW_CHECK(lw_holds_no_lock() && (from == LW_QUEUED || from == LW_LISTED));
    if (task->lane && lw_domain_is_forked(lw_task_domain(task)))
        return;
    if (from == LW_QUEUED) {
        lw_observe_cancel(task);
        refund_room(lw_lane_root(task->lane), task, list);
        return;
    }
    if (task->list == LW_ON_JOB_LIST)
        lw_job_withdraw(task);
    else if (task->list >= LW_ON_STRAND_IDLE_LIST)
        take_off_strands_list(task, list);
    else
        take_off_lanes_list(lw_lane_root(task->lane), task);

    if (task->list < LW_IN_LINE || task->list >= LW_ON_STRAND_LIST)
        end_unlisted(task, list);
    else
        lw_lane_review(lw_lane_root(task->lane), list);
}

bool lw_lane_is_full_of_refusals(lw_lane *lane)
{
    return lw_load(&lw_lane_root(lane)->counts.refusals, LW_RELAXED) >= MOST_WAITING_REFUSALS;
}

lw_status lw_lane_take_refusal(lw_lane *lane)
{
    lane = lw_lane_root(lane);
    bool is_too_late = lw_domain_phase(lane->head.domain) == LW_PHASE_DISCARDING &&
                       lw_fetch_add(&lane->aside.latecomers, 1, LW_RELAXED) >= MOST_LATECOMERS;
    if (!is_too_late && !lw_lane_is_full_of_refusals(lane))
        return LW_OK;
    lw_count(&lane->counts.rejected);
    uint64_t withheld;
    if (lw_log_limit_allows(&lane->lost_refusals, &withheld))
        lw_log(LW_LOG_ERROR, "lane \"%s\" %s, so %" PRIu64 " more could not be added", lane->name,
               is_too_late ? "has drained, and takes no more callbacks of refused work"
                           : "has its limit of callbacks of refused work waiting",
               withheld + 1);
    return is_too_late ? LW_CLOSED : LW_NO_MEMORY;
}
