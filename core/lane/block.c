/* The BLOCK policy, as the producer's thread sees it. It spins while room is coming quickly, and
 * otherwise sleeps in the line. */
#include "lane/internal.h"

/* Without the nap, messages of 1 us over ten strands take a fifth longer. */
#define NAP_NS LW_US(50)

/* In a smaller lane room cannot build up for a whole lull: at 256, trying loses a fifth. */
enum { LEAST_LARGE_LANE = 512 };

static bool is_small(lw_lane *lane)
{
    return lw_lane_capacity(lane) < LEAST_LARGE_LANE;
}

/* The producer's side of the lull in laneway/park.h. */
void lw_lane_let_room_build(lw_lane *lane)
{
    if (!lw_load(&lane->drains_fast, LW_RELAXED) || lw_lane_policy(lane) != LW_BLOCK ||
        is_small(lane) || !lw_domain_may_spin(lane->head.domain))
        return;
    struct lw_admission *admission = &lane->admission;
    uint64_t admitted = lw_load(&admission->admitted, LW_RELAXED);
    if (admitted & lw_lane_barred(lane))
        return;
    /* Only a thread that has used up the room that was last seen has reason to look. */
    int64_t capacity = lw_lane_capacity(lane);
    if (lw_count_between(lw_load(&admission->released_seen, LW_RELAXED), admitted) +
            LW_PACE_TASKS <=
        capacity)
        return;
    uint64_t released = lw_load(&admission->released, LW_RELAXED);
    if (lw_count_between(released, admitted) + LW_PACE_TASKS <= capacity)
        return;
    lw_spin(LW_LULL_NS);
    int64_t taken = lw_count_between(released, lw_load(&admission->released, LW_RELAXED));
    lw_store(&lane->drains_fast, lw_tasks_are_brief((uint64_t)taken, LW_LULL_NS), LW_RELAXED);
}

static enum lw_verdict verdict_of(struct lw_producer *producer)
{
    /* Acquire: pairs with decide() in line.c. */
    return lw_load(&producer->verdict, LW_ACQUIRE);
}

static bool is_decided(struct lw_producer *producer)
{
    return verdict_of(producer) >= LW_ADMITTED;
}

static void init_producer(struct lw_producer *producer, struct lw_offer *offer)
{
    lw_lane *lane = offer->lane;
    *producer = (struct lw_producer){
        .offer = offer,
        .thread = &lw_this_thread,
        .standing = lw_lane_standing_of_caller(lane),
        .does_accepted_work = lw_thread_works_for(lane->head.domain),
        .turn = lw_lane_barred(lane) & LW_ADMIT_LINE ? 0 : lw_this_thread.turn_left};
    lw_task_init(&producer->task, &lw_producer_kind, offer->strand ? offer->strand : lane,
                 offer->level);
}

/* Users' code may post, wait or throw, so none runs while this thread stands in a line. */
static void take_steps_only(struct lw_worklist *list)
{
    bool keeps_calls = list->keeps_calls;
    list->keeps_calls = true;
    lw_worklist_run(list);
    list->keeps_calls = keeps_calls;
}

static lw_status begin_guarded_wait(struct lw_wait *wait)
{
    return lw_thread_guard() ? lw_thread_guard()->begin(wait) : LW_OK;
}

static void end_guarded_wait(struct lw_wait *wait)
{
    if (lw_thread_guard())
        lw_thread_guard()->end(wait);
}

/* Returns once there is a verdict, the deadline has passed, or calls are waiting for this thread.
 */
static void sleep_in_line(struct lw_producer *producer, uint64_t alarm, uint64_t deadline)
{
    lw_lane *lane = producer->offer->lane;
    struct lw_worklist *list = producer->offer->list;
    while (!is_decided(producer) && !list->calls.first) {
        if (lw_park(&producer->verdict, LW_UNDECIDED, alarm < deadline ? alarm : deadline) &&
            verdict_of(producer) != LW_NUDGED)
            continue;
        lw_lane_lock(lane);
        if (!is_decided(producer))
            alarm = lw_line_look_again(lane, producer, list);
        lw_lane_unlock(lane);
        take_steps_only(list);
        if (lw_now() >= deadline)
            return;
    }
}

static lw_status stand_in_line(struct lw_offer *offer, uint64_t deadline)
{
    lw_lane *lane = offer->lane;
    struct lw_producer producer;
    init_producer(&producer, offer);
    lw_lane_lock(lane);
    bool is_welcome = lw_lane_welcomes_caller(lane);
    uint64_t alarm = LW_FOREVER;
    if (is_welcome) {
        lw_fetch_add(&lane->counts.blocked, 1, LW_RELAXED);
        alarm = lw_line_join(lane, &producer, offer->list);
    }
    lw_lane_unlock(lane);
    if (!is_welcome)
        return LW_CLOSED;
    take_steps_only(offer->list);

    struct lw_wait wait = {.room_in = lane,
                           .passes_pressure = producer.standing == LW_ACCEPTED_WORK,
                           .over = &producer.verdict};
    lw_status refusal = is_decided(&producer) ? LW_REJECTED : begin_guarded_wait(&wait);
    if (refusal == LW_OK) {
        sleep_in_line(&producer, alarm, deadline);
        end_guarded_wait(&wait);
        refusal = LW_REJECTED;
    }
    if (!is_decided(&producer) || producer.promised) {
        lw_lane_lock(lane);
        lw_line_leave(lane, &producer, offer->list);
        lw_lane_unlock(lane);
    }
    lw_fetch_sub(&lane->counts.blocked, 1, LW_RELAXED);
    if (verdict_of(&producer) != LW_ADMITTED)
        return is_decided(&producer) ? LW_CLOSED : refusal;
    lw_this_thread.turn_lane = lane;
    lw_this_thread.turn_left = producer.turn;
    return LW_OK;
}

