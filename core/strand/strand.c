/* What a strand does for its lane, and its public calls. */
#include "strand/state.h"

#include <laneway/strand.h>

#include <stdlib.h>

static struct lw_strand *strand_of(lw_lane *lane)
{
    return LW_CONTAINER(lw_head_of(lane), struct lw_strand, head);
}

static struct lw_strand *enter_strand(lw_lane *lane)
{
    lw_lock_latch(&strand_of(lane)->latch, LW_RANK_STRAND);
    return strand_of(lane);
}

static uint32_t pressure_on(struct lw_strand *strand)
{
    return lw_load(&strand->pressure, LW_RELAXED);
}

static uint32_t capacity_of(const struct lw_strand *strand)
{
    return lw_load(&strand->capacity, LW_RELAXED);
}

/* True if nothing can reach it any more. */
static inline bool leave_strand(struct lw_strand *strand)
{
    bool is_done = !strand->refs && !strand->slots_taken && !strand->share &&
                   !pressure_on(strand) && !strand->tasks.first && !strand->watchers.first;
    lw_unlock_latch(&strand->latch, LW_RANK_STRAND);
    return is_done;
}

static void free_strand(struct lw_step *step, struct lw_worklist *list)
{
    (void)list;
    struct lw_strand *strand = LW_CONTAINER(step, struct lw_strand, freeing);
    lw_lane *parent = strand->head.parent;
    free(strand);
    lw_lane_unref(parent);
}

/* Places */

/* The room that the others leave is what is free, and what it holds itself. */
static int64_t room_for_a_place(int64_t held)
{
    return held + 2;
}

static bool is_full_with(const struct lw_strand *strand, int64_t held, int64_t free_room)
{
    return capacity_of(strand) ? held >= capacity_of(strand)
                               : held && free_room < room_for_a_place(held);
}

static int64_t places_held(struct lw_strand *strand, bool passes_pressure)
{
    return (int64_t)strand->share + (passes_pressure ? 0 : pressure_on(strand));
}

static bool has_place(struct lw_strand *strand, bool passes_pressure)
{
    int64_t held = places_held(strand, passes_pressure);
    return !held || !is_full_with(strand, held,
                                  capacity_of(strand) ? 0 : lw_lane_free_room(strand->head.root));
}

static bool has_place_for(struct lw_strand *strand, struct lw_task *waiter)
{
    bool passes_pressure = lw_waiter_passes_pressure(waiter);
    if (!capacity_of(strand))
        lw_roster_want_room(strand, room_for_a_place(places_held(strand, passes_pressure)));
    return has_place(strand, passes_pressure);
}

static void answer(struct lw_strand *strand, struct lw_task *watcher, lw_status status,
                   struct lw_worklist *list)
{
    lw_dlist_remove(&strand->watchers, &watcher->node);
    (void)lw_watcher_answer(watcher, status, list);
}

/* The waiter after this one, or NULL. */
static struct lw_task *next_waiter(struct lw_task *waiter)
{
    struct lw_task *next = waiter->node.next ? lw_task_of_node(waiter->node.next) : NULL;
    return next && next->list != LW_ON_STRAND_IDLE_LIST ? next : NULL;
}

/* A producer is handed its place, so only as many wake as can get in. */
static void serve_waiters(struct lw_strand *strand, struct lw_worklist *list)
{
    bool is_next = true;
    for (struct lw_task *waiter = lw_strand_first_waiter(strand), *next; waiter; waiter = next) {
        next = next_waiter(waiter);
        if ((is_next || lw_waiter_passes_pressure(waiter)) && has_place_for(strand, waiter)) {
            strand->share += lw_waiter_is_producer(waiter);
            answer(strand, waiter, LW_OK, list);
        } else if (pressure_on(strand)) {
            is_next = false; /* that may be all that holds this one back */
        } else {
            return;
        }
    }
}

/* Slots */

static bool has_free_slot(struct lw_strand *strand)
{
    return !strand->is_entering && strand->slots_taken < lw_lane_width(lw_strand_lane(strand));
}

static bool strand_is_idle(const struct lw_strand *strand)
{
    return !strand->slots_taken && !strand->tasks.first;
}

static void take_slot(struct lw_strand *strand)
{
    strand->slots_taken++;
    strand->is_entering = true;
}

__attribute__((noinline)) static void advance(struct lw_strand *strand, struct lw_worklist *list)
{
    while (strand->tasks.first && has_free_slot(strand)) {
        struct lw_task *task = lw_task_of_node(strand->tasks.first);
        lw_dlist_remove(&strand->tasks, &task->node);
        if (lw_task_resume(task, list))
            take_slot(strand);
    }
    if (!strand->tasks.first)
        strand->lowest_level = LW_NO_LEVEL;
    serve_waiters(strand, list);
    for (struct lw_node *node = strand_is_idle(strand) ? strand->watchers.first : NULL, *next; node;
         node = next) {
        next = node->next;
        if (lw_task_of_node(node)->list == LW_ON_STRAND_IDLE_LIST)
            answer(strand, lw_task_of_node(node), LW_OK, list);
    }
    lw_roster_file(strand);
}

