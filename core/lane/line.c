/* Who gets room next. The waiting list comes first, and then the line of blocked producers and
 * watchers, by priority and then by arrival.
 *
 * Turns. Waking a producer costs more than a brief task. So where tasks are brief, the line is
 * served only when there is room for a batch, and the producer that is served may make a turn's
 * worth of posts past the others. All turns of a round are the same size, so shares are even. Where
 * tasks are slow, a turn is one post, and each place is handed over as it comes free.
 *
 * Held places. A watcher's turn comes before the post that it leads to, which may be a frame away.
 * A place is kept from the line for that post, for between one and two HOLD_NS. */
#include "lane/internal.h"

#define HOLD_NS LW_MS(60)
/* A turn lasts so that the whole line is served in a round, within these bounds. The pace is judged
 * over no less than the shortest. Each turn costs a wake-up, which took 6% from tasks of 1 to 3 us
 * when the longest was 500 us. */
#define ROUND_NS LW_MS(20)
#define SHORTEST_TURN_NS LW_US(50)
#define LONGEST_TURN_NS LW_MS(2)

static void wake_producer(struct lw_task *task, int error, struct lw_worklist *list);

const struct lw_task_kind lw_producer_kind = {.drop = wake_producer};

static struct lw_producer *producer_of(struct lw_task *task)
{
    return task->kind == &lw_producer_kind ? LW_CONTAINER(task, struct lw_producer, task) : NULL;
}

bool lw_waiter_is_producer(struct lw_task *waiter)
{
    return producer_of(waiter) != NULL;
}

bool lw_waiter_passes_pressure(struct lw_task *waiter)
{
    return producer_of(waiter) && producer_of(waiter)->standing == LW_ACCEPTED_WORK;
}

bool lw_lane_welcomes_waiter(const lw_lane *lane, struct lw_task *waiter)
{
    return lane->phase == LW_LANE_OPEN || (lane->phase == LW_LANE_DRAINING && producer_of(waiter) &&
                                           producer_of(waiter)->does_accepted_work);
}

/* Turns */

/* A round ends well before a producer would give up. */
static uint64_t turn_ns(lw_lane *lane)
{
    uint64_t round = lw_load(&lane->block_ns, LW_RELAXED) / 2;
    uint64_t ns = (round < ROUND_NS ? round : ROUND_NS) / (lane->line.producers + 1);
    return ns < SHORTEST_TURN_NS ? SHORTEST_TURN_NS : ns > LONGEST_TURN_NS ? LONGEST_TURN_NS : ns;
}

static void begin_round(struct lw_line *line, uint32_t turn)
{
    lw_store(&line->turn, turn, LW_RELAXED);
    line->round_left = line->producers;
}

/* is_sudden: a producer has waited much longer than the pace so far would have it. */
static void judge_pace(lw_lane *lane, uint64_t now, bool is_sudden)
{
    struct lw_line *line = &lane->line;
    uint64_t ns = now - line->pace_since;
    if (ns < SHORTEST_TURN_NS)
        return;
    uint64_t released = lw_load(&lane->admission.released, LW_RELAXED);
    double pace = (double)lw_count_between(line->pace_released, released) / (double)ns;
    if (!line->pace_since)
        pace = 0;
    line->pace = is_sudden || ns > ROUND_NS ? pace : (3 * line->pace + pace) / 4;
    line->pace_since = now;
    line->pace_released = released;
    lw_store(&lane->drains_fast, line->pace * LW_BRIEF_TASK_NS >= 1, LW_RELAXED);

    uint32_t turn = (uint32_t)(line->pace * (double)turn_ns(lane));
    line->next_turn = turn ? turn : 1;
    if (!line->round_left || line->next_turn == 1 || lw_load(&line->turn, LW_RELAXED) <= 1)
        begin_round(line, line->next_turn);
}

/* How much room a producer waits for. Only one that will wake by itself makes a batch safe. */
static int64_t batch_size(lw_lane *lane, int64_t limit)
{
    int64_t turn = lane->line.timed ? lw_load(&lane->line.turn, LW_RELAXED) : 1;
    int64_t batch = turn < limit / 2 ? turn : limit / 2;
    return batch > 1 ? batch : 1;
}

