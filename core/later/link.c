/* Links: how a Later tells its followers that it has settled, and then that it has stopped.
 *
 * A Later's word of links is a stack. Its publisher takes the stack and closes it, so a subscriber
 * that comes too late fires its own link. If the Later has not stopped by then, each fired link
 * goes back on the closed stack, and the stop retires them.
 *
 * Most Laters have one follower, which was given the only reference. That link is stored with no
 * atomic operation of its own, and read with none. */
#include "later/later.h"

enum { CLOSED = 1, STOPPED = 3 };

static struct lw_link *first_link(uintptr_t word)
{
    return (struct lw_link *)(word & ~(uintptr_t)STOPPED);
}

/* False, with nothing pushed, if the word has all of the bits in refusal. */
static bool push_link(struct lw_link *link, uintptr_t refusal)
{
    LW_ATOMIC(uintptr_t) *links = &link->source->links;
    /* Acquire and release, here and below: pair with take_links(). */
    uintptr_t word = lw_load(links, LW_ACQUIRE);
    do {
        if ((word & refusal) == refusal)
            return false;
        link->next = first_link(word);
    } while (!lw_cas(links, &word, (uintptr_t)link | (word & CLOSED), LW_ACQ_REL, LW_ACQUIRE));
    return true;
}

static struct lw_link *take_links(lw_later *later, uintptr_t mark)
{
    /* Acq_rel: pairs with push_link(). */
    return first_link(lw_exchange(&later->links, mark, LW_ACQ_REL));
}

void lw_link_init(struct lw_link *link, lw_later *source, lw_later *target)
{
    *link = (struct lw_link){.source = source, .target = target};
}

/* Dependents */

static void count_follower(lw_later *source, int change)
{
    if (lw_unlikely(lw_kind_of(source)->count_follower))
        lw_kind_of(source)->count_follower(source, change);
}

void lw_later_add_dependent(lw_later *later, struct lw_worklist *list)
{
    uint64_t state = lw_load(&later->state, LW_RELAXED);
    do {
        if (state & LW_CLAIMED || lw_dependents_in(state) == LW_MOST_DEPENDENTS)
            return;
        /* Seq_cst, both: pair with spread_to(); it sees us, or we see its deadline. Unmodelled: no
         * check shares a Later just as a timeout is put on it. */
    } while (!lw_cas(&later->state, &state, state + LW_DEPENDENT, LW_SEQ_CST, LW_RELAXED));
    if (lw_dependents_in(state) && lw_load(&later->task.deadline, LW_SEQ_CST) != LW_FOREVER)
        lw_later_spread_deadline(later, NULL, list);
}

bool lw_later_drop_dependent(lw_later *later)
{
    uint64_t state = lw_load(&later->state, LW_RELAXED);
    do {
        if (state & LW_CLAIMED || lw_dependents_in(state) == LW_MOST_DEPENDENTS)
            return false;
        LW_CHECK(lw_dependents_in(state) > 0);
    } while (!lw_cas(&later->state, &state, state - LW_DEPENDENT, LW_RELAXED, LW_RELAXED));
    return lw_dependents_in(state) == 1;
}

void lw_link_depend(struct lw_link *link, struct lw_worklist *list)
{
    link->is_dependent = true;
    lw_later_add_dependent(link->source, list);
}

/* Firing and retiring */

static void retire_now(struct lw_link *link, struct lw_worklist *list)
{
    if (lw_kind_of(link->target)->retire)
        lw_kind_of(link->target)->retire(link, list);
    else
        lw_later_drop_hold(link->target, list);
}

/* False if the source has stopped. */
static bool wait_for_stop(struct lw_link *link)
{
    uint64_t state = lw_later_state(link->source);
    /* Acquire: pairs with stop_later(), which we may find to have been and gone. */
    while (state & LW_UNSTOPPED && !(state & LW_SUBSCRIBED) &&
           !lw_cas(&link->source->state, &state, state | LW_SUBSCRIBED, LW_ACQUIRE, LW_ACQUIRE))
        continue;
    return state & LW_UNSTOPPED && push_link(link, STOPPED);
}

