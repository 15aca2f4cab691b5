/* lw_flat_map: a stage that goes on to follow the Later that its function returns.
 *
 * A loop is a flat_map whose function returns the next round, so each round would follow the next
 * for as long as the loop lasts. A round that lends nothing is therefore cut out: the round before
 * follows the round after. */
#include "later/later.h"

#include <stdlib.h>

/* A longer ring of Laters stays unsettled until it is cancelled. */
enum { LONGEST_CYCLE = 4096 };

struct flat_map {
    struct lw_follower follower;
    struct lw_link inner; /* source is NULL until the function has returned */

    /* Strays are inner work that will not be followed, and may be borrowing all the same. Together
     * they have one hold. The first needs no memory. */
    struct lw_link first_stray;
    LW_ATOMIC(uint32_t) strays;
    LW_ATOMIC(bool) has_had_stray;

    bool is_round;      /* of a coroutine; its argument is a struct lw_rounds */
    bool is_next_round; /* any but the first, so only the round before it has it */
};

_Static_assert(sizeof(struct flat_map) <= LW_LARGEST_TASK, "a flat_map fits its block");

static const struct lw_later_kind flat_map_kind;

static struct flat_map *flat_map_of(lw_later *later)
{
    return LW_CONTAINER(later, struct flat_map, follower.later);
}

static bool is_stray(struct lw_link *link)
{
    struct flat_map *flat_map = flat_map_of(link->target);
    return link != &flat_map->follower.input && link != &flat_map->inner;
}

void lw_later_cancel_if_unwanted(lw_later *later, struct lw_worklist *list)
{
    if (!lw_dependents_in(lw_later_state(later)))
        (void)lw_later_cancel(&later->task, list);
}

void lw_flat_map_add_stray(lw_later *lender, lw_later *later, struct lw_worklist *list)
{
    if (!(lw_later_state(later) & LW_UNSTOPPED)) {
        lw_later_let_go(later, LW_REF, list);
        return;
    }
    struct flat_map *flat_map = flat_map_of(lender);
    struct lw_link *link = lw_exchange(&flat_map->has_had_stray, true, LW_RELAXED)
                               ? malloc(sizeof *link)
                               : &flat_map->first_stray;
    /* With no way to learn of its end, we stop it now. If it is running, or is somebody else's too,
     * what was lent can never be freed. */
    if (!link && lw_later_has_one_ref(later)) {
        struct lw_worklist now = {0};
        lw_later_cancel_if_unwanted(later, lw_worklist_may_call(list) ? &now : list);
        lw_worklist_run(&now);
    }
    if ((link || lw_later_state(later) & LW_UNSTOPPED) &&
        lw_fetch_add(&flat_map->strays, 1, LW_RELAXED) == 0)
        lw_later_add_hold(lender);
    if (!link) {
        lw_later_let_go(later, LW_REF, list);
        return;
    }
    lw_link_init(link, later, lender);
    lw_link_subscribe(link, list);
}

void lw_later_let_stray(lw_later *later)
{
    struct lw_task *leader = lw_job_leader();
    if (!later || !leader) {
        lw_unref(later);
        return;
    }
    struct lw_worklist list = {0};
    lw_flat_map_add_stray(lw_later_of(leader), later, &list);
    lw_worklist_run(&list);
}

void lw_later_give_up(lw_later *later)
{
    struct lw_worklist list = {0};
    lw_later_cancel_if_unwanted(later, &list);
    lw_worklist_run(&list);
    lw_later_let_stray(later);
}

struct lw_rounds *lw_rounds_of(lw_later *later)
{
    return flat_map_of(later)->is_round ? later->arg : NULL;
}

static void retire_flat_map_link(struct lw_link *link, struct lw_worklist *list)
{
    lw_later *later = link->target;
    struct flat_map *flat_map = flat_map_of(later);
    if (is_stray(link)) {
        lw_later_let_go(link->source, LW_REF, list);
        if (link != &flat_map->first_stray)
            free(link);
        /* Acq_rel: as in lw_later_drop_hold(). Unmodelled: no check has two strays. */
        if (lw_fetch_sub(&flat_map->strays, 1, LW_ACQ_REL) != 1)
            return;
    }
    lw_later_drop_hold(later, list);
}

/* Cutting rounds out */

static bool lends_nothing(lw_later *later)
{
    lw_later *owner = lw_later_value_owner(lw_follower_input(later));
    return !later->free_arg && (lw_rounds_of(later) || !(owner && owner->task.free_value));
}

/* Owns the flat_map that follows this one, if that is all that refers to it. No search can be
 * looking at either then, and nothing can cancel this one. */
