/* Every wait is first taken to be stuck, and a lane or strand is stuck while as many stuck waits
 * are inside it as it can run tasks. A wait that needs nothing stuck is cleared, again and again;
 * those that remain are deadlocked.
 *
 * A cycle can run through several runtimes, so that takes every wait in the process. But only a
 * wait that leaves its own lane stuck, and needs a stuck one, can close a cycle. Any other takes
 * just the lock of its lane's shelf. One that can is unjudged until it has taken every shelf, and
 * the others are judged without it: it may be refused, and would leave none of them stuck. */
#include "guard/guard.h"
#include "base/lock.h"
#include "lane/job.h"
#include "lane/lane.h"
#include "lane/worker.h"
#include "later/later.h"

#include <stdio.h>

/* Past this the wait is allowed, and a deadlock is left to the watchdog. */
enum { MOST_VISITS = 1 << 22 };

enum { SHELVES = 16 };

/* The lock covers the list, and writes to the count of stuck waits of its lanes and their strands.
 */
static struct shelf {
    alignas(LW_CACHE_LINE) pthread_mutex_t lock;
    struct lw_dlist waits;
} shelves[SHELVES] = {
#define FOUR_TIMES(...) __VA_ARGS__, __VA_ARGS__, __VA_ARGS__, __VA_ARGS__
    FOUR_TIMES(FOUR_TIMES({.lock = PTHREAD_MUTEX_INITIALIZER}))};

static unsigned hash_of_lane(const lw_lane *lane)
{
    return (uintptr_t)lw_lane_root(lane) * UINT64_C(0x9E3779B97F4A7C15) >> 58;
}

static struct shelf *shelf_of(const lw_lane *lane)
{
    return &shelves[hash_of_lane(lane) % SHELVES];
}

static void lock_every_shelf(void)
{
    lw_note_locked(LW_RANK_GUARD);
    for (int i = 0; i < SHELVES; i++)
        pthread_mutex_lock(&shelves[i].lock);
}

static void unlock_every_shelf(void)
{
    for (int i = 0; i < SHELVES; i++)
        pthread_mutex_unlock(&shelves[i].lock);
    lw_note_unlocked(LW_RANK_GUARD);
}

static struct lw_wait *wait_after(const struct lw_wait *previous)
{
    struct lw_node *node = previous ? previous->node.next : NULL;
    for (struct shelf *shelf = previous ? shelf_of(previous->lane) + 1 : shelves;
         !node && shelf < shelves + SHELVES; shelf++)
        node = shelf->waits.first;
    return node ? LW_CONTAINER(node, struct lw_wait, node) : NULL;
}

/* Hold every shelf. */
#define EACH_WAIT(wait)                                                                            \
    for (struct lw_wait * (wait) = wait_after(NULL); (wait); (wait) = wait_after(wait))

static void reset_guard_after_fork(void)
{
    for (int i = 0; i < SHELVES; i++)
        shelves[i] = (struct shelf){.lock = PTHREAD_MUTEX_INITIALIZER};
}

/* A set of lanes is a word, in which several may share a bit. */
static uint64_t bit_of_lane(const lw_lane *lane)
{
    return UINT64_C(1) << hash_of_lane(lane);
}

/* What a Later needs */

static bool is_stuck(const lw_lane *lane)
{
    /* Seq_cst: pairs with set_stuck(); of the waits that form a cycle, the last sees the rest. */
    while (lane && lw_load(lw_lane_stuck(lane), LW_SEQ_CST) < lw_lane_width(lane))
        lane = lw_lane_parent(lane);
    return lane != NULL;
}

static bool is_held_up_by(lw_lane *lane, lw_later *later)
{
    if (!lw_later_needs_only_room(later))
        return is_stuck(lane);
    return lw_lane_stays_full(lane, false, is_stuck) && !lw_later_is_claimed(later);
}

struct need_search {
    struct lw_search search;
    bool (*matches)(lw_lane *lane, lw_later *later);
    lw_lane *found;
    uint64_t lanes_seen;
};