void lw_link_retire(struct lw_link *link, bool source_has_stopped, struct lw_worklist *list)
{
    if (source_has_stopped || !wait_for_stop(link))
        retire_now(link, list);
}

bool lw_link_take_over(struct lw_link *link, bool source_has_stopped, struct lw_worklist *list)
{
    lw_later *target = link->target;
    /* An owner has the own hold, so the link's can go in the same step, and is not the last. */
    uint64_t hold = source_has_stopped ? LW_HOLD : 0;
    uint64_t state = lw_load(&target->state, LW_RELAXED);
    bool owns = false;
    /* Acq_rel: as in lw_later_drop_hold(). Unmodelled: no check has a take-over that is the only
     * ordering with another holder. */
    while (!owns && !(state & (LW_CLAIMED | LW_OWNED)))
        owns = lw_cas(&target->state, &state, (state | LW_OWNED) - hold, LW_ACQ_REL, LW_RELAXED);
    if (owns)
        lw_job_inherit(&target->task, &link->source->task, !(state & LW_FOLLOWING));
    if (!owns || !hold)
        lw_link_retire(link, source_has_stopped, list);
    return owns;
}

static void fire_link(struct lw_link *link, bool source_has_stopped, struct lw_worklist *list)
{
    const struct lw_later_kind *kind = lw_kind_of(link->target);
    link->has_fired = true;
    if (lw_unlikely(lw_later_outcome(link->source).error) && !kind->ignores_failure)
        lw_later_observe(link->source);
    kind->fire(link, source_has_stopped, list);
}

/* For a link that finds its source published. */
static void fire_late(struct lw_link *link, struct lw_worklist *list)
{
    lw_later *source = link->source;
    bool has_stopped = !(lw_later_state(source) & LW_UNSTOPPED);
    fire_link(link, has_stopped || lw_kind_of(source)->frees_followers, list);
}

static struct lw_link *reversed(struct lw_link *links)
{
    struct lw_link *oldest = NULL;
    for (struct lw_link *next; links; links = next) {
        next = links->next;
        links->next = oldest;
        oldest = links;
    }
    return oldest;
}

void lw_later_fire_links(lw_later *later, uint64_t before, bool has_stopped,
                         struct lw_worklist *list)
{
    /* In the child of a fork, the followers are the parent's work. */
    if (later->task.lane && lw_domain_is_forked(lw_task_domain(&later->task)))
        return;
    if (lw_likely(has_stopped && !(before & LW_CROWDED))) {
        fire_link(first_link(lw_load(&later->links, LW_RELAXED)), true, list);
        return;
    }
    has_stopped |= lw_kind_of(later)->frees_followers;
    struct lw_link *links = reversed(take_links(later, has_stopped ? STOPPED : CLOSED));
    if (before & LW_CROWDED)
        lw_later_let_go(later, LW_FIRING, list);
    for (struct lw_link *link = links, *next; link; link = next) {
        next = link->next;
        if (link->has_fired)
            lw_link_retire(link, has_stopped, list);
        else
            fire_link(link, has_stopped, list);
    }
}

void lw_later_retire_links(lw_later *later, struct lw_worklist *list)
{
    for (struct lw_link *link = take_links(later, STOPPED), *next; link; link = next) {
        next = link->next;
        retire_now(link, list);
    }
}

/* Subscribing */

/* False if it has been published. */
static bool subscribe_alone(struct lw_link *link, uint64_t state, uint64_t dependent)
{
    lw_later *source = link->source;
    lw_store(&source->links, (uintptr_t)link, LW_RELAXED);
    /* Release: pairs with announce(), which then finds the link. */
    while (!(state & LW_PUBLISHED))
        if (lw_cas(&source->state, &state, (state | LW_SUBSCRIBED) + dependent, LW_RELEASE,
                   LW_RELAXED))
            return true;
    lw_store(&source->links, 0, LW_RELAXED);
    return false;
}