static inline void leave_for_list(struct lw_strand *strand, struct lw_worklist *list)
{
    /* Not freed at once: the caller may still be dropping a post, which has no reference to it. */
    if (lw_unlikely(leave_strand(strand)))
        lw_worklist_add(list, &strand->freeing, free_strand);
}

/* For a caller that has changed only the counts. */
static inline void advance_and_leave(struct lw_strand *strand, struct lw_worklist *list)
{
    if (strand->tasks.first || strand->watchers.first)
        advance(strand, list);
    leave_for_list(strand, list);
}

/* For the lane */

/* In the child of a fork the latch may be held, so nothing is counted or freed there. */
static void change_refs(lw_lane *lane, uint32_t change)
{
    if (lw_domain_is_forked(lw_lane_domain(lane)))
        return;
    struct lw_strand *strand = enter_strand(lane);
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
    change_refs(lane, (uint32_t)-1);
}

static bool reserve_place(lw_lane *lane, enum lw_claim claim)
{
    struct lw_strand *strand = enter_strand(lane);
    bool has_one = claim == LW_CLAIM_ANYWAY || has_place(strand, claim == LW_CLAIM_PAST_PRESSURE);
    strand->share += has_one;
    leave_strand(strand);
    return has_one;
}

static void unreserve_place(lw_lane *lane, struct lw_worklist *list)
{
    struct lw_strand *strand = enter_strand(lane);
    LW_CHECK(strand->share > 0);
    strand->share--;
    advance_and_leave(strand, list);
}

static bool strand_has_place(lw_lane *lane)
{
    struct lw_strand *strand = enter_strand(lane);
    bool has_one = has_place(strand, false);
    leave_strand(strand);
    return has_one;
}

static uint32_t strand_capacity(const lw_lane *lane)
{
    return capacity_of(LW_CONTAINER(lw_head_of(lane), struct lw_strand, head));
}

/* Without the latch, since the caller may hold another strand's. */
static void press_strand(lw_lane *lane)
{
    lw_fetch_add(&strand_of(lane)->pressure, 1, LW_RELAXED);
}

static void relieve_strand(lw_lane *lane, struct lw_worklist *list)
{
    struct lw_strand *strand = enter_strand(lane);
    LW_CHECK(pressure_on(strand) > 0);
    lw_fetch_sub(&strand->pressure, 1, LW_RELAXED);
    advance_and_leave(strand, list);
}

static bool strand_stays_full(lw_lane *lane, bool is_stuck, int64_t pressure, int64_t room)
{
    struct lw_strand *strand = enter_strand(lane);
    bool is_full = is_full_with(strand, pressure + (is_stuck ? strand->share : 0), room);
    leave_strand(strand);
    return is_full;
}

static bool may_be_evicted(const struct lw_task *task)
{
    return task->flags & LW_TASK_BEGINS_JOB;
}

static bool list_task(struct lw_strand *strand, struct lw_task *task, unsigned nesting)
{
    if (!lw_task_list(task, &strand->tasks, LW_ON_STRAND_LIST + nesting))
        return false;
    if (task->kind->goes_first && task->kind->goes_first(task)) {
        lw_dlist_remove(&strand->tasks, &task->node);
        lw_dlist_prepend(&strand->tasks, &task->node);
    }
    if (may_be_evicted(task) && task->level < strand->lowest_level)
        strand->lowest_level = task->level & 7;
    lw_roster_file(strand);
    return true;
}

static enum lw_passage pass_strand(lw_lane *lane, struct lw_task *task, unsigned nesting,
                                   bool takes_place)
{
    struct lw_strand *strand = enter_strand(lane);
    enum lw_passage passage = LW_PASSED;
    strand->share += takes_place;
    if (!strand->tasks.first && has_free_slot(strand))
        take_slot(strand);
    else
        passage = list_task(strand, task, nesting) ? LW_STOPPED : LW_TOO_LATE;
    leave_strand(strand);
    return passage;
}

static void start_in_strand(lw_lane *lane, bool took_share, struct lw_worklist *list)
{
    struct lw_strand *strand = enter_strand(lane);
    LW_CHECK(strand->is_entering && strand->share >= took_share);
    strand->is_entering = false;
    strand->share -= took_share;
    advance_and_leave(strand, list);
}