/* Held places */

static uint32_t places_held(struct lw_line *line)
{
    uint32_t held = lw_load(&line->held, LW_RELAXED);
    uint64_t now = held ? lw_now() : 0;
    if (held && now >= line->held_until) {
        held = now - line->held_until >= HOLD_NS ? 0 : held - line->held_longest;
        line->held_longest = held;
        line->held_until += HOLD_NS;
        lw_store(&line->held, held, LW_RELAXED);
    }
    return held;
}

static void hold_place(struct lw_line *line)
{
    uint32_t held = places_held(line);
    if (!held) {
        line->held_longest = 0;
        line->held_until = lw_deadline(HOLD_NS);
    }
    lw_store(&line->held, held + 1, LW_RELAXED);
}

bool lw_line_take_held_place(lw_lane *lane)
{
    struct lw_line *line = &lane->line;
    uint32_t held = places_held(line);
    if (!held)
        return false;
    lw_store(&line->held, held - 1, LW_RELAXED);
    line->held_longest -= line->held_longest > 0;
    lw_this_thread.asked_for_room = NULL;
    return true;
}

/* Some producer must wake when the held places lapse. */
static void appoint_minder(struct lw_line *line)
{
    if (!line->producers || line->minder || !lw_load(&line->held, LW_RELAXED))
        return;
    for (int level = 0; !line->minder; level++)
        for (struct lw_node *node = line->levels[level].last; node && !line->minder;
             node = node->previous)
            line->minder = producer_of(lw_task_of_node(node));
    lw_store(&line->minder->verdict, LW_NUDGED, LW_RELAXED);
    lw_unpark(&line->minder->verdict, 1);
}

/* Serving */

static void set_timed(struct lw_line *line, struct lw_producer *producer, bool is_timed)
{
    line->timed += (unsigned)is_timed - (unsigned)producer->is_timed;
    producer->is_timed = is_timed;
}

static void remove_from_line(lw_lane *lane, struct lw_task *task)
{
    struct lw_line *line = &lane->line;
    struct lw_producer *producer = producer_of(task);
    lw_dlist_remove(&line->levels[task->level], &task->node);
    if (!producer)
        return;
    line->producers--;
    line->passers -= producer->standing == LW_ACCEPTED_WORK;
    set_timed(line, producer, false);
    if (line->minder == producer)
        line->minder = NULL;
}

static void decide(struct lw_producer *producer, enum lw_verdict verdict)
{
    /* Release: pairs with the load in block.c, after which the producer is gone. */
    lw_store(&producer->verdict, verdict, LW_RELEASE);
    lw_unpark(&producer->verdict, 1);
}

/* For one that waited on a strand. */
static void wake_producer(struct lw_task *task, int error, struct lw_worklist *list)
{
    (void)list;
    decide(producer_of(task), error ? LW_TURNED_AWAY : LW_ADMITTED);
}

static int64_t unclaimed_room(lw_lane *lane, int64_t limit)
{
    struct lw_line *line = &lane->line;
    return limit - lw_admission_depth(&lane->admission) -
           (line->producers ? places_held(line) + line->promised : 0);
}

static bool serve_watcher(lw_lane *lane, struct lw_task *watcher, struct lw_worklist *list)
{
    if (unclaimed_room(lane, lw_admission_limit(&lane->admission, LW_NEW_WORK)) < 1)
        return false;
    remove_from_line(lane, watcher);
    if (lw_watcher_answer(watcher, LW_OK, list) && lw_load(&lane->counts.blocked, LW_RELAXED))
        hold_place(&lane->line);
    return true;
}

