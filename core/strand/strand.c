/* A strand: a lane with no threads, which lets at most width of its tasks into its parent at once.
 *
 * The rest wait on its list, in arrival order, and press on the lanes where their jobs began; new
 * work that names the strand began on its root, so that is how it counts against the capacity. Only
 * one task at a time is on its way to a worker, so they start in order whatever their priorities.
 */
#include "base/lock.h"
#include "lane/lane.h"

#include <laneway/strand.h>

#include <stdlib.h>

struct strand {
    struct lw_lane_head head;
    struct lw_latch latch; /* covers the rest */
    bool is_entering;      /* a task has a slot, and has not started */
    uint32_t slots_taken;
    uint32_t capacity; /* 0 for half of the room that others leave */
    size_t share;      /* its tasks that have not started, and places reserved for more */
    size_t refs;       /* its handle's, and those of tasks that name it */
    union {
        struct lw_dlist tasks;
        struct lw_step freeing;
    };
    struct lw_dlist line, idle_watchers;
};

/* With malloc's own word, 128 bytes. */
_Static_assert(sizeof(struct strand) <= 120, "an idle strand is small");

static lw_lane *lane_of(struct strand *strand)
{
    return (lw_lane *)(void *)&strand->head;
}

static struct strand *enter_strand(lw_lane *lane)
{
    struct strand *strand = LW_CONTAINER(lw_head_of(lane), struct strand, head);
    lw_lock_latch(&strand->latch, LW_RANK_STRAND);
    return strand;
}

/* True if nothing can reach it any more. */
static bool leave_strand(struct strand *strand)
{
    bool is_done = !strand->refs && !strand->slots_taken && !strand->share &&
                   !strand->tasks.first && !strand->line.first;
    lw_unlock_latch(&strand->latch, LW_RANK_STRAND);
    return is_done;
}

static void free_strand(struct lw_step *step, struct lw_worklist *list)
{
    (void)list;
    struct strand *strand = LW_CONTAINER(step, struct strand, freeing);
    lw_lane *parent = lw_lane_parent(lane_of(strand));
    free(strand);
    lw_lane_unref(parent);
}

/* The room that the others leave is what is free, and what it holds itself. */
static bool has_place(struct strand *strand)
{
    if (strand->capacity)
        return strand->share < strand->capacity;
    return !strand->share ||
           (int64_t)strand->share + 2 <= lw_lane_free_room(lw_lane_root(lane_of(strand)));
}

static bool has_free_slot(struct strand *strand)
{
    return !strand->is_entering && strand->slots_taken < lw_lane_width(lane_of(strand));
}

static bool strand_is_idle(const struct strand *strand)
{
    return !strand->slots_taken && !strand->tasks.first;
}

static void take_slot(struct strand *strand)
{
    strand->slots_taken++;
    strand->is_entering = true;
}

static void answer_all(struct lw_dlist *watchers, lw_status status, struct lw_worklist *list)
{
    while (watchers->first) {
        struct lw_node *node = watchers->first;
        lw_dlist_remove(watchers, node);
        (void)lw_watcher_answer(lw_task_of_node(node), status, list);
    }
}

/* Acts on whatever has changed, and leaves. */
static void advance_and_leave(struct strand *strand, struct lw_worklist *list)
{
    while (strand->tasks.first && has_free_slot(strand)) {
        struct lw_task *task = lw_task_of_node(strand->tasks.first);
        bool took_share = !lw_task_is_weightless(task);
        lw_dlist_remove(&strand->tasks, &task->node);
        if (lw_task_resume(task, list))
            take_slot(strand);
        else
            strand->share -= took_share;
    }
    if (strand->line.first && has_place(strand))
        answer_all(&strand->line, LW_OK, list);
    if (strand_is_idle(strand))
        answer_all(&strand->idle_watchers, LW_OK, list);
    /* Not at once: the caller may still be dropping a post, which has no reference to it. */
    if (lw_unlikely(leave_strand(strand)))
        lw_worklist_add(list, &strand->freeing, free_strand);
}

/* In the child of a fork the latch may be held, so nothing is counted or freed there. */
static void change_refs(lw_lane *lane, size_t change)
{
    if (lw_domain_is_forked(lw_lane_domain(lane)))
        return;
    struct strand *strand = enter_strand(lane);
    strand->refs += change;
    if (leave_strand(strand))
        free_strand(&strand->freeing, NULL);
}

static void ref_strand(lw_lane *lane)
{
    change_refs(lane, 1);
}

static void unref_strand(lw_lane *lane)
{
    change_refs(lane, (size_t)-1);
}

static bool reserve_place(lw_lane *lane)
{
    struct strand *strand = enter_strand(lane);
    bool has_one = has_place(strand);
    strand->share += has_one;
    leave_strand(strand);
    return has_one;
}

static void unreserve_place(lw_lane *lane, struct lw_worklist *list)
{
    struct strand *strand = enter_strand(lane);
    LW_CHECK(strand->share > 0);
    strand->share--;
    advance_and_leave(strand, list);
}

static bool strand_is_full(lw_lane *lane)
{
    struct strand *strand = enter_strand(lane);
    bool is_full = !has_place(strand);
    leave_strand(strand);
    return is_full;
}

