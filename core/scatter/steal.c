/* A thread with nothing to do looks through the other slots for a round to join or a fork to steal.
 * An idle worker takes anything. A thread that waits for a call takes only what descends from it:
 * that is so exactly when the call is among the stints that lead to the work.
 *
 * Thieves can reach only a slot's oldest pending fork, so all of its pending forks must have the
 * same ancestors. They do, because a thread begins a stint only while it waits, and it waits only
 * for a call that somebody has entered. Nobody enters a call while an older fork is pending.
 *
 * Nobody sleeps past work that it could take. A sleeper marks its team and then looks; whoever
 * offers work does so and then recruits the idle workers and the ancestors that are waiting. A look
 * that loses a race for work counts as a find, and is made again. */
#include "scatter/steal.h"
#include "base/sanitizer.h"

#include <limits.h>

/* The first slot has most of the short loops, so on a wide pool it gets a look this often. */
enum { SLOTS_BETWEEN_FIRSTS = 8 };

enum search_result { FOUND_NOTHING, FOUND_END, FOUND_RACE, FOUND_FORK, FOUND_LOOP };

struct work_search {
    struct lw_slot *self;
    const struct lw_join_wait *wait; /* NULL for an idle worker */
    struct lw_stint *stint;          /* for what it finds; without one it finds nothing */
    unsigned depth;                  /* of the stint in which it waits */
    unsigned races;                  /* lost in a row */
    uint64_t
        first_tried; /* the last round of the first slot's outermost level that it tried to join */

    enum search_result result;
    struct lw_slot *host;
    struct lw_stint *parent; /* the host's, when it made the call */
    struct lw_fork *fork;
    struct lw_level *level;
    struct lw_part part;
};

/* Offering */

void lw_announce_work(lw_scatter *pool, const struct lw_stint *stint)
{
    lw_team_recruit(&pool->idle);
    for (; stint; stint = lw_load(&stint->parent, LW_RELAXED))
        /* Pairs with lw_help_until_over. Unmodelled: too few schedules show it to rely on. */
        if (lw_load(&stint->host->awaited, LW_SEQ_CST) == lw_load(&stint->call, LW_RELAXED))
            lw_team_recruit(&stint->host->waiter);
}

void lw_offer_loop(struct lw_slot *slot, struct lw_level *level, const struct lw_job *job)
{
    unsigned reach = lw_load(&slot->reach, LW_RELAXED);
    /* Pairs with find_loop(). Release: for a new level. Seq_cst: as the round's opening is. */
    while (reach <= level->depth &&
           !lw_cas(&slot->reach, &reach, level->depth + 1, LW_SEQ_CST, LW_RELAXED))
        continue;
    lw_round_open(&level->round, job);
    lw_announce_work(slot->pool, lw_load(&level->stint, LW_RELAXED));
}

/* Finding */

/* Exact if the work that was offered in stint stays unfinished meanwhile. Otherwise the records may
 * be in reuse, and only their depths keep us from going round in circles. */
static bool may_help_in(const struct work_search *search, const struct lw_stint *stint)
{
    for (unsigned below = UINT_MAX; stint;) {
        unsigned depth = lw_load(&stint->depth, LW_RELAXED);
        if (depth >= below || depth <= search->depth)
            return false;
        if (lw_load(&stint->call, LW_RELAXED) == search->wait->call)
            return true;
        below = depth;
        /* Acquire: pairs with help_with(), for a record that is new. Unmodelled: it takes more
         * threads and steals than a check has. */
        stint = lw_load(&stint->parent, LW_ACQUIRE);
    }
    return false;
}