/* Pushes for the producer, so that the lane need not wait for it to wake. */
static bool serve_producer(lw_lane *lane, struct lw_producer *producer, struct lw_worklist *list)
{
    struct lw_line *line = &lane->line;
    struct lw_offer offer = *producer->offer;
    int64_t limit = lw_admission_limit(&lane->admission, producer->standing);
    int64_t batch = batch_size(lane, limit);
    uint64_t ticket;
    if (unclaimed_room(lane, limit) < batch ||
        !lw_lane_admit(lane, producer->standing, lw_entry_task(&offer.entry), &ticket))
        return false;
    offer.list = list;
    lw_this_thread.posts_for_another = producer->thread != &lw_this_thread;
    if (!lw_offer_deliver(&offer, ticket))
        lw_release(&lane->admission);
    lw_this_thread.posts_for_another = false;

    uint32_t turn = batch > 1 ? lw_load(&line->turn, LW_RELAXED) : 1;
    bool is_new_turn = !producer->turn;
    producer->turn = (is_new_turn || producer->turn > turn ? turn : producer->turn) - 1;
    producer->promised = producer->turn < batch ? producer->turn : batch - 1;
    line->promised += producer->promised;
    remove_from_line(lane, &producer->task);
    if (is_new_turn && line->round_left && !--line->round_left)
        begin_round(line, line->next_turn);
    decide(producer, LW_ADMITTED);
    return true;
}

/* Returns the first that is still waiting. */
static struct lw_task *serve_line(lw_lane *lane, struct lw_worklist *list)
{
    struct lw_line *line = &lane->line;
    struct lw_task *head = NULL;
    bool is_open = !lane->waiting_count && !lw_age_is_over_limit(lane);
    for (int level = LW_PRIORITY_COUNT - 1; level >= 0; level--)
        for (struct lw_node *node = line->levels[level].first, *next; node; node = next) {
            next = node->next;
            struct lw_task *task = lw_task_of_node(node);
            struct lw_producer *producer = producer_of(task);
            /* Pressure may be all that holds the head back. */
            bool is_next = !head || (producer && producer->standing == LW_ACCEPTED_WORK);
            if (is_open && is_next &&
                (producer ? serve_producer(lane, producer, list) : serve_watcher(lane, task, list)))
                continue;
            head = head ? head : task;
            if (!is_open || !line->passers)
                return head;
        }
    return head;
}

/* True if it has set a flag that was clear. */
static bool set_flags(LW_ATOMIC(uint64_t) *word, uint64_t among, uint64_t wanted)
{
    uint64_t found = lw_load(word, LW_RELAXED) & among;
    /* Seq_cst: pairs with relieve(); it sees the flag, or the next look sees the relief. */
    if (wanted & ~found)
        lw_fetch_or(word, wanted, LW_SEQ_CST);
    /* Release: pairs with lw_admit(), so newcomers queue behind those who waited. Unmodelled: in
     * the model, writes to a word land in the order in which they ran. */
    if (found & ~wanted)
        lw_fetch_and(word, ~(found & ~wanted), LW_RELEASE);
    return wanted & ~found;
}

/* True if room may have come before the workers could know that somebody wants it. */
static bool ask_for_room(lw_lane *lane, struct lw_task *head)
{
    struct lw_admission *admission = &lane->admission;
    struct lw_line *line = &lane->line;
    set_flags(&admission->admitted, LW_ADMIT_WAITING | LW_ADMIT_LINE,
              (lane->waiting_count ? LW_ADMIT_WAITING : 0) | (line->producers ? LW_ADMIT_LINE : 0));

    bool wants_each = lane->waiting_count || lw_load(&lane->roster.room_wanted, LW_RELAXED);
    uint64_t wanted = wants_each || head ? LW_RELEASE_EACH : 0;
    int64_t limit = lw_admission_limit(admission, LW_NEW_WORK);
    int64_t batch = head && producer_of(head) ? batch_size(lane, limit) : 1;
    if (batch > 1 && !wants_each && !line->passers) {
        /* Relaxed: if this is missed, a timed producer puts it right. */
        uint64_t lacking = (uint64_t)(batch - unclaimed_room(lane, limit));
        lw_store(&admission->serve_at,
                 lw_load(&admission->released, LW_RELAXED) + lacking * LW_COUNT_ONE, LW_RELAXED);
        wanted = LW_RELEASE_BATCH;
    }
    /* Seq_cst: pairs with owe_one(). Unmodelled: as there. */
    if (lw_load(&lane->wants_debts_paid, LW_RELAXED) != (wanted == LW_RELEASE_EACH))
        lw_store(&lane->wants_debts_paid, wanted == LW_RELEASE_EACH, LW_SEQ_CST);
    return set_flags(&admission->released, LW_RELEASE_EACH | LW_RELEASE_BATCH, wanted);
}

