/* Taking queued work away from the workers: for DROP_LOWEST, and for a shutdown out of time. */
#include "lane/internal.h"

void lw_lane_lock_out_takers(lw_lane *lane)
{
    LW_CHECK(lw_holds(LW_RANK_LANE));
    /* Seq_cst, here and below: pairs with lw_worker_take(); it sees the flag, or we see it take. */
    if (lw_fetch_or(&lane->take_flags, LW_TAKE_LOCKED, LW_SEQ_CST) & LW_TAKE_LOCKED)
        return;
    LW_EACH_WORKER (worker, lane) {
        unsigned attempts = 0;
        while (lw_load(&worker->activity, LW_SEQ_CST) == LW_WORKER_TAKING)
            lw_back_off(&attempts);
    }
}

bool lw_lane_forget_cancelled(lw_lane *lane, struct lw_task *task, struct lw_worklist *list)
{
    struct lw_tally *tally = lw_tally_of(lane, lw_task_is_late(task));
    lw_lane *named = task->lane;
    if (task->kind->forget(task, list)) {
        lw_admission_forget_dead(&lane->admission);
        return false;
    }
    lw_count(&tally->cancelled);
    lw_strands_start(named, true, list);
    lw_strands_end(named, list);
    return true;
}

void lw_entry_free_arg(lw_lane *lane, const lw_entry *entry)
{
    struct lw_task plain = {.lane = lane};
    lw_task_call_free(&plain, lw_entry_free_fn(entry), lw_entry_arg(entry));
}

void lw_entry_refuse(lw_lane *lane, const lw_entry *entry, struct lw_worklist *list)
{
    struct lw_task *task = lw_entry_task(entry);
    if (!task) {
        lw_entry_free_arg(lane, entry);
        return;
    }
    lw_job_refuse(task);
    task->kind->drop(task, LW_CANCELLED, list);
}

static bool entry_is_late(const lw_entry *entry)
{
    return lw_entry_task(entry) && lw_task_is_late(lw_entry_task(entry));
}

void lw_entry_cut_off(lw_lane *lane, const lw_entry *entry, struct lw_worklist *list)
{
    struct lw_task *task = lw_entry_task(entry);
    if (!task || !task->kind->is_guest)
        lw_count(&lw_tally_of(lane, entry_is_late(entry))->cancelled);
    lw_count_cut_off(lane->head.domain, task);
    lw_observe_loss(lane, entry, LW_EVENT_CANCELLED);
    if (!task) {
        lw_entry_free_arg(lane, entry);
        return;
    }
    lw_strands_leave(task, LW_DEEPEST_STRAND, list);
    task->kind->drop(task, LW_CANCELLED, list);
}

/* Which of the tasks that are popped keep their turn. */
enum sparing { SPARE_ACCEPTED_WORK, SPARE_CALLBACKS, SPARE_NOTHING };

enum find {
    NOTHING,
    VICTIM,   /* the caller has its room, and must drop it */
    ROOM_ONLY /* it has been displaced, or had been cancelled */
};

static bool is_spared(const struct lw_task *task, enum sparing sparing)
{
    return sparing == SPARE_ACCEPTED_WORK ? !(task->flags & LW_TASK_BEGINS_JOB)
                                          : sparing == SPARE_CALLBACKS && task->kind->is_callback;
}

static enum find pop_victim(lw_lane *lane, int level, enum sparing sparing, lw_entry *victim,
                            struct lw_worklist *list)
{
    for (unsigned attempts = 0;;) {
        lw_pop answer = lw_lane_pop(lane, level, victim);
        if (answer == LW_POP_EMPTY)
            return NOTHING;
        if (answer == LW_POP_BUSY) {
            lw_back_off(&attempts);
            continue;
        }
        struct lw_task *task = lw_entry_task(victim);
        if (!task)
            return VICTIM;
        if (is_spared(task, sparing)) {
            lw_lane_lock_out_takers(lane);
            if (lw_aside_add(lane, task, LW_ON_DISPLACED_LIST))
                return ROOM_ONLY;
        } else if (lw_task_move(task, LW_HELD)) {
            return VICTIM;
        }
        if (lw_lane_forget_cancelled(lane, task, list))
            return ROOM_ONLY;
    }
}