static void end_in_strand(lw_lane *lane, struct lw_worklist *list)
{
    struct lw_strand *strand = enter_strand(lane);
    LW_CHECK(strand->slots_taken > 0);
    strand->slots_taken--;
    advance_and_leave(strand, list);
}

static struct lw_task *go_on_in_strand(lw_lane *lane, int level, struct lw_worklist *list)
{
    struct lw_strand *strand = enter_strand(lane);
    struct lw_task *next = strand->tasks.first ? lw_task_of_node(strand->tasks.first) : NULL;
    if (next && next->kind->is_post && next->lane == lane && next->level == level &&
        !strand->is_entering && lw_task_origin_lane(next) == strand->head.root &&
        !lw_task_origin_strand(next)) {
        lw_dlist_remove(&strand->tasks, &next->node);
        strand->share--;
        if (strand->watchers.first || !strand->tasks.first)
            advance(strand, list);
    } else {
        next = NULL;
    }
    lw_unlock_latch(&strand->latch, LW_RANK_STRAND);
    return next;
}

static void join_waiters(struct lw_strand *strand, struct lw_task *waiter)
{
    struct lw_node *before = strand->watchers.last;
    while (before && (lw_task_of_node(before)->list == LW_ON_STRAND_IDLE_LIST ||
                      lw_task_of_node(before)->level < waiter->level))
        before = before->previous;
    lw_dlist_insert_after(&strand->watchers, before, &waiter->node);
}

static bool watch_strand(lw_lane *lane, struct lw_task *watcher, unsigned list_name,
                         struct lw_worklist *list)
{
    struct lw_strand *strand = enter_strand(lane);
    watcher->list = (uint8_t)list_name;
    bool is_listed = lw_task_move(watcher, LW_LISTED);
    if (is_listed && list_name == LW_ON_STRAND_IDLE_LIST)
        lw_dlist_append(&strand->watchers, &watcher->node);
    else if (is_listed)
        join_waiters(strand, watcher);
    lw_roster_file(strand);
    advance_and_leave(strand, list);
    return is_listed;
}

static bool withdraw_from_strand(lw_lane *lane, struct lw_task *task, struct lw_worklist *list)
{
    struct lw_strand *strand = enter_strand(lane);
    struct lw_dlist *from = task->list >= LW_ON_STRAND_LIST ? &strand->tasks : &strand->watchers;
    /* A blocked producer cannot be cancelled, so once answered its node may be a step. */
    bool was_there = false;
    if (task->kind->move)
        was_there = lw_dlist_has(from, &task->node);
    else
        for (struct lw_node *node = from->first; node && !was_there; node = node->next)
            was_there = node == &task->node;
    if (was_there)
        lw_dlist_remove(from, &task->node);
    advance(strand, list);
    leave_for_list(strand, list);
    return was_there;
}

static void discard_in_strand(lw_lane *lane, struct lw_worklist *list)
{
    struct lw_strand *strand = enter_strand(lane);
    for (struct lw_node *node = strand->tasks.first, *next; node; node = next) {
        next = node->next;
        struct lw_task *task = lw_task_of_node(node);
        if (task->kind->is_callback)
            continue;
        lw_dlist_remove(&strand->tasks, node);
        (void)lw_task_cut_off(task, list);
    }
    while (strand->watchers.first) {
        struct lw_task *watcher = lw_task_of_node(strand->watchers.first);
        answer(strand, watcher, watcher->list == LW_ON_STRAND_IDLE_LIST ? LW_CANCELLED : LW_CLOSED,
               list);
    }
    strand->lowest_level = LW_NO_LEVEL;
    lw_roster_file(strand);
    leave_strand(strand);
}

static void serve_strands(lw_lane *root, bool is_closed, struct lw_worklist *list)
{
    struct lw_strand *strand;
    for (size_t left = lw_roster_begin_round(root, is_closed);
         left > 0 && (strand = lw_roster_next_waited_on(root)); left--) {
        for (struct lw_task *waiter = is_closed ? lw_strand_first_waiter(strand) : NULL, *next;
             waiter; waiter = next) {
            next = next_waiter(waiter);
            if (!lw_lane_welcomes_waiter(root, waiter))
                answer(strand, waiter, LW_CLOSED, list);
        }
        advance(strand, list);
        leave_for_list(strand, list);
    }
}

/* Takes the oldest of the lowest level, unless that is not below the given one, and leaves. */
static struct lw_task *take_victim(struct lw_strand *strand, int below, struct lw_worklist *list)
{
    struct lw_task *victim = NULL;
    while (!victim && strand->lowest_level < below) {
        unsigned lowest = LW_NO_LEVEL;
        for (struct lw_node *node = strand->tasks.first; node && lowest > strand->lowest_level;
             node = node->next) {
            struct lw_task *task = lw_task_of_node(node);
            if (may_be_evicted(task) && task->level < lowest) {
                victim = task;
                lowest = task->level;
            }
        }
        strand->lowest_level = lowest & 7;
        if (!victim || victim->level >= below) {
            victim = NULL;
            break;
        }
        lw_dlist_remove(&strand->tasks, &victim->node);
        if (!lw_task_move(victim, LW_HELD))
            victim = NULL;
    }
    advance(strand, list);
    leave_for_list(strand, list);
    return victim;
}

