/* Walking a Later's sources while other threads settle them. A hold on a Later keeps its sources
 * alive, so the walk takes the next hold before it drops the last. */
#include "later/later.h"

#include <laneway/park.h>

#include <limits.h>
#include <string.h>

enum {
    DEEPEST_GATHERS = 64, /* a search goes no further */
    /* Leaves room for a Later's own holds: its work, three links and a canceller. */
    MOST_HOLDS_FOR_A_SEARCH = LW_MOST_HOLDS - 5
};

/* A chain that is being searched, and those that branched into it. */
struct lw_search_path {
    lw_later *held;
    const struct lw_search_path *outer;
};

/* The ring of a flat_map that was refused stands until that has stopped. With a further hold for
 * each time round, a search would come to wait for its own. */
static bool has_come_round(const struct lw_search *search, const lw_later *later)
{
    const struct lw_search_path *path = search->path;
    while (path && path->held != later)
        path = path->outer;
    return path != NULL;
}

/* An owner may be releasing the sources, which have settled in any case. So may a publisher that
 * has the only hold. */
static bool shows_its_sources(const struct lw_search *search, uint64_t state)
{
    if (!(state & LW_CLAIMED))
        return (state & (LW_OWNED | LW_SHOWS_INNER)) != LW_OWNED &&
               !(state & (LW_IN_FIFO | LW_ON_LIST));
    return search->enters_settled && !(state & LW_FORCED && state & LW_OWNED) &&
           lw_holds_in(state) > (state & LW_PUBLISHED ? 0 : 1);
}

static bool hold_for_search(const struct lw_search *search, lw_later *later, uint64_t *state)
{
    for (unsigned attempts = 0;;) {
        /* Acquire: pairs with begin_following(), which comes after the inner link is set. Seq_cst:
         * as there. Unmodelled: as there. */
        *state = lw_load(&later->state, LW_SEQ_CST);
        if (!shows_its_sources(search, *state))
            return false;
        if (lw_holds_in(*state) >= MOST_HOLDS_FOR_A_SEARCH)
            lw_back_off(&attempts);
        /* Acquire: the same, if the state has changed and changed back. Unmodelled: no check has a
         * round cut out between these two lines. */
        else if (lw_cas(&later->state, state, *state + LW_HOLD, LW_ACQUIRE, LW_RELAXED))
            return true;
    }
}

static bool has_failed(lw_later *later)
{
    return lw_later_state(later) & LW_PUBLISHED && lw_later_outcome(later).error;
}

static bool search_chain(struct lw_search *search, lw_later *later, lw_later *from, int depth);

/* NOLINTNEXTLINE(misc-no-recursion): bounded by DEEPEST_GATHERS */
static bool search_sources(struct lw_search *search, lw_later *later, struct lw_link *links,
                           size_t count, int depth)
{
    /* Gathers lately found to hold nothing. Shared sources make the paths to one multiply. */
    const lw_later **cleared = &search->memo[lw_later_hash(later, LW_SEARCH_MEMO_BITS)];
    if (*cleared == later)
        return false;
    bool needs_each =
        search->is_for_waiter && !search->enters_settled && lw_kind_of(later)->needs_one_source;
    bool found = false;
    for (size_t i = 0; depth < DEEPEST_GATHERS && i < count; i++) {
        if (needs_each && has_failed(links[i].source))
            continue;
        found = search_chain(search, links[i].source, later, depth + 1);
        if (found != needs_each)
            break;
    }
    if (!found)
        *cleared = later;
    return found;
}

/* NOLINTNEXTLINE(misc-no-recursion): bounded by DEEPEST_GATHERS */
__attribute__((noinline)) static bool search_with_memo(struct lw_search *search, lw_later *later,
                                                       struct lw_link *links, size_t count,
                                                       int depth)
{
    const lw_later *memo[1 << LW_SEARCH_MEMO_BITS] = {0};
    search->memo = memo;
    bool found = search_sources(search, later, links, count, depth);
    search->memo = NULL;
    return found;
}

/* NOLINTNEXTLINE(misc-no-recursion): bounded by DEEPEST_GATHERS */
static bool search_changing_sources(struct lw_search *search, lw_later *later, int depth)
{
    bool found = false, entered_settled = search->enters_settled;
    /* A group waits for these to stop, and not only to settle. */
    search->enters_settled |= search->is_for_waiter;
    lw_later *source = depth < DEEPEST_GATHERS ? lw_kind_of(later)->next_source(later, NULL) : NULL;
    for (lw_later *next; source; source = next) {
        found = search_chain(search, source, later, depth + 1);
        next = found ? NULL : lw_kind_of(later)->next_source(later, source);
        lw_later_let_go(source, LW_REF, search->list);
    }
    search->enters_settled = entered_settled;
    return found;
}

static bool is_visited(const struct lw_search *search, const lw_later *later, uint64_t state)
{
    const struct lw_later_kind *kind = lw_kind_of(later);
    if (!(state & LW_CLAIMED))
        return true;
    if (search->enters_settled)
        return !kind->frees_followers;
    return search->is_for_waiter && kind->settles_when_stopped && !(state & LW_PUBLISHED);
}