static enum lw_visit look_for_need(struct lw_search *search, lw_later *later, uint64_t state,
                                   lw_later *from)
{
    (void)from;
    struct need_search *need = LW_CONTAINER(search, struct need_search, search);
    /* A timeout settles by itself, but stops only when its source has. */
    if (lw_later_settles_by_itself(later) && !search->enters_settled)
        return LW_TURN_BACK;
    if (state & LW_CLAIMED && !lw_later_is_winding_down(later, state))
        return LW_GO_ON;
    if (lw_later_may_need_any_lane(later))
        need->lanes_seen = UINT64_MAX;
    if (need->matches == is_held_up_by &&
        (need->found = lw_job_find_hindrance(lw_later_task(later), is_stuck)))
        return LW_FOUND;
    lw_lane *lane;
    for (size_t i = 0; (lane = lw_later_needed_lane(later, state, i)); i++) {
        need->lanes_seen |= bit_of_lane(lane);
        if (need->matches(lane, later)) {
            need->found = lane;
            return LW_FOUND;
        }
    }
    return LW_GO_ON;
}

/* A lane that matches and that the Later cannot settle without, or NULL. */
static lw_lane *find_need(lw_later *later, bool (*matches)(lw_lane *, lw_later *),
                          uint64_t *lanes_seen, struct lw_worklist *list)
{
    struct need_search need = {.search = {.visit = look_for_need,
                                          .list = list,
                                          .visits_left = MOST_VISITS,
                                          .is_for_waiter = true},
                               .matches = matches};
    bool found = lw_later_search(later, NULL, &need.search);
    if (lanes_seen)
        *lanes_seen = need.lanes_seen;
    return found ? need.found : NULL;
}

static bool is_own_lane(lw_lane *lane, lw_later *later)
{
    /* Its other workers can make room. */
    return lw_lane_root(lane) == lw_lane_root(lw_this_thread.role.lane) &&
           !lw_later_needs_only_room(later);
}

static bool needs_own_lane(struct lw_wait *wait)
{
    struct lw_worklist list = {0};
    bool needs = find_need(wait->later, is_own_lane, &wait->lanes_seen, &list) != NULL;
    lw_worklist_run(&list);
    return needs;
}

/* Cycles */

static void set_stuck(struct lw_wait *wait, bool stuck)
{
    if (wait->is_stuck == stuck)
        return;
    wait->is_stuck = stuck;
    for (lw_lane *lane = wait->lane; lane; lane = lw_lane_parent(lane))
        /* Seq_cst: pairs with is_stuck(). Unmodelled: in the model, an update is seen at once. */
        lw_fetch_add(lw_lane_stuck(lane), stuck ? 1 : UINT16_MAX, LW_SEQ_CST);
}

/* The lane that holds the wait up for as long as the stuck ones wait, or NULL. */
static lw_lane *find_culprit(const struct lw_wait *wait, uint64_t stuck_lanes,
                             struct lw_worklist *list)
{
    /* Another's wait may be on a million Laters, so it is searched again only if that may tell. */
    if (wait->later)
        return wait->lanes_seen & stuck_lanes ? find_need(wait->later, is_held_up_by, NULL, list)
                                              : NULL;
    /* In this order, since the waiter may be what has just filled it. */
    bool stuck = lw_lane_stays_full(wait->room_in, wait->passes_pressure, is_stuck) &&
                 !lw_load(wait->over, LW_RELAXED);
    return stuck ? wait->room_in : NULL;
}

static void describe_cycle(struct lw_wait *wait, char *text, size_t size)
{
    size_t used = (size_t)snprintf(text, size, "%s", lw_lane_name(wait->lane));
    while (wait && used < size) {
        lw_lane *culprit = wait->culprit;
        used +=
            (size_t)snprintf(text + used, size - used, " -> %s%s",
                             lw_lane_strand(culprit) ? "a strand of " : "", lw_lane_name(culprit));
        EACH_WAIT (named)
            if (lw_lane_root(named->lane) == lw_lane_root(wait->lane))
                named->culprit = NULL;
        wait = NULL;
        EACH_WAIT (next)
            if (next->is_stuck && next->culprit &&
                lw_lane_root(next->lane) == lw_lane_root(culprit))
                wait = next;
    }
}