static bool subscribe_in_crowd(struct lw_link *link, uint64_t state)
{
    enum { FLAGS = LW_SUBSCRIBED | LW_CROWDED };
    while (!(state & (LW_PUBLISHED | LW_CROWDED)) &&
           !lw_cas(&link->source->state, &state, state | FLAGS, LW_RELAXED, LW_RELAXED))
        continue;
    return !(state & LW_PUBLISHED) && push_link(link, CLOSED);
}

static bool is_alone(uint64_t state)
{
    return state / LW_REF == 1 && !(state & (LW_SUBSCRIBED | LW_PUBLISHED));
}

void lw_link_subscribe(struct lw_link *link, struct lw_worklist *list)
{
    count_follower(link->source, 1);
    uint64_t state = lw_later_state(link->source);
    /* A dead link can be swept only from a crowd. */
    bool may_be_swept = lw_kind_of(link->target)->frees_followers;
    if (!(is_alone(state) && !may_be_swept ? subscribe_alone(link, state, 0)
                                           : subscribe_in_crowd(link, state)))
        fire_late(link, list);
}

void lw_link_depend_and_subscribe(struct lw_link *link, struct lw_worklist *list)
{
    uint64_t state = lw_later_state(link->source);
    if (!is_alone(state) || lw_dependents_in(state)) {
        lw_link_depend(link, list);
        lw_link_subscribe(link, list);
        return;
    }
    link->is_dependent = true;
    count_follower(link->source, 1);
    if (!subscribe_alone(link, state, LW_DEPENDENT))
        fire_late(link, list);
}

struct lw_link *lw_later_sole_link(lw_later *later, uint64_t state)
{
    bool has_one = state / LW_REF == 1 && (state & (LW_SUBSCRIBED | LW_CROWDED)) == LW_SUBSCRIBED;
    return has_one ? first_link(lw_load(&later->links, LW_RELAXED)) : NULL;
}

void lw_later_lose_follower(lw_later *source)
{
    count_follower(source, -1);
}

/* Sweeping */

/* A sweep costs as much as there are links, so it is made with that much less chance. */
static bool is_time_to_sweep(uint64_t links)
{
    enum { SWEEPS_IN_A_CROWD = 4 };
    uint64_t draw = ++lw_this_thread.sweep_chances * UINT64_C(0x9E3779B97F4A7C15) >> 32;
    return draw * links < (uint64_t)SWEEPS_IN_A_CROWD << 32;
}

/* Returns links to the source, beneath any that were pushed since they were taken off. */
static void put_back(lw_later *source, struct lw_link *links, struct lw_worklist *list)
{
    /* Acquire and release, here and below: as in push_link(). */
    for (uintptr_t word = lw_load(&source->links, LW_ACQUIRE); links && !(word & CLOSED);) {
        uintptr_t replacement = word ? 0 : (uintptr_t)links;
        if (!lw_cas(&source->links, &word, replacement, LW_ACQ_REL, LW_ACQUIRE))
            continue;
        if (!word)
            return;
        struct lw_link *last = first_link(word);
        while (last->next)
            last = last->next;
        last->next = links;
        links = first_link(word);
        word = 0;
    }
    for (struct lw_link *link = reversed(links), *next; link; link = next) {
        next = link->next;
        if (link->has_fired)
            lw_link_retire(link, false, list);
        else
            fire_late(link, list);
    }
}

void lw_later_sweep_links(lw_later *source, bool (*is_dead)(struct lw_link *),
                          struct lw_worklist *list)
{
    uint64_t state = lw_load(&source->state, LW_RELAXED);
    if (state & LW_CLAIMED || !is_time_to_sweep(state / LW_REF))
        return;
    uintptr_t word = lw_load(&source->links, LW_RELAXED);
    /* Acquire: as in take_links(). */
    if (word & CLOSED || !lw_cas(&source->links, &word, 0, LW_ACQUIRE, LW_RELAXED))
        return;
    struct lw_link *links = first_link(word);
    for (struct lw_link **at = &links; *at;) {
        struct lw_link *link = *at;
        if (is_dead(link)) {
            *at = link->next;
            retire_now(link, list);
        } else {
            at = &link->next;
        }
    }
    put_back(source, links, list);
}