static lw_later *own_previous_round(lw_later *later, unsigned holds)
{
    uint64_t state = lw_later_state(later);
    struct lw_link *link = lw_later_sole_link(later, state);
    if (!link || state & LW_CLAIMED || lw_holds_in(state) != holds || !lends_nothing(later) ||
        lw_kind_of(link->target) != &flat_map_kind || link != &flat_map_of(link->target)->inner)
        return NULL;
    lw_later *previous = link->target;
    state = lw_load(&previous->state, LW_RELAXED);
    /* Acquire: pairs with a search that has dropped its hold. */
    while (!(state & (LW_CLAIMED | LW_OWNED)) && lw_holds_in(state) == 2)
        if (lw_cas(&previous->state, &state, state | LW_OWNED, LW_ACQUIRE, LW_RELAXED))
            return previous;
    return NULL;
}

/* Returns the round that is to follow the inner Later. Unless that is later itself, it still has
 * the hold of its inner link. */
static lw_later *cut_out_rounds(lw_later *later, struct lw_worklist *list)
{
    lw_later *previous;
    for (unsigned holds = 1; (previous = own_previous_round(later, holds)); holds = 2) {
        lw_job_inherit(&previous->task, &later->task, false);
        flat_map_of(previous)->inner.source = NULL;
        lw_later_release_work(later, list);
        lw_later_unmake(later);
        later = previous;
    }
    return later;
}

/* Following */

struct cycle_search {
    struct lw_search search;
    lw_later *sought;
};

static enum lw_visit look_for_self(struct lw_search *search, lw_later *later, uint64_t state,
                                   lw_later *from)
{
    (void)state, (void)from;
    return later == LW_CONTAINER(search, struct cycle_search, search)->sought ? LW_FOUND : LW_GO_ON;
}

static bool would_follow_itself(lw_later *later, lw_later *inner, struct lw_worklist *list)
{
    if (!(lw_kind_of(inner)->is_follower || lw_kind_of(inner)->sources) ||
        (inner != later && lw_later_state(later) < 2 * LW_REF &&
         !(lw_later_state(later) & LW_SUBSCRIBED)))
        return false;
    /* Seq_cst: pairs with the same in a flat_map that is about to follow this one; one of the two
     * searches gets round. Unmodelled: no check closes a ring from both sides at once. */
    lw_fetch_or(&later->state, LW_SHOWS_INNER, LW_SEQ_CST);
    struct cycle_search cycle = {
        {.visit = look_for_self, .list = list, .visits_left = LONGEST_CYCLE}, later};
    /* A cancel, a timeout or an lw_any may have settled part of the ring, but each Later in it
     * would still wait for the next to stop. */
    cycle.search.enters_settled = true;
    return lw_later_search(inner, NULL, &cycle.search);
}

static bool is_next_round(lw_later *later)
{
    return lw_kind_of(later) == &flat_map_kind && flat_map_of(later)->is_next_round;
}

/* False if it has been claimed. Either way it gains added_hold. */
static bool begin_following(lw_later *later, uint64_t added_hold)
{
    uint64_t state = lw_load(&later->state, LW_RELAXED);
    uint64_t after;
    do {
        after = (state & LW_CLAIMED ? state : state & ~(uint64_t)LW_PLACES) | LW_FOLLOWING;
        /* Release: as in lw_later_move(). Seq_cst: pairs with spread_to(); it goes on to the inner
         * Later, or we see its deadline. Unmodelled: no check times out a flat_map as it returns.
         */
    } while (!lw_cas(&later->state, &state, after + added_hold, LW_SEQ_CST, LW_RELAXED));
    return !(state & LW_CLAIMED);
}

static void follow(lw_later *later, lw_later *inner, struct lw_worklist *list)
{
    /* It subscribes last, so that it cannot be running if its frame has to go. */
    struct lw_link *next_round = is_next_round(inner) ? &lw_follower_of(inner)->input : NULL;
    later = cut_out_rounds(later, list);
    bool has_links_hold = lw_load(&later->state, LW_RELAXED) & LW_FOLLOWING;
    struct lw_link *link = &flat_map_of(later)->inner;
    lw_link_init(link, inner, later);
    if (would_follow_itself(later, inner, list)) {
        if (next_round) {
            (void)lw_later_cancel(&inner->task, list);
            lw_link_subscribe(next_round, list);
        }
        struct lw_rounds *rounds = lw_rounds_of(later);
        if (rounds)
            rounds->end(rounds, later, list);
        if (has_links_hold)
            lw_later_drop_hold(later, list);
        lw_later_finish(later, lw_fail(LW_WOULD_DEADLOCK, "a flat_map would wait for itself"),
                        list);
        return;
    }
    lw_link_depend(link, list);
    if (!begin_following(later, has_links_hold ? 0 : LW_HOLD))
        lw_later_abandon(later, list);
    /* Seq_cst: as in begin_following(). Unmodelled: as there. */
    else if (lw_load(&later->task.deadline, LW_SEQ_CST) != LW_FOREVER)
        lw_later_spread_deadline(inner, later, list);
    lw_link_subscribe(link, list);
    if (next_round)
        lw_link_subscribe(next_round, list);
}