static bool find_loop(struct work_search *search, struct lw_slot *slot)
{
    const struct lw_slot *self = search->self;
    /* Pairs with lw_offer_loop. */
    unsigned reach = lw_load(&slot->reach, LW_SEQ_CST);
    struct lw_level *level = NULL;
    for (unsigned depth = 0; depth < reach; depth++) {
        level = depth == 0 ? slot->levels : level->inner;
        /* Pairs with lw_round_open. */
        uint64_t number = lw_load(&level->round.number, LW_SEQ_CST);
        struct lw_part part = {&level->round, self->member, self->victims, number};
        /* Polling our seat would cost a short loop two more misses, and most are at this level. */
        bool is_first = depth == 0 && slot == self->pool->slots[0];
        if (is_first ? number == search->first_tried : !lw_part_is_open(&part))
            continue;
        /* If the join below succeeds, the round was open throughout, and these were its own.
         * Acquire: pairs with begin_loop(). Unmodelled: as in may_help_in(). */
        if (search->wait && !may_help_in(search, lw_load(&level->stint, LW_ACQUIRE)))
            continue;
        size_t older_forks = lw_load(&level->older_forks, LW_RELAXED);
        if (older_forks > 0 && older_forks > lw_load(&slot->deque.stolen, LW_RELAXED) &&
            lw_part_is_open(&part)) {
            search->result = FOUND_RACE;
            return false;
        }
        if (is_first)
            search->first_tried = number;
        if (lw_part_join(&part)) {
            search->result = FOUND_LOOP;
            search->parent = lw_load(&level->stint, LW_RELAXED);
            search->level = level;
            search->part = part;
            return true;
        }
    }
    return false;
}

static bool may_steal_from(const struct work_search *search, struct lw_slot *slot)
{
    /* Pairs with help_with() and end_stint(). */
    return !search->wait || may_help_in(search, lw_load(&slot->stint, LW_SEQ_CST));
}

/* Ancestry comes first, since even reading a busy thread's deque slows it. */
static bool find_fork(struct work_search *search, struct lw_slot *slot)
{
    if (!may_steal_from(search, slot) || !lw_deque_has_pending(&slot->deque))
        return false;
    search->result = FOUND_RACE;
    if (!lw_deque_claim(&slot->deque))
        return false;
    if (!may_steal_from(search, slot)) {
        lw_deque_decline(&slot->deque);
        return false;
    }
    search->result = FOUND_FORK;
    search->parent = lw_load(&slot->stint, LW_RELAXED);
    search->fork = lw_deque_steal(&slot->deque, search->self->member);
    return true;
}

static bool find_in_slot(struct work_search *search, struct lw_slot *slot)
{
    search->host = slot;
    return find_loop(search, slot) || find_fork(search, slot);
}

/* A guest passes over the other guests. Their work cannot descend from its own, and its seat in
 * their rounds is their own, which is never closed. */
static void find_work(struct work_search *search)
{
    const struct lw_slot *self = search->self;
    lw_scatter *pool = self->pool;
    bool is_worker = self->member > 0;
    for (unsigned i = 0, member = self->member; i + 1 < pool->members; i++) {
        member = self->victims ? self->victims[i] : member + 1 < pool->members ? member + 1 : 0;
        if (is_worker && i % SLOTS_BETWEEN_FIRSTS == 0 && find_in_slot(search, pool->slots[0]))
            return;
        if (member > 0 && find_in_slot(search, pool->slots[member]))
            return;
    }
    /* Workers start at different guests, so that each guest gets some. */
    unsigned extra = is_worker ? lw_pool_slot_count(pool) - pool->members : 0;
    for (unsigned i = 0; i < extra; i++)
        if (find_in_slot(search, pool->slots[pool->members + (self->member + i) % extra]))
            return;
}

static bool is_closed(lw_scatter *pool)
{
    /* Pairs with lw_scatter_close. */
    return lw_load(&pool->is_closing, LW_SEQ_CST);
}

/* Once true, it stays so until follow_search. */
static bool search_is_over(void *arg)
{
    struct work_search *search = arg;
    if (search->result != FOUND_NOTHING)
        return true;
    if (search->wait ? search->wait->is_over(search->wait->arg) : is_closed(search->self->pool))
        search->result = FOUND_END;
    else if (search->stint)
        find_work(search);
    return search->result != FOUND_NOTHING;
}

/* Helping */

struct stint_frame {
    const struct work_search *found;
    struct lw_activation activation;
    struct lw_environment own_environment;
    struct lw_stint *outer;
    bool has_returned;
};