/* On LW_OK the offer has the first place that it lacked. */
static lw_status wait_for_place(struct lw_offer *offer, uint64_t deadline)
{
    lw_lane *strand = offer->lacks;
    struct lw_producer producer;
    init_producer(&producer, offer);
    lw_strand_watch_for_place(strand, &producer.task, 0, offer->list);
    take_steps_only(offer->list);
    lw_fetch_add(&offer->lane->counts.blocked, 1, LW_RELAXED);
    struct lw_wait wait = {.room_in = strand,
                           .passes_pressure = producer.standing == LW_ACCEPTED_WORK,
                           .over = &producer.verdict};
    lw_status refusal = is_decided(&producer) ? LW_REJECTED : begin_guarded_wait(&wait);
    if (refusal == LW_OK) {
        while (!is_decided(&producer) && !offer->list->calls.first && lw_now() < deadline)
            (void)lw_park(&producer.verdict, LW_UNDECIDED, deadline);
        end_guarded_wait(&wait);
        refusal = LW_REJECTED;
    }
    /* If it is off the list, its answer is on the way. */
    if (!is_decided(&producer) &&
        !lw_lane_strand(strand)->withdraw(strand, &producer.task, offer->list))
        while (!is_decided(&producer))
            (void)lw_park(&producer.verdict, LW_UNDECIDED, LW_FOREVER);
    lw_fetch_sub(&offer->lane->counts.blocked, 1, LW_RELAXED);
    if (verdict_of(&producer) != LW_ADMITTED)
        return is_decided(&producer) ? LW_CLOSED : refusal;
    lw_offer_take_place(offer);
    return LW_OK;
}

static lw_status try_again(struct lw_offer *offer)
{
    return lw_offer_reserve(offer) ? lw_offer_try(offer) : LW_REJECTED;
}

/* While a large lane works off its strands' tasks, a nap lets room build up at no cost to the
 * workers. Standing in a strand's line would have them hand over each place under the lane's lock.
 */
static bool naps_for_room(struct lw_offer *offer, uint64_t deadline)
{
    lw_lane *lane = offer->lane, *strand = offer->lacks;
    bool is_at_own_capacity = lw_lane_strand(strand)->stays_full(strand, true, 0, INT64_MAX);
    uint64_t listed = lw_load(&lane->counts.listed, LW_RELAXED);
    uint64_t ends = lw_deadline(NAP_NS);
    if (is_at_own_capacity || listed < LEAST_LARGE_LANE / 2 || ends > deadline)
        return false;
    LW_ATOMIC(uint32_t) never = 0;
    (void)lw_park(&never, 0, ends);
    return true;
}

/* What this thread has yet to do may be what would make room. */
static bool catch_up(struct lw_worklist *list)
{
    bool had_steps = list->steps.first || list->calls.first;
    lw_worklist_run(list);
    while (lw_worklist_help())
        had_steps = true;
    return had_steps;
}

static lw_status refuse_own_worker(lw_lane *lane)
{
    uint64_t withheld;
    if (lw_log_limit_allows(&lane->own_posts, &withheld))
        lw_log(LW_LOG_WARNING,
               "a task of lane \"%s\" posted to it while it was full, and cannot wait for itself; "
               "work that makes more work belongs in a group (lw_group_new)",
               lane->name);
    return LW_WOULD_DEADLOCK;
}

lw_status lw_lane_block(struct lw_offer *offer, uint64_t least_ns)
{
    lw_lane *lane = offer->lane;
    if (lw_thread_is_on_lane(lane))
        return refuse_own_worker(lane);
    uint64_t block_ns = lw_load(&lane->block_ns, LW_RELAXED);
    block_ns = block_ns > least_ns ? block_ns : least_ns;
    if (!block_ns)
        return LW_REJECTED;
    uint64_t deadline = lw_deadline(block_ns);
    lw_status status = LW_REJECTED;
    if (lw_domain_may_spin(lane->head.domain) && is_small(lane) &&
        !lw_load(&lane->counts.blocked, LW_RELAXED)) {
        lw_spin(LW_LULL_NS);
        status = try_again(offer);
    }
    if (status == LW_REJECTED && offer->lacks && naps_for_room(offer, deadline))
        status = try_again(offer);
    do {
        if (status == LW_REJECTED && catch_up(offer->list))
            status = try_again(offer);
        if (status == LW_REJECTED && offer->lacks) {
            status = wait_for_place(offer, deadline);
            status = status == LW_OK ? try_again(offer) : status;
        } else if (status == LW_REJECTED) {
            status = stand_in_line(offer, deadline);
        }
    } while (status == LW_REJECTED && lw_now() < deadline);
    return status;
}