/* The kind */

static lw_result call_flat_map(struct lw_task *task, lw_worker *worker)
{
    (void)worker;
    lw_later *later = lw_later_of(task);
    void *value = lw_later_outcome(lw_follower_input(later)).value;
    lw_store(&task->mark, 1, LW_RELAXED);
    struct lw_rounds *rounds = lw_rounds_of(later);
    return rounds ? rounds->run(rounds) : lw_ok(task->fn.flat_map(value, later->arg), NULL);
}

static void finish_flat_map(struct lw_task *task, lw_result result, struct lw_worklist *list)
{
    if (result.error)
        lw_later_finish(lw_later_of(task), result, list);
    else
        follow(lw_later_of(task),
               result.value ? result.value
                            : lw_later_failed(LW_INVALID, "a flat_map function returned NULL"),
               list);
}

static void fire_flat_map(struct lw_link *link, bool source_has_stopped, struct lw_worklist *list)
{
    if (is_stray(link)) {
        lw_link_retire(link, source_has_stopped, list);
        return;
    }
    bool is_input = link == &lw_follower_of(link->target)->input;
    struct lw_rounds *rounds = lw_rounds_of(link->target);
    if (rounds && !is_input)
        rounds->end(rounds, link->target, list);
    int error = lw_later_outcome(link->source).error;
    lw_stage_fire(link, source_has_stopped, is_input && (rounds ? error != LW_CANCELLED : !error),
                  list);
}

static size_t source_of_flat_map(lw_later *later, uint64_t state, struct lw_link **first)
{
    struct flat_map *flat_map = flat_map_of(later);
    *first = state & (LW_FOLLOWING | LW_SHOWS_INNER) ? &flat_map->inner : &flat_map->follower.input;
    return 1;
}

static void release_flat_map(lw_later *later, struct lw_worklist *list)
{
    struct lw_link *inner = &flat_map_of(later)->inner;
    if (inner->source)
        lw_later_let_go(inner->source, LW_REF, list);
    inner->source = NULL;
}

static const struct lw_later_kind flat_map_kind = {
    .task = {LW_LATER_TASK, .call = call_flat_map, .finish = finish_flat_map,
             .goes_first = lw_follower_has_turn, .keeps_turn = lw_follower_keeps_turn,
             .take_input = lw_stage_take_input, .leads_job = true},
    .size = LW_LARGE_BLOCK,
    .is_follower = true,
    .fire = fire_flat_map,
    .retire = retire_flat_map_link,
    .sources = source_of_flat_map,
    .release = release_flat_map};

static inline lw_later *new_flat_map(lw_later *source, lw_lane *lane, union lw_function fn,
                                     void *arg, lw_free_fn free_arg, lw_later **failure)
{
    lw_later *later = lw_stage_new(&flat_map_kind, source, lane, fn, arg, free_arg, failure);
    if (!later)
        return NULL;
    struct flat_map *flat_map = flat_map_of(later);
    flat_map->inner.source = NULL;
    flat_map->is_round = flat_map->is_next_round = false;
    lw_store(&later->task.mark, 0, LW_RELAXED);
    lw_store(&flat_map->strays, 0, LW_RELAXED);
    lw_store(&flat_map->has_had_stray, false, LW_RELAXED);
    return later;
}

lw_later *lw_flat_map(lw_later *source, lw_lane *lane, lw_flat_map_fn fn, void *arg,
                      lw_free_fn free_arg)
{
    lw_later *failure;
    lw_later *later =
        new_flat_map(source, lane, (union lw_function){.flat_map = fn}, arg, free_arg, &failure);
    return later ? lw_stage_subscribe(later) : failure;
}

lw_later *lw_round_new(lw_later *source, lw_lane *lane, union lw_function shown,
                       struct lw_rounds *rounds, lw_free_fn free_rounds, lw_later **failure)
{
    lw_later *later = new_flat_map(source, lane, shown, rounds, free_rounds, failure);
    if (later) {
        flat_map_of(later)->is_round = true;
        flat_map_of(later)->is_next_round = !free_rounds;
    }
    return later;
}