/* Hold the lock. */
static enum find find_victim(lw_lane *lane, int below, enum sparing sparing, lw_entry *victim,
                             struct lw_worklist *list)
{
    /* Without this a worker could pass a task as it is displaced. */
    if (lw_load(&lane->has_had_accepted_work, LW_RELAXED))
        lw_lane_lock_out_takers(lane);
    uint32_t flags = lw_load(&lane->take_flags, LW_RELAXED);
    for (int level = 0; level < below; level++) {
        enum find found =
            flags >> level & 1 ? pop_victim(lane, level, sparing, victim, list) : NOTHING;
        if (found != NOTHING)
            return found;
    }
    return NOTHING;
}

static bool has_waiting_from(lw_lane *lane, int level)
{
    while (level < LW_PRIORITY_COUNT && !lane->waiting[level].first)
        level++;
    return level < LW_PRIORITY_COUNT;
}

/* The newcomer has a victim's room. If work of its level or above is waiting, that gets the room,
 * and the newcomer waits in its stead. Hold the lock. */
static void take_victims_room(struct lw_offer *offer, bool must_wait)
{
    lw_lane *lane = offer->lane;
    struct lw_task *task = lw_entry_task(&offer->entry);
    if (task)
        lw_count_offered(lane, task);
    else
        lw_count(&lane->counts.first.offered);
    lw_age_note_admission(lane);
    uint64_t ticket = lw_load(&lane->counts.first.offered, LW_RELAXED) * LW_COUNT_ONE;
    if (!must_wait && lw_offer_deliver(offer, ticket))
        return;
    if (must_wait && (!offer->strand || lw_strands_pass(task, 0, offer->list) == LW_PASSED))
        (void)lw_lane_add_waiting(lane, task); /* nobody has seen it, to cancel it */
    lw_release(&lane->admission);
    lw_lane_serve(lane, offer->list);
}

/* For a victim in the FIFOs below a level. */
static lw_status evict_queued(struct lw_offer *offer, int below)
{
    lw_lane *lane = offer->lane;
    /* The bits are also clear if the lane has emptied since it was found full. */
    if (!(lw_load(&lane->take_flags, LW_RELAXED) & ((UINT32_C(1) << below) - 1)))
        return lw_offer_try(offer);

    lw_entry plain = offer->entry;
    lw_entry victim;
    enum find found = NOTHING;
    lw_lane_lock(lane);
    bool must_wait = has_waiting_from(lane, offer->level);
    bool has_memory = !must_wait || lw_offer_box(offer);
    if (has_memory && lw_lane_welcomes_caller(lane))
        found = find_victim(lane, below, SPARE_ACCEPTED_WORK, &victim, offer->list);
    if (found == VICTIM)
        lw_count(&lw_tally_of(lane, entry_is_late(&victim))->evicted);
    if (found != NOTHING)
        take_victims_room(offer, must_wait);
    lw_lane_unlock(lane);

    if (found == VICTIM)
        lw_observe_loss(lane, &victim, LW_EVENT_DROPPED);
    if (found == VICTIM && lw_entry_task(&victim))
        lw_strands_leave(lw_entry_task(&victim), LW_DEEPEST_STRAND, offer->list);
    if (found == VICTIM)
        lw_entry_refuse(lane, &victim, offer->list);
    if (found != NOTHING)
        return LW_OK;
    lw_offer_unbox(offer, plain);
    /* The workers may have made room while we looked. */
    return has_memory ? lw_offer_try(offer) : LW_NO_MEMORY;
}