/* Hold every shelf. */
static bool closes_cycle(struct lw_wait *newest, char *text, size_t size, struct lw_worklist *list)
{
    newest->is_unjudged = false;
    EACH_WAIT (wait)
        set_stuck(wait, wait->counts && !wait->is_unjudged);
    uint64_t stuck_lanes = 0;
    EACH_WAIT (wait)
        stuck_lanes |= is_stuck(wait->lane) ? bit_of_lane(wait->lane) : 0;
    for (bool cleared = true; cleared && newest->is_stuck;) {
        cleared = false;
        EACH_WAIT (wait) {
            if (!wait->is_stuck || !newest->is_stuck)
                continue;
            wait->culprit = is_stuck(wait->lane) ? find_culprit(wait, stuck_lanes, list) : NULL;
            set_stuck(wait, wait->culprit != NULL);
            cleared |= !wait->is_stuck;
        }
    }
    bool found = newest->is_stuck;
    if (found)
        describe_cycle(newest, text, size);
    EACH_WAIT (wait)
        set_stuck(wait, wait->counts);
    return found;
}

static void forget_wait(struct lw_wait *wait)
{
    set_stuck(wait, false);
    lw_dlist_remove(&shelf_of(wait->lane)->waits, &wait->node);
    (void)lw_worker_count_waits(wait->worker, -1);
}

static lw_status begin_wait(struct lw_wait *wait)
{
    wait->lane = lw_this_thread.role.lane;
    wait->worker = lw_this_thread.role.worker;
    char cycle[1024];
    struct lw_worklist list = {0};
    bool serves = lw_worker_serves_lane(wait->worker);
    struct shelf *shelf = shelf_of(wait->lane);
    lw_lock(&shelf->lock, LW_RANK_GUARD);
    lw_dlist_append(&shelf->waits, &wait->node);
    /* The items of a parallel loop may wait on several threads, for one worker. */
    wait->counts = lw_worker_count_waits(wait->worker, 1) == 0 && serves;
    set_stuck(wait, wait->counts);
    wait->is_unjudged =
        wait->counts && is_stuck(wait->lane) && find_culprit(wait, UINT64_MAX, &list);
    lw_unlock(&shelf->lock, LW_RANK_GUARD);

    bool is_deadlocked = false;
    if (wait->is_unjudged) {
        lock_every_shelf();
        is_deadlocked = closes_cycle(wait, cycle, sizeof cycle, &list);
        if (is_deadlocked)
            forget_wait(wait);
        unlock_every_shelf();
    }
    lw_worklist_run(&list);
    if (!is_deadlocked)
        return LW_OK;
    lw_log(LW_LOG_ERROR, "refused a wait that would deadlock every worker of these lanes: %s",
           cycle);
    return LW_WOULD_DEADLOCK;
}

static void end_wait(struct lw_wait *wait)
{
    struct shelf *shelf = shelf_of(wait->lane);
    lw_lock(&shelf->lock, LW_RANK_GUARD);
    forget_wait(wait);
    lw_unlock(&shelf->lock, LW_RANK_GUARD);
}

static enum lw_visit look_for_promise(struct lw_search *search, lw_later *later, uint64_t state,
                                      lw_later *from)
{
    (void)search, (void)from;
    if (lw_later_settles_by_itself(later))
        return LW_TURN_BACK;
    return lw_later_is_promise(later) && !(state & LW_CLAIMED) ? LW_FOUND : LW_GO_ON;
}

unsigned lw_guard_count_promise_waits(const lw_lane *lane)
{
    unsigned count = 0;
    struct lw_worklist list = {0};
    lock_every_shelf();
    EACH_WAIT (wait) {
        struct lw_search search = {.visit = look_for_promise,
                                   .list = &list,
                                   .visits_left = MOST_VISITS,
                                   .is_for_waiter = true};
        count += wait->counts && wait->is_endless && lw_lane_root(wait->lane) == lane &&
                 lw_later_search(wait->later, NULL, &search);
    }
    unlock_every_shelf();
    lw_worklist_run(&list);
    return count;
}

const struct lw_guard lw_deadlock_guard = {.needs_own_lane = needs_own_lane,
                                           .begin = begin_wait,
                                           .end = end_wait,
                                           .reset_after_fork = reset_guard_after_fork};