/* NOLINTNEXTLINE(misc-no-recursion): bounded by DEEPEST_GATHERS */
static bool search_chain(struct lw_search *search, lw_later *later, lw_later *from, int depth)
{
    bool found = false;
    struct lw_search_path path = {NULL, search->path};
    search->path = &path;
    while (--search->visits_left >= 0) {
        uint64_t state = lw_load(&later->state, LW_RELAXED);
        enum lw_visit visit = is_visited(search, later, state)
                                  ? search->visit(search, later, state, from)
                                  : LW_TURN_BACK;
        found = visit == LW_FOUND;
        const struct lw_later_kind *kind = lw_kind_of(later);
        if (visit == LW_GO_ON && kind->next_source)
            found = search_changing_sources(search, later, depth);
        if (visit != LW_GO_ON || !(kind->is_follower || kind->sources) ||
            has_come_round(search, later) || !hold_for_search(search, later, &state))
            break;
        if (path.held)
            lw_later_drop_hold(path.held, search->list);
        path.held = from = later;
        struct lw_link *links;
        size_t count = lw_later_sources(later, state, &links);
        if (count > 1) {
            found = search->memo ? search_sources(search, later, links, count, depth)
                                 : search_with_memo(search, later, links, count, depth);
            break;
        }
        if (!count)
            break;
        later = links->source;
    }
    search->path = path.outer;
    if (path.held)
        lw_later_drop_hold(path.held, search->list);
    return found;
}

bool lw_later_search(lw_later *later, lw_later *from, struct lw_search *search)
{
    return search_chain(search, later, from, 0);
}

lw_lane *lw_later_needed_lane(lw_later *later, uint64_t state, size_t index)
{
    if (!lw_task_has_lane(&later->task))
        return NULL;
    if (lw_kind_of(later)->needed_lane)
        return lw_kind_of(later)->needed_lane(later, state, index);
    return !index && !(state & (LW_FOLLOWING | LW_SHOWS_INNER)) ? later->task.lane : NULL;
}

/* Deadlines */

static enum lw_visit spread_to(struct lw_search *search, lw_later *later, uint64_t state,
                               lw_later *from)
{
    (void)search;
    uint64_t deadline = LW_FOREVER;
    if (from && lw_dependents_in(state) == 1)
        deadline = lw_kind_of(from)->deadline_for_sources
                       ? lw_kind_of(from)->deadline_for_sources(from)
                       : lw_load(&from->task.deadline, LW_RELAXED);
    if (deadline == lw_load(&later->task.deadline, LW_RELAXED))
        return LW_TURN_BACK;
    /* Seq_cst, both: pair with lw_later_add_dependent() and begin_following(). Unmodelled: as
     * there. */
    lw_store(&later->task.deadline, deadline, LW_SEQ_CST);
    if (lw_dependents_in(lw_load(&later->state, LW_SEQ_CST)) > 1)
        lw_store(&later->task.deadline, LW_FOREVER, LW_RELAXED);
    return LW_GO_ON;
}

void lw_later_spread_deadline(lw_later *source, lw_later *from, struct lw_worklist *list)
{
    (void)lw_later_search(
        source, from,
        &(struct lw_search){.visit = spread_to, .list = list, .visits_left = LONG_MAX});
}

/* Domains */

struct domain_search {
    struct lw_search search;
    struct lw_domain *found;
};

static enum lw_visit look_for_domain(struct lw_search *search, lw_later *later, uint64_t state,
                                     lw_later *from)
{
    (void)state, (void)from;
    if (!later->task.lane)
        return LW_GO_ON;
    LW_CONTAINER(search, struct domain_search, search)->found =
        lw_domain_ref(lw_task_domain(&later->task));
    return LW_FOUND;
}

struct lw_domain *lw_later_find_domain(lw_later *later)
{
    struct lw_worklist list = {0};
    struct domain_search domain = {
        {.visit = look_for_domain, .list = &list, .visits_left = LONG_MAX}, NULL};
    (void)lw_later_search(later, NULL, &domain.search);
    lw_worklist_run(&list);
    return domain.found;
}

/* Cancelling only what has not started */

struct start_search {
    struct lw_search search;
    lw_later *next_to_run; /* with a reference */
};

static enum lw_visit look_for_next_to_run(struct lw_search *search, lw_later *later, uint64_t state,
                                          lw_later *from)
{
    lw_later **next = &LW_CONTAINER(search, struct start_search, search)->next_to_run;
    const struct lw_later_kind *kind = lw_kind_of(later);
    /* A cancel would stop short of this one. */
    bool is_spared = from && (lw_dependents_in(state) > 1 || lw_kind_of(from)->frees_followers);
    bool is_under_way =
        state & LW_FOLLOWING || kind->next_source || (kind->sources && !kind->is_follower);
    lw_later *found = is_spared                                                  ? from
                      : !is_under_way && (kind->task.call || !kind->is_follower) ? later
                                                                                 : NULL;
    if (*next)
        lw_later_let_go(*next, LW_REF, search->list);
    *next = lw_ref(found);
    return is_spared || is_under_way ? LW_TURN_BACK : LW_GO_ON;
}

bool lw_cancel_unstarted(lw_later *later)
{
    struct lw_worklist list = {0};
    struct start_search start = {
        {.visit = look_for_next_to_run, .list = &list, .visits_left = LONG_MAX}, NULL};
    if (later)
        (void)lw_later_search(later, NULL, &start.search);
    lw_later *next = start.next_to_run;
    /* The cancellation passes down the chain from there. */
    bool cancelled = next && lw_later_force(next, LW_CANCELLED, LW_STARTED | LW_FOLLOWING, &list);
    if (next)
        lw_later_let_go(next, LW_REF, &list);
    lw_worklist_run(&list);
    return cancelled;
}