/* Whoever begins to wait on a strand takes the lane's lock next, so we see the roster as it is. */
static void serve_strands(lw_lane *lane, struct lw_worklist *list)
{
    const struct lw_strand_kind *kind = lw_load(&lane->roster.kind, LW_RELAXED);
    if (kind && lw_load(&lane->roster.waited_on_count, LW_RELAXED))
        kind->serve(lane, lane->phase != LW_LANE_OPEN, list);
}

void lw_lane_serve(lw_lane *lane, struct lw_worklist *list)
{
    LW_CHECK(lw_holds(LW_RANK_LANE));
    struct lw_task *head;
    do {
        (void)lw_lane_collect_debts(lane, list);
        lw_lane_promote(lane, list);
        head = serve_line(lane, list);
        serve_strands(lane, list);
    } while (ask_for_room(lane, head));
    appoint_minder(&lane->line);
}

void lw_lane_room_freed(lw_lane *lane, uint64_t released, struct lw_worklist *list)
{
    if (released & LW_RELEASE_EACH ||
        (released & LW_RELEASE_BATCH &&
         lw_count_between(released, lw_load(&lane->admission.serve_at, LW_RELAXED)) <= 1)) {
        lw_lane_lock(lane);
        lw_lane_serve(lane, list);
        lw_lane_unlock(lane);
    }
}

void lw_lane_room_given_back(lw_lane *lane, uint64_t released, struct lw_worklist *list)
{
    lw_lane_room_freed(lane, released, list);
    lw_lane_check_idle(lane, list);
}

/* Producers */

static uint64_t serve_and_set_alarm(lw_lane *lane, struct lw_producer *producer, bool is_sudden,
                                    struct lw_worklist *list)
{
    struct lw_line *line = &lane->line;
    uint64_t now = lw_now();
    judge_pace(lane, now, is_sudden);
    bool is_timed = lw_load(&line->turn, LW_RELAXED) > 1;
    set_timed(line, producer, is_timed);
    uint64_t alarm = is_timed ? now + 2 * (line->producers + 1) * turn_ns(lane) : LW_FOREVER;
    lw_lane_serve(lane, list);
    if (line->minder != producer)
        return alarm;
    lw_store(&producer->verdict, LW_UNDECIDED, LW_RELAXED);
    return alarm < line->held_until ? alarm : line->held_until;
}

uint64_t lw_line_join(lw_lane *lane, struct lw_producer *producer, struct lw_worklist *list)
{
    struct lw_line *line = &lane->line;
    struct lw_dlist *level = &line->levels[producer->task.level];
    /* One whose turn was cut short by a full lane is owed the rest. */
    if (producer->turn)
        lw_dlist_prepend(level, &producer->task.node);
    else
        lw_dlist_append(level, &producer->task.node);
    line->producers++;
    line->passers += producer->standing == LW_ACCEPTED_WORK;
    return serve_and_set_alarm(lane, producer, false, list);
}

uint64_t lw_line_look_again(lw_lane *lane, struct lw_producer *producer, struct lw_worklist *list)
{
    bool was_minder = lane->line.minder == producer;
    if (was_minder && !places_held(&lane->line))
        lane->line.minder = NULL;
    lw_store(&producer->verdict, LW_UNDECIDED, LW_RELAXED);
    return serve_and_set_alarm(lane, producer, !was_minder, list);
}