static enum lw_passage pass_strand(lw_lane *lane, struct lw_task *task, unsigned nesting)
{
    bool has_reserved = nesting == 0 && task->flags & LW_TASK_BEGINS_JOB;
    bool takes_share = !has_reserved && !lw_task_is_weightless(task);
    struct strand *strand = enter_strand(lane);
    enum lw_passage passage = LW_PASSED;
    if (!strand->tasks.first && has_free_slot(strand))
        take_slot(strand);
    else if (lw_task_list(task, &strand->tasks, LW_ON_STRAND_LIST + nesting))
        passage = LW_STOPPED;
    else
        passage = LW_TOO_LATE;
    strand->share += takes_share && passage != LW_TOO_LATE;
    leave_strand(strand);
    return passage;
}

static void start_in_strand(lw_lane *lane, bool took_share, struct lw_worklist *list)
{
    struct strand *strand = enter_strand(lane);
    LW_CHECK(strand->is_entering && strand->share >= took_share);
    strand->is_entering = false;
    strand->share -= took_share;
    advance_and_leave(strand, list);
}

static void end_in_strand(lw_lane *lane, struct lw_worklist *list)
{
    struct strand *strand = enter_strand(lane);
    LW_CHECK(strand->slots_taken > 0);
    strand->slots_taken--;
    advance_and_leave(strand, list);
}

static bool watch_strand(lw_lane *lane, struct lw_task *watcher, bool for_idle)
{
    struct strand *strand = enter_strand(lane);
    bool waits = for_idle ? !strand_is_idle(strand) : !has_place(strand);
    if (waits) {
        watcher->list = for_idle ? LW_ON_STRAND_IDLE_LIST : LW_ON_STRAND_LINE;
        (void)lw_task_move(watcher, LW_LISTED); /* nobody has seen it, to cancel it */
        lw_dlist_append(for_idle ? &strand->idle_watchers : &strand->line, &watcher->node);
    }
    leave_strand(strand);
    return waits;
}

static bool withdraw_from_strand(lw_lane *lane, struct lw_task *task, struct lw_worklist *list)
{
    struct strand *strand = enter_strand(lane);
    struct lw_dlist *from = task->list == LW_ON_STRAND_LINE        ? &strand->line
                            : task->list == LW_ON_STRAND_IDLE_LIST ? &strand->idle_watchers
                                                                   : &strand->tasks;
    /* A blocked producer cannot be cancelled, so once answered its node may be a step. */
    bool was_there = false;
    if (task->kind->move)
        was_there = lw_dlist_has(from, &task->node);
    else
        for (struct lw_node *node = from->first; node && !was_there; node = node->next)
            was_there = node == &task->node;
    if (was_there) {
        lw_dlist_remove(from, &task->node);
        strand->share -= from == &strand->tasks && !lw_task_is_weightless(task);
    }
    advance_and_leave(strand, list);
    return was_there;
}

static void discard_in_strand(lw_lane *lane, struct lw_worklist *list)
{
    struct strand *strand = enter_strand(lane);
    for (struct lw_node *node = strand->tasks.first, *next; node; node = next) {
        next = node->next;
        struct lw_task *task = lw_task_of_node(node);
        if (task->kind->is_callback)
            continue;
        lw_dlist_remove(&strand->tasks, node);
        strand->share -= !lw_task_is_weightless(task);
        (void)lw_task_cut_off(task, list);
    }
    answer_all(&strand->line, LW_CLOSED, list);
    answer_all(&strand->idle_watchers, LW_CANCELLED, list);
    leave_strand(strand);
}

static const struct lw_strand_kind strand_kind = {.ref = ref_strand,
                                                  .unref = unref_strand,
                                                  .reserve = reserve_place,
                                                  .unreserve = unreserve_place,
                                                  .is_full = strand_is_full,
                                                  .pass = pass_strand,
                                                  .start = start_in_strand,
                                                  .end = end_in_strand,
                                                  .watch = watch_strand,
                                                  .withdraw = withdraw_from_strand,
                                                  .discard = discard_in_strand};

lw_lane *lw_strand_new(lw_lane *parent, unsigned width)
{
    unsigned nesting = 0;
    for (lw_lane *above = parent; above; above = lw_lane_parent(above))
        nesting++;
    struct strand *strand =
        parent && width && nesting <= LW_DEEPEST_STRAND ? malloc(sizeof *strand) : NULL;
    if (!strand)
        return NULL;
    lw_lane_ref(parent);
    *strand = (struct strand){.refs = 1};
    lw_head_init(&strand->head, &strand_kind, parent, width);
    return lane_of(strand);
}

lw_status lw_strand_set_capacity(lw_lane *strand, size_t capacity)
{
    if (!strand || !lw_lane_strand(strand) || capacity > UINT32_MAX)
        return LW_INVALID;
    if (lw_domain_is_forked(lw_lane_domain(strand)))
        return LW_CLOSED;
    struct lw_worklist list = {0};
    struct strand *entered = enter_strand(strand);
    entered->capacity = (uint32_t)capacity;
    advance_and_leave(entered, &list);
    lw_worklist_run(&list);
    return LW_OK;
}

void lw_strand_close(lw_lane *strand)
{
    if (strand && lw_lane_strand(strand))
        unref_strand(strand);
}