/* If the stack is unwinding, the host's call is left incomplete, and is told so. */
static void end_stint(struct stint_frame *frame)
{
    const struct work_search *found = frame->found;
    if (found->result == FOUND_FORK) {
        lw_sanitizer_release(&found->fork->state);
        /* Release: pairs with fork_has_ended(). Seq_cst: for lw_team_recruit. */
        lw_store(&found->fork->state, frame->has_returned ? LW_FORK_DONE : LW_FORK_ABANDONED,
                 LW_SEQ_CST);
    } else {
        if (!frame->has_returned)
            lw_stop_with(&found->level->round.stop, LW_CANCELLED);
        lw_sanitizer_release(found->level->seats);
        lw_part_leave(&found->part);
    }
    lw_team_recruit(&found->host->waiter);

    /* Pairs with may_steal_from(), as the next push does with lw_deque_has_pending. Unmodelled: it
     * takes more threads and steals than a check has. */
    lw_store(&found->self->stint, frame->outer, LW_SEQ_CST);
    lw_activation_leave(&frame->activation);
    lw_environment_restore(&frame->own_environment);
}

static void help_with(const struct work_search *found)
{
    struct lw_slot *self = found->self;
    struct lw_fork *fork = found->result == FOUND_FORK ? found->fork : NULL;
    struct lw_level *level = found->level;
    struct lw_stint *parent = found->parent;
    struct lw_stint *stint = found->stint;
    stint->host = found->host;
    lw_store(&stint->call, fork ? (const void *)fork : level, LW_RELAXED);
    lw_store(&stint->depth, parent ? lw_load(&parent->depth, LW_RELAXED) + 1 : 1, LW_RELAXED);
    /* Release: pairs with may_help_in(). Unmodelled: as there. */
    lw_store(&stint->parent, parent, LW_RELEASE);

    __attribute__((cleanup(end_stint))) struct stint_frame frame = {
        .found = found, .outer = lw_load(&self->stint, LW_RELAXED)};
    /* Pairs with may_steal_from(), as our first push does with lw_deque_has_pending. */
    lw_store(&self->stint, stint, LW_SEQ_CST);
    /* The host has index 0, so the guest takes the host's number. */
    lw_activation_enter(&frame.activation, self->pool, self,
                        fork ? fork->activation->stop : &level->round.stop,
                        self->member ? self->member : found->host->member);
    lw_sanitizer_acquire(fork ? (const void *)fork : level);
    lw_environment_borrow(fork ? &fork->environment : &level->environment, &frame.own_environment);
    if (fork)
        fork->run(fork->arg);
    else
        lw_part_play(&found->part);
    frame.has_returned = true;
}

/* Acts on a search, and makes it ready for the next. False when there is to be none. */
static bool follow_search(struct work_search *search)
{
    if (search->result == FOUND_END)
        return false;
    if (search->result == FOUND_RACE) {
        lw_back_off(&search->races);
    } else {
        help_with(search);
        search->races = 0;
    }
    search->result = FOUND_NOTHING;
    return !lw_pool_is_inherited(search->self->pool);
}

void lw_help_until_closed(struct lw_slot *slot)
{
    lw_scatter *pool = slot->pool;
    struct work_search search = {.self = slot, .stint = &slot->first_stint};
    do
        lw_team_join(&pool->idle, pool->spin_ns, search_is_over, &search);
    while (follow_search(&search));
}

void lw_help_until_over(struct lw_slot *slot, const struct lw_join_wait *wait)
{
    lw_scatter *pool = slot->pool;
    /* Most waits are for the last claim of a short loop, which a search would only delay. */
    if (lw_team_poll(pool->spin_ns ? LW_HAND_OFF_NS : 0, wait->is_over, wait->arg))
        return;
    const struct lw_stint *present = lw_load(&slot->stint, LW_RELAXED);
    struct work_search search = {.self = slot,
                                 .wait = wait,
                                 .stint = wait->is_unwinding ? NULL : lw_slot_next_stint(slot),
                                 .depth = present ? lw_load(&present->depth, LW_RELAXED) : 0};
    do {
        /* Pairs with lw_announce_work. Unmodelled: there, marking the team makes it visible too. */
        if (lw_load(&slot->awaited, LW_RELAXED) != wait->call)
            lw_store(&slot->awaited, wait->call, LW_SEQ_CST);
        bool lent = pool->spin_ns && lw_pool_defers_to(pool, slot) &&
                    lw_placement_lend(&pool->placement, wait->helper, pool->spin_ns, search_is_over,
                                      &search);
        lw_team_join(&slot->waiter, lent ? 0 : pool->spin_ns, search_is_over, &search);
        if (lent)
            lw_placement_send_home(&pool->placement, wait->helper);
    } while (follow_search(&search));
}