void lw_line_leave(lw_lane *lane, struct lw_producer *producer, struct lw_worklist *list)
{
    if (lw_load(&producer->verdict, LW_RELAXED) < LW_ADMITTED)
        remove_from_line(lane, &producer->task);
    lane->line.promised -= producer->promised;
    lw_lane_serve(lane, list);
}

void lw_line_close(lw_lane *lane, struct lw_worklist *list)
{
    for (int level = 0; level < LW_PRIORITY_COUNT; level++)
        for (struct lw_node *node = lane->line.levels[level].first, *next; node; node = next) {
            next = node->next;
            struct lw_task *task = lw_task_of_node(node);
            struct lw_producer *producer = producer_of(task);
            if (lw_lane_welcomes_waiter(lane, task))
                continue;
            remove_from_line(lane, task);
            if (producer)
                decide(producer, LW_TURNED_AWAY);
            else
                (void)lw_watcher_answer(task, LW_CLOSED, list);
        }
    lw_lane_serve(lane, list);
}

/* Watchers */

void lw_line_withdraw(lw_lane *lane, struct lw_task *watcher)
{
    if (lw_dlist_has(&lane->line.levels[watcher->level], &watcher->node))
        remove_from_line(lane, watcher);
}

static void watch_line(struct lw_task *watcher, bool has_waited, struct lw_worklist *list)
{
    lw_lane *lane = lw_lane_root(watcher->lane);
    watcher->list = LW_IN_LINE;
    lw_lane_lock(lane);
    /* One that has stood in a strand's line is brought by whoever made room there. */
    bool is_welcome = has_waited ? lane->phase == LW_LANE_OPEN : lw_lane_welcomes_caller(lane);
    bool stands = is_welcome && lw_task_move(watcher, LW_LISTED);
    if (stands) {
        lw_dlist_append(&lane->line.levels[watcher->level], &watcher->node);
        lw_lane_serve(lane, list);
    }
    lw_lane_unlock(lane);
    if (!stands)
        watcher->kind->drop(watcher, LW_CLOSED, list);
}

void lw_strand_watch_for_place(lw_lane *strand, struct lw_task *waiter, unsigned nesting,
                               struct lw_worklist *list)
{
    /* Once it is listed, another thread may answer it, and the strand and its lane be closed. */
    lw_lane *lane = lw_lane_root(strand);
    LW_KEEP_DOMAIN_IN_SCOPE(lane->head.domain);
    if (lw_lane_strand(strand)->watch(strand, waiter, LW_ON_STRAND_LINE + nesting, list))
        lw_lane_review(lane, list);
    else
        waiter->kind->drop(waiter, LW_CANCELLED, list);
}

/* A watcher finds a place in each of its strands in turn, and then room in the lane. */
static void watch_from(struct lw_task *watcher, unsigned passed, struct lw_worklist *list)
{
    lw_lane *lane = watcher->lane;
    unsigned nesting = 0;
    for (; lw_lane_strand(lane) && (nesting < passed || lw_lane_strand(lane)->has_place(lane));
         nesting++)
        lane = lw_lane_parent(lane);
    if (lw_lane_strand(lane))
        lw_strand_watch_for_place(lane, watcher, nesting, list);
    else
        watch_line(watcher, passed > 0, list);
}

void lw_task_watch_room(struct lw_task *watcher, struct lw_worklist *list)
{
    lw_this_thread.asked_for_room = lw_lane_root(watcher->lane);
    watch_from(watcher, 0, list);
}

static void tell_watcher(struct lw_step *step, struct lw_worklist *list)
{
    struct lw_task *watcher = lw_task_of_step(step);
    if (watcher->list >= LW_ON_STRAND_LINE && !watcher->error && !producer_of(watcher))
        watch_from(watcher, watcher->list - LW_ON_STRAND_LINE + 1U, list);
    else
        watcher->kind->drop(watcher, watcher->error, list);
}

bool lw_watcher_answer(struct lw_task *watcher, lw_status status, struct lw_worklist *list)
{
    if (!lw_task_move(watcher, LW_HELD))
        return false;
    watcher->error = status;
    lw_worklist_add(list, &watcher->step, tell_watcher);
    return true;
}
