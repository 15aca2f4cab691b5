/* Admission: the one moment at which a job can be refused, and the policy when the lane is full. */
#include "lane/internal.h"

/* Whatever block-ms says, or nothing would slow a CALLER_RUNS producer that outruns a later stage.
 */
#define LEAST_PRESSED_WAIT_NS LW_MS(10)

bool lw_lane_welcomes_caller(const lw_lane *lane)
{
    return lane->phase == LW_LANE_OPEN ||
           (lane->phase == LW_LANE_DRAINING && lw_thread_works_for(lane->head.domain));
}

bool lw_lane_would_welcome_caller(lw_lane *lane)
{
    if (!(lw_load(&lane->admission.admitted, LW_RELAXED) & LW_ADMIT_LOCKED))
        return true;
    lw_lane_lock(lane);
    bool welcomes = lw_lane_welcomes_caller(lane);
    lw_lane_unlock(lane);
    return welcomes;
}

/* The running task, if it is one that goes on with a job: a stage, a callback or a timer. */
static struct lw_task *running_follower(void)
{
    struct lw_task *task = lw_this_thread.role.task;
    return task && !(task->flags & LW_TASK_BEGINS_JOB) ? task : NULL;
}

enum lw_standing lw_lane_standing_of_caller(const lw_lane *lane)
{
    struct lw_task *stage = running_follower();
    if (!stage || lw_task_origin_lane(stage) != lane)
        return LW_NEW_WORK;
    bool must_relieve =
        lw_task_has_lane(stage) &&
        lw_load(&lw_lane_root(stage->lane)->admission.admitted, LW_RELAXED) & LW_ADMIT_WAITING;
    return must_relieve || stage->kind->leads_job ? LW_ACCEPTED_WORK : LW_NEW_WORK;
}

bool lw_lane_takes_repost(lw_lane *lane, uintptr_t function)
{
    if (function != lw_this_thread.own_function)
        return false;
    lw_this_thread.own_function = 0;
    return lw_domain_welcomes_caller(lw_lane_domain(lane));
}

bool lw_lane_admit(lw_lane *lane, enum lw_standing standing, struct lw_task *task, uint64_t *ticket)
{
    LW_CHECK(lw_holds(LW_RANK_LANE));
    lw_age_note_admission(lane);
    if (!lw_admit(&lane->admission, 1, standing, 0, ticket))
        return false;
    lw_count_admitted(lane, task);
    return true;
}

bool lw_offer_deliver(struct lw_offer *offer, uint64_t ticket)
{
    struct lw_task *task = lw_entry_task(&offer->entry);
    if (offer->strand && lw_strands_pass(task, 0, offer->list) != LW_PASSED)
        return false;
    lw_lane_stamp_entry(offer->lane, offer->level, &offer->entry, ticket);
    if (task)
        (void)lw_task_move(task, LW_QUEUED); /* nobody has seen it, to cancel it */
    lw_lane_enqueue_stamped(offer->lane, offer->level, &offer->entry);
    return true;
}

bool lw_offer_box(struct lw_offer *offer)
{
    const lw_entry *plain = &offer->entry;
    if (lw_entry_task(plain))
        return true;
    struct lw_task *box = lw_box_new(offer->lane, offer->level, lw_entry_function(plain),
                                     lw_entry_arg(plain), lw_entry_free_fn(plain));
    if (!box)
        return false;
    box->flags |= LW_TASK_BEGINS_JOB;
    lw_job_begin(box);
    offer->entry = lw_entry_of_task(box);
    return true;
}

void lw_offer_unbox(struct lw_offer *offer, lw_entry plain)
{
    if (!lw_entry_task(&plain) && lw_entry_task(&offer->entry))
        lw_box_free(lw_entry_task(&offer->entry));
    offer->entry = plain;
}

/* Would this caller stand in the line, rather than be refused? */
static bool would_wait(const struct lw_offer *offer)
{
    lw_lane *lane = offer->lane;
    return offer->may_apply_policy && lw_lane_policy(lane) == LW_BLOCK && !lw_thread_is_main() &&
           lw_load(&lane->block_ns, LW_RELAXED) && !lw_thread_is_on_lane(lane);
}

/* Might this be the post that an answer of lw_lane_has_room led to? */
static bool may_claim_held_place(const struct lw_offer *offer)
{
    return lw_load(&offer->lane->line.held, LW_RELAXED) &&
           (!would_wait(offer) || running_follower() ||
            lw_this_thread.asked_for_room == offer->lane);
}

enum grant { NO_ROOM, ROOM, HELD_PLACE, SHUT };