/* For a victim that waits in a strand. It has no room to hand on, so the newcomer may wait too. */
static lw_status evict_listed(struct lw_offer *offer, const struct lw_strand_kind *kind,
                              lw_lane *from, int below)
{
    lw_entry plain = offer->entry;
    if (!lw_offer_box(offer))
        return LW_NO_MEMORY;
    struct lw_task *victim = kind->evict(from, below, offer->list);
    if (!victim) {
        lw_offer_unbox(offer, plain);
        return LW_REJECTED;
    }
    /* First, or one who waits for a place would be given the victim's as well. */
    lw_status status = lw_offer_force(offer);
    if (status != LW_OK)
        lw_offer_unbox(offer, plain);
    lw_count(&lw_tally_of(offer->lane, lw_task_is_late(victim))->evicted);
    lw_entry entry = lw_entry_of_listed(victim);
    lw_observe_loss(offer->lane, &entry, LW_EVENT_DROPPED);
    lw_task_leave_lists(victim, offer->list);
    lw_entry_refuse(offer->lane, &entry, offer->list);
    return status;
}

/* A strand at its share gives up a task of its own, or of a strand between it and the newcomer. */
static lw_status evict_for_place(struct lw_offer *offer)
{
    const lw_lane *end = lw_lane_parent(offer->lacks);
    for (int below = 1; below <= offer->level; below++)
        for (lw_lane *strand = offer->strand; strand != end; strand = lw_lane_parent(strand)) {
            lw_status status = evict_listed(offer, lw_lane_strand(strand), strand, below);
            if (status != LW_REJECTED)
                return status;
        }
    return LW_REJECTED;
}

lw_status lw_lane_evict_for(struct lw_offer *offer)
{
    if (offer->lacks)
        return evict_for_place(offer);
    struct lw_roster *roster = &offer->lane->roster;
    for (;;) {
        uint32_t levels = lw_load(&roster->levels, LW_RELAXED) | UINT32_C(1) << offer->level;
        const struct lw_strand_kind *kind = lw_load(&roster->kind, LW_RELAXED);
        int lowest = __builtin_ctz(levels);
        if (lowest == offer->level || !kind)
            return evict_queued(offer, offer->level);
        lw_status status = evict_queued(offer, lowest + 1);
        if (status == LW_REJECTED)
            status = lw_lane_would_welcome_caller(offer->lane)
                         ? evict_listed(offer, kind, offer->lane, lowest + 1)
                         : LW_CLOSED;
        /* Otherwise the roster was out of date, and has been put right. */
        if (status != LW_REJECTED)
            return status;
    }
}

static void cut_off_listed(lw_lane *lane, enum lw_list_name name, int level, enum sparing sparing,
                           struct lw_worklist *list)
{
    bool is_waiting = name == LW_ON_WAITING_LIST;
    struct lw_dlist *tasks = is_waiting ? &lane->waiting[level] : lw_aside_list(lane, name, level);
    for (struct lw_node *node = tasks->first, *next; node; node = next) {
        next = node->next;
        struct lw_task *task = lw_task_of_node(node);
        if (is_spared(task, sparing))
            continue;
        if (is_waiting)
            lw_dlist_remove(tasks, node);
        else
            lw_aside_remove(lane, task);
        lane->waiting_count -= is_waiting;
        (void)lw_task_cut_off(task, list);
    }
}

void lw_lane_discard(lw_lane *lane, bool callbacks_too, struct lw_worklist *list)
{
    enum sparing sparing = callbacks_too ? SPARE_NOTHING : SPARE_CALLBACKS;
    lw_lane_lock(lane);
    for (int level = 0; level < LW_PRIORITY_COUNT; level++)
        for (int name = LW_ON_WAITING_LIST; name <= LW_ON_REFUSAL_LIST; name++)
            if (callbacks_too || !lane->lists_hold_only_callbacks)
                cut_off_listed(lane, (enum lw_list_name)name, level, sparing, list);
    lane->lists_hold_only_callbacks = lane->phase >= LW_LANE_DISCARDING;

    lw_entry victim;
    for (enum find found;
         (found = find_victim(lane, LW_PRIORITY_COUNT, sparing, &victim, list)) != NOTHING;) {
        lw_release(&lane->admission);
        if (found != VICTIM)
            continue;
        lw_lane_unlock(lane);
        lw_entry_cut_off(lane, &victim, list);
        lw_lane_lock(lane);
    }
    lw_lane_unlock(lane);
    lw_lane_review(lane, list);
}