static struct lw_task *evict_from(lw_lane *lane, int below, struct lw_worklist *list)
{
    struct lw_strand *strand =
        lw_lane_strand(lane) ? enter_strand(lane) : lw_roster_find_evictable(lane, below - 1);
    return strand ? take_victim(strand, below, list) : NULL;
}

static bool queue_post(lw_lane *lane, struct lw_task *box)
{
    struct lw_strand *strand = enter_strand(lane);
    bool queues = (strand->tasks.first || !has_free_slot(strand)) && has_place(strand, false) &&
                  lw_lane_admit_to_strand(box);
    if (queues) {
        strand->share++;
        (void)list_task(strand, box, 0); /* nothing cancels a box */
    }
    lw_unlock_latch(&strand->latch, LW_RANK_STRAND);
    return queues;
}

static bool carry_post(lw_lane *lane, struct lw_carried post)
{
    struct lw_strand *strand = enter_strand(lane);
    bool carries = strand_is_idle(strand) && !places_held(strand, false);
    if (lw_likely(carries)) {
        take_slot(strand);
        strand->share = 1;
        strand->run_number = post.run_number;
        strand->free_number = post.free_number;
        strand->arg = post.arg;
    }
    lw_unlock_latch(&strand->latch, LW_RANK_STRAND);
    return carries;
}

static struct lw_carried start_carried(lw_lane *lane, struct lw_worklist *list)
{
    struct lw_strand *strand = strand_of(lane);
    struct lw_carried post = {strand->arg, strand->run_number, strand->free_number};
    if (post.run_number) {
        strand->run_number = 0;
        start_in_strand(lane, true, list);
    }
    return post;
}

const struct lw_strand_kind lw_strand_kind = {.ref = ref_strand,
                                              .unref = unref_strand,
                                              .reserve = reserve_place,
                                              .unreserve = unreserve_place,
                                              .has_place = strand_has_place,
                                              .capacity = strand_capacity,
                                              .press = press_strand,
                                              .relieve = relieve_strand,
                                              .stays_full = strand_stays_full,
                                              .pass = pass_strand,
                                              .start = start_in_strand,
                                              .end = end_in_strand,
                                              .go_on = go_on_in_strand,
                                              .queue = queue_post,
                                              .carry = carry_post,
                                              .start_carried = start_carried,
                                              .watch = watch_strand,
                                              .withdraw = withdraw_from_strand,
                                              .discard = discard_in_strand,
                                              .serve = serve_strands,
                                              .evict = evict_from};

lw_lane *lw_strand_new(lw_lane *parent, unsigned width)
{
    unsigned nesting = 0;
    for (lw_lane *above = parent; above; above = lw_lane_parent(above))
        nesting++;
    struct lw_strand *strand =
        parent && width && nesting <= LW_DEEPEST_STRAND ? malloc(sizeof *strand) : NULL;
    if (!strand)
        return NULL;
    lw_lane_ref(parent);
    *strand =
        (struct lw_strand){.refs = 1, .filed_level = LW_NO_LEVEL, .lowest_level = LW_NO_LEVEL};
    lw_head_init(&strand->head, &lw_strand_kind, parent, width);
    return lw_strand_lane(strand);
}

lw_status lw_strand_set_capacity(lw_lane *strand, size_t capacity)
{
    if (!strand || !lw_lane_strand(strand) || capacity > UINT32_MAX)
        return LW_INVALID;
    if (lw_domain_is_forked(lw_lane_domain(strand)))
        return LW_CLOSED;
    struct lw_worklist list = {0};
    struct lw_strand *entered = enter_strand(strand);
    lw_store(&entered->capacity, (uint32_t)capacity, LW_RELAXED);
    bool is_waited_on = lw_strand_first_waiter(entered) != NULL;
    advance_and_leave(entered, &list);
    /* They may now have to hear of the lane's room. */
    if (is_waited_on)
        lw_lane_review(lw_lane_root(strand), &list);
    lw_worklist_run(&list);
    return LW_OK;
}

lw_lane *lw_strand_ref(lw_lane *lane)
{
    if (!lane || !lw_lane_strand(lane))
        return NULL;
    ref_strand(lane);
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): adding a reference frees nothing */
    return lane;
}

void lw_strand_close(lw_lane *strand)
{
    if (strand && lw_lane_strand(strand))
        unref_strand(strand);
}