static enum grant admit_under_lock(struct lw_offer *offer, enum lw_standing standing,
                                   uint64_t *ticket)
{
    lw_lane *lane = offer->lane;
    enum grant grant = SHUT;
    lw_lane_lock(lane);
    if (lw_lane_welcomes_caller(lane)) {
        if (lane->line.producers)
            lw_lane_serve(lane, offer->list);
        bool has_place = may_claim_held_place(offer) && lw_line_take_held_place(lane);
        /* Room that the line has left, while it waits for a batch, is for those who cannot wait. */
        bool goes_first = has_place || standing == LW_ACCEPTED_WORK || !lane->line.producers ||
                          !would_wait(offer);
        bool admitted = goes_first && !lane->waiting_count && !lw_age_is_over_limit(lane) &&
                        lw_lane_admit(lane, standing, lw_entry_task(&offer->entry), ticket);
        grant = admitted ? ROOM : has_place ? HELD_PLACE : NO_ROOM;
    }
    lw_lane_unlock(lane);
    return grant;
}

static enum grant admit_offer(struct lw_offer *offer, uint64_t *ticket)
{
    lw_lane *lane = offer->lane;
    if (lw_likely(lw_admit(&lane->admission, 1, LW_NEW_WORK, lw_lane_barred(lane), ticket))) {
        lw_spend_turn(*ticket, 1);
        lw_count_admitted(lane, lw_entry_task(&offer->entry));
        return ROOM;
    }
    enum lw_standing standing = lw_lane_standing_of_caller(lane);
    if (*ticket & LW_ADMIT_LOCKED || standing == LW_ACCEPTED_WORK || may_claim_held_place(offer) ||
        (*ticket & LW_ADMIT_LINE && !would_wait(offer)))
        return admit_under_lock(offer, standing, ticket);
    return NO_ROOM;
}

lw_status lw_offer_force(struct lw_offer *offer)
{
    lw_entry plain = offer->entry;
    if (!lw_offer_box(offer))
        return LW_NO_MEMORY;
    if (offer->lacks)
        (void)lw_strands_reserve(offer->lacks, LW_CLAIM_ANYWAY);
    /* From here on its places go with the task. */
    offer->lacks = offer->strand;
    lw_status status = lw_lane_accept(lw_entry_task(&offer->entry), offer->list);
    if (status != LW_OK)
        lw_offer_unbox(offer, plain);
    return status == LW_OK ? LW_OK : LW_CLOSED;
}

lw_status lw_offer_try(struct lw_offer *offer)
{
    uint64_t ticket;
    enum grant grant = admit_offer(offer, &ticket);
    /* Accepted work may have used the room since a place was held, but it was promised. */
    if (lw_unlikely(grant != ROOM))
        return grant == HELD_PLACE ? lw_offer_force(offer)
               : grant == SHUT     ? LW_CLOSED
                                   : LW_REJECTED;
    if (!lw_offer_deliver(offer, ticket))
        lw_lane_room_given_back(offer->lane, lw_release(&offer->lane->admission), offer->list);
    return LW_OK;
}

static void set_lacking(struct lw_offer *offer, lw_lane *lane)
{
    offer->lacks = lw_lane_strand(lane) ? lane : NULL;
}

bool lw_offer_reserve(struct lw_offer *offer)
{
    if (offer->lacks)
        set_lacking(offer, lw_strands_reserve(offer->lacks, LW_CLAIM_IF_FREE));
    if (offer->lacks && lw_lane_standing_of_caller(offer->lane) == LW_ACCEPTED_WORK)
        set_lacking(offer, lw_strands_reserve(offer->lacks, LW_CLAIM_PAST_PRESSURE));
    return !offer->lacks;
}

void lw_offer_take_place(struct lw_offer *offer)
{
    set_lacking(offer, lw_lane_parent(offer->lacks));
}

static void give_up_share(struct lw_offer *offer)
{
    if (offer->strand)
        lw_strands_unreserve(offer->strand, offer->lacks ? offer->lacks : offer->lane, offer->list);
}

static lw_status drop_newcomer(struct lw_offer *offer)
{
    give_up_share(offer);
    lw_count(&offer->lane->counts.dropped_newest);
    lw_observe_refusal(offer, LW_OK);
    lw_entry_refuse(offer->lane, &offer->entry, offer->list);
    return LW_OK;
}

/* Where pressure alone fills the lane, running one more task would only lengthen a waiting list. So
 * the caller first waits for room, and runs the task only if it cannot. */
static lw_status run_on_caller_unless_pressed(struct lw_offer *offer)
{
    lw_lane *lane = offer->lane;
    if (lw_admission_limit(&lane->admission, LW_NEW_WORK) <= 0 && !lw_thread_is_on_lane(lane)) {
        lw_status status = lw_lane_block(offer, LEAST_PRESSED_WAIT_NS);
        if (status != LW_REJECTED && status != LW_WOULD_DEADLOCK)
            return status;
    }
    lw_run_on_caller(offer);
    return LW_OK;
}

static lw_status refuse_main_thread(const struct lw_offer *offer)
{
    uint64_t withheld;
    if (lw_log_limit_allows(&offer->lane->main_threads_posts, &withheld))
        lw_log(
            LW_LOG_WARNING,
            "the main thread posted to %slane \"%s\" while it was full, and may not wait for it; "
            "post again from a callback on lw_lane_has_room",
            offer->lacks ? "a strand of " : "", offer->lane->name);
    return LW_MAIN_THREAD_BLOCKED;
}

/* The lane is full, or the strand that the offer names has had its share. */
static lw_status apply_policy(struct lw_offer *offer)
{
    lw_policy policy = offer->may_apply_policy ? lw_lane_policy(offer->lane) : LW_REJECT;
    if (policy == LW_DROP_NEWEST)
        return drop_newcomer(offer);
    if (policy == LW_DROP_LOWEST)
        return lw_lane_evict_for(offer);
    if (policy != LW_CALLER_RUNS && policy != LW_BLOCK)
        return LW_REJECTED;
    if (lw_thread_is_main())
        return refuse_main_thread(offer);
    /* A strand's task cannot run out of turn, so its producer is slowed by waiting instead. */
    if (policy == LW_BLOCK || offer->strand)
        return lw_lane_block(offer, 0);
    return run_on_caller_unless_pressed(offer);
}

static void count_refusal(const struct lw_offer *offer, lw_status status)
{
    struct lw_domain *domain = lw_lane_domain(offer->lane);
    lw_count(&offer->lane->counts.rejected);
    if (lw_domain_is_observed(domain))
        lw_observe_refusal(offer, status);
    /* A job that wanted to go on has been cut short. */
    if (status == LW_CLOSED && lw_domain_phase(domain) == LW_PHASE_DISCARDING &&
        lw_thread_works_for(domain))
        lw_domain_count_discard(domain);
}

static lw_status reserve_and_try(struct lw_offer *offer)
{
    if (lw_offer_reserve(offer))
        return lw_offer_try(offer);
    return lw_lane_would_welcome_caller(offer->lane) ? LW_REJECTED : LW_CLOSED;
}

lw_status lw_offer_make(struct lw_offer *offer)
{
    offer->lacks = offer->strand;
    lw_status status = reserve_and_try(offer);
    if (lw_unlikely(status == LW_REJECTED) && lw_lane_collect_debts(offer->lane, offer->list)) {
        /* The debtor may have looked while we held its debt. */
        lw_lane_check_idle(offer->lane, offer->list);
        status = reserve_and_try(offer);
    }
    if (lw_unlikely(status == LW_REJECTED))
        status = apply_policy(offer);
    if (lw_unlikely(status != LW_OK)) {
        give_up_share(offer);
        if (!offer->is_trial)
            count_refusal(offer, status);
    }
    return status;
}

static lw_status offer_task(struct lw_task *task, bool may_apply_policy, bool is_trial,
                            struct lw_worklist *list)
{
    if (lw_domain_is_forked(lw_task_domain(task)))
        return LW_CLOSED;
    task->flags |= LW_TASK_BEGINS_JOB;
    lw_job_begin(task);
    if (lw_unlikely(lw_lane_strand(task->lane)) && task->kind->cancel)
        lw_job_note_strand(task);
    lw_status status =
        lw_offer_make(&(struct lw_offer){.lane = lw_lane_root(task->lane),
                                         .strand = lw_lane_strand(task->lane) ? task->lane : NULL,
                                         .level = task->level,
                                         .entry = lw_entry_of_task(task),
                                         .may_apply_policy = may_apply_policy,
                                         .is_trial = is_trial,
                                         .list = list});
    if (lw_unlikely(status != LW_OK))
        lw_job_refuse(task);
    return status;
}

lw_status lw_task_offer(struct lw_task *task, bool may_apply_policy, struct lw_worklist *list)
{
    return offer_task(task, may_apply_policy, false, list);
}

lw_status lw_task_offer_if_room(struct lw_task *task, struct lw_worklist *list)
{
    return offer_task(task, false, true, list);
}

lw_status lw_task_submit(struct lw_task *task, bool may_be_repost, struct lw_worklist *list)
{
    struct lw_task *leader = lw_job_leader();
    lw_lane *lane = lw_lane_root(task->lane);
    if (leader && lw_task_origin_lane(leader)) {
        task->flags |= LW_TASK_SLOWS_JOB;
        lw_job_join(task, leader);
        return lw_lane_accept_or_count(task, list);
    }
    if (may_be_repost && lw_unlikely(lw_lane_takes_repost(lane, (uintptr_t)task->fn.run)))
        return lw_lane_accept_repost(task, list);
    lw_lane *named = task->lane;
    lw_status status = lw_task_offer(task, true, list);
    if (leader && status == LW_OK)
        lw_job_adopt(leader, named);
    return status;
}
