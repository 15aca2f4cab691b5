/* What all Laters have in common, for those who write a kind of Later. Each kind adds a tail to
 * struct lw_later, and fills in a table.
 *
 * A Later has three lifetimes, and one word of state in which they meet.
 *
 * Its outcome. Whoever sets LW_CLAIMED decides it, and LW_PUBLISHED follows, which fires the links
 * of those who subscribed. Nothing on that path waits for another thread.
 *
 * Its work: the function, the argument, and the references to its sources. These last while it has
 * holds. One hold is the work's own, and each link to a source is another, until that source has
 * stopped. So the last hold goes, and the Later "stops", only when nothing upstream can still be
 * using what it lent. The own hold belongs to the thread that set LW_OWNED; when nobody has, to
 * whoever claims the outcome. Cancel, evict and start thus race on one compare-and-set.
 *
 * Its memory and value. These last while it has a reference or one of the LW_KEEPS flags. */
#ifndef LW_LATER_LATER_H
#define LW_LATER_LATER_H

#include "base/check.h"
#include "lane/job.h"

enum {
    LW_CLAIMED = 1 << 0,
    LW_FORCED = 1 << 1, /* by a cancel or the like, and not by its work: there is no value */
    LW_PUBLISHED = 1 << 2,
    LW_SUBSCRIBED = 1 << 3, /* nobody looks at links until this is set */
    LW_CROWDED = 1 << 4,    /* there may be more than one link, and more on their way */
    LW_AWAITED = 1 << 5,    /* a thread has parked for it */
    LW_OBSERVED = 1 << 6,   /* somebody has seen or inherited its failure */

    /* Who has its work. These change only before LW_CLAIMED, but for a pop clearing LW_IN_FIFO. */
    LW_OWNED = 1 << 7,
    LW_STARTED = 1 << 8, /* with LW_OWNED */
    LW_IN_FIFO = 1 << 9,
    LW_ON_LIST = 1 << 10,
    LW_ON_TIMER = 1 << 11,
    LW_SHOWS_INNER = 1 << 12, /* with LW_OWNED: a search may go on to a flat_map's inner Later */
    LW_PLACES = LW_OWNED | LW_STARTED | LW_IN_FIFO | LW_ON_LIST | LW_ON_TIMER | LW_SHOWS_INNER,

    LW_FOLLOWING = 1 << 13, /* a flat_map whose function has returned */
    LW_REFUNDED = 1 << 14,  /* cancelled in a FIFO, and its room has been given back */

    LW_FIRING = 1 << 15, /* the publisher has yet to take a crowd's links */
    LW_UNSTOPPED = 1 << 16,
    LW_KEPT = 1 << 17, /* by its kind: an open promise, a timeout's alarm */
    LW_KEEPS = LW_IN_FIFO | LW_FIRING | LW_UNSTOPPED | LW_KEPT,

    /* The rest of the word is three counts. Dependents are the stages and threads that wait for it;
     * a count that reaches the most stays there, and the Later is then never cancelled for them. */
    LW_HOLD_SHIFT = 18,
    LW_MOST_HOLDS = 15,
    LW_DEPENDENT_SHIFT = 22,
    LW_MOST_DEPENDENTS = (1 << 15) - 1,
    LW_REF_SHIFT = 37
};

#define LW_HOLD (UINT64_C(1) << LW_HOLD_SHIFT)
#define LW_DEPENDENT (UINT64_C(1) << LW_DEPENDENT_SHIFT)
#define LW_REF (UINT64_C(1) << LW_REF_SHIFT)

/* In task.flags. */
enum {
    LW_HAS_RESULT = LW_TASK_KINDS_FLAG,  /* its work left one, even if that came too late */
    LW_BORROWS = LW_TASK_KINDS_FLAG << 1 /* it has a reference to task.value_owner */
};

struct lw_later {
    struct lw_task task;
    LW_ATOMIC(uint64_t) state;
    LW_ATOMIC(uintptr_t) links; /* see link.c */
    void *arg;
    lw_free_fn free_arg;
};

/* One Later's interest in another. It is a reference to source, and a hold on target. */
struct lw_link {
    struct lw_link *next;
    lw_later *source, *target;
    bool is_dependent; /* a cancel of target reaches source */
    bool has_fired;
};

/* A Later with one source. */
struct lw_follower {
    lw_later later;
    struct lw_link input; /* source is NULL once the work has been released */
};

struct lw_later_kind {
    struct lw_task_kind task; /* start it with LW_LATER_TASK */
    enum lw_block_class size; /* LW_BLOCK_CLASSES if it comes from malloc */
    bool is_follower;

    /* A link's source has settled. This must pass the link to lw_link_retire or lw_link_take_over.
     */
    void (*fire)(struct lw_link *, bool source_has_stopped, struct lw_worklist *);
    /* A link's source has stopped. By default the link's hold goes. */
    void (*retire)(struct lw_link *, struct lw_worklist *);
    /* The links that it is waiting on. By default a follower's input, or none. */
    size_t (*sources)(lw_later *, uint64_t state, struct lw_link **first);
    /* For a kind whose sources come and go: a reference to the first, or the one after previous. */
    lw_later *(*next_source)(lw_later *, lw_later *previous);
    /* It has been claimed, in this state, by a thread that did not own it. False if somebody else
     * is to abandon it, and a hold has been added for the claimer. */
    bool (*withdraw)(lw_later *, uint64_t state, struct lw_worklist *);
    /* At the stop, after the argument has been freed. It may be called twice. */
    void (*release)(lw_later *, struct lw_worklist *);
    /* Just before its memory goes, if that comes from malloc. */
    void (*destroy)(lw_later *);
    void (*count_follower)(lw_later *, int change);
    /* By default its own. */
    uint64_t (*deadline_for_sources)(lw_later *);
    /* The lanes that it must yet run on, by index until NULL. By default its own, if it has one. */
    lw_lane *(*needed_lane)(lw_later *, uint64_t state, size_t index);

    bool ignores_failure;      /* a failure that only it sees is still unobserved */
    bool needs_one_source;     /* and not all of them */
    bool needs_only_room;      /* in its lane */
    bool settles_by_itself;    /* whatever its source does */
    bool is_promise;           /* nothing that we know of will settle it */
    bool frees_followers;      /* they need not wait for its source to stop */
    bool settles_when_stopped; /* see scope.h */
    bool passes_turn;          /* to a round or callback that follows it on the same lane */
};

#define LW_LATER_TASK                                                                              \
    .move = lw_later_move, .refund = lw_later_refund, .forget = lw_later_forget,                   \
    .drop = lw_later_drop, .cancel = lw_later_cancel, .is_cancelled = lw_later_is_cancelled

static inline lw_later *lw_later_of(struct lw_task *task)
{
    return LW_CONTAINER(task, lw_later, task);
}

static inline struct lw_task *lw_later_task(lw_later *later)
{
    return &later->task;
}

static inline lw_later *lw_later_of_step(struct lw_step *step)
{
    return lw_later_of(lw_task_of_step(step));
}

static inline const struct lw_later_kind *lw_kind_of(const lw_later *later)
{
    return (const struct lw_later_kind *)(const void *)later->task.kind;
}

static inline struct lw_follower *lw_follower_of(lw_later *later)
{
    return LW_CONTAINER(later, struct lw_follower, later);
}

static inline lw_later *lw_follower_later(struct lw_follower *follower)
{
    return &follower->later;
}

static inline lw_later *lw_follower_input(lw_later *later)
{
    return lw_follower_of(later)->input.source;
}

static inline unsigned lw_holds_in(uint64_t state)
{
    return state >> LW_HOLD_SHIFT & LW_MOST_HOLDS;
}

static inline unsigned lw_dependents_in(uint64_t state)
{
    return state >> LW_DEPENDENT_SHIFT & LW_MOST_DEPENDENTS;
}

static inline bool lw_is_unkept(uint64_t state)
{
    return state < LW_REF && !(state & LW_KEEPS);
}

static inline uint64_t lw_later_state(lw_later *later)
{
    /* Acquire: pairs with announce() in settle.c, and with whoever dropped a hold or reference. */
    return lw_load(&later->state, LW_ACQUIRE);
}

static inline bool lw_later_is_claimed(lw_later *later)
{
    return lw_load(&later->state, LW_RELAXED) & LW_CLAIMED;
}

static inline bool lw_later_has_one_ref(lw_later *later)
{
    return lw_later_state(later) / LW_REF == 1;
}

/* Of a Later that has been published; the value is lent. */
static inline lw_result lw_later_outcome(lw_later *later)
{
    uint64_t state = lw_load(&later->state, LW_RELAXED);
    LW_CHECK(state & LW_PUBLISHED);
    if (lw_likely(!(state & LW_FORCED)))
        return (lw_result){later->task.error, later->task.value, NULL};
    return (lw_result){.error = state & LW_OWNED ? LW_CANCELLED : later->task.error};
}

static inline void lw_later_observe(lw_later *later)
{
    if (!(lw_load(&later->state, LW_RELAXED) & LW_OBSERVED))
        lw_fetch_or(&later->state, LW_OBSERVED, LW_RELAXED);
}

static inline void *lw_later_arg(const lw_later *later)
{
    return later->arg;
}

/* Of a Later that has been published: the one that will free its value, if any will. */
static inline lw_later *lw_later_value_owner(lw_later *later)
{
    if (lw_load(&later->state, LW_RELAXED) & LW_FORCED)
        return NULL;
    if (later->task.flags & LW_BORROWS)
        return later->task.value_owner;
    return later->task.free_value ? later : NULL;
}

static inline size_t lw_later_sources(lw_later *later, uint64_t state, struct lw_link **first)
{
    if (lw_kind_of(later)->sources)
        return lw_kind_of(later)->sources(later, state, first);
    *first = lw_kind_of(later)->is_follower ? &lw_follower_of(later)->input : NULL;
    return *first != NULL;
}

static inline size_t lw_later_hash(const lw_later *later, unsigned bits)
{
    return ((uintptr_t)later * UINT64_C(0x9E3779B97F4A7C15)) >> (64 - bits);
}

/* lifetime.c */

/* With one reference, its own hold, and whatever state adds. lane may be of any sort, or NULL. */
void lw_later_init(lw_later *later, const struct lw_later_kind *kind, lw_lane *lane, int level,
                   uint64_t state);
/* NULL without memory. */
lw_later *lw_later_new(const struct lw_later_kind *kind, lw_lane *lane, int level, uint64_t state);
/* The same, with that context in place of the current one. */
lw_later *lw_later_new_in(lw_context *context, const struct lw_later_kind *kind, lw_lane *lane,
                          int level, uint64_t state);
/* The same for a follower of source, on lane or on none. Its link is yet to subscribe. */
lw_later *lw_follower_new(const struct lw_later_kind *kind, lw_later *source, lw_lane *lane,
                          uint64_t state);
/* A Later that has failed; reason is static, or NULL. Never NULL. */
lw_later *lw_later_failed(lw_status status, const char *reason);
/* The same, having freed arg. */
lw_later *lw_later_refuse(lw_status status, const char *reason, void *arg, lw_free_fn free_arg);
#define LW_NULL_SOURCE "the source Later is NULL"
#define LW_NULL_FUNCTION "the function is NULL"
#define LW_NULL_LANE "the lane is NULL, as lw_lane_get gives for an unknown name"
#define LW_BAD_PRIORITY "the priority is not from LW_IDLE to LW_CRITICAL"
/* The same, for what lw_later_new_work would not make. */
lw_later *lw_later_refuse_work(lw_lane *lane, lw_priority priority, union lw_function fn, void *arg,
                               lw_free_fn free_arg);
/* What follows this new failed Later is then treated as what follows a refusal. */
void lw_later_mark_refused(lw_later *failure);
/* Frees a new Later that has no source and that nobody else has seen, and not its argument. */
void lw_later_unmake(lw_later *later);
/* Takes away a reference or an LW_KEEPS flag. */
void lw_later_let_go(lw_later *later, uint64_t claim, struct lw_worklist *list);
void lw_later_destroy(lw_later *later, struct lw_worklist *list);
/* For a caller that has a hold. */
void lw_later_add_hold(lw_later *later);
void lw_later_drop_hold(lw_later *later, struct lw_worklist *list);
/* Frees the argument and lets the sources go. It runs users' code. */
void lw_later_release_work(lw_later *later, struct lw_worklist *list);

/* settle.c. Hold no lock, but for the first five. */

bool lw_later_move(struct lw_task *task, enum lw_place to);
bool lw_later_refund(struct lw_task *task);
bool lw_later_forget(struct lw_task *task, struct lw_worklist *list);
bool lw_later_is_cancelled(struct lw_task *task);
/* Takes the work of a Later that is waiting for something. False if that has been decided. */
bool lw_later_own(lw_later *later);
void lw_later_drop(struct lw_task *task, int error, struct lw_worklist *list);
bool lw_later_cancel(struct lw_task *task, struct lw_worklist *list);
/* Claims the outcome, with this error and no value, unless the state has one of those flags. */
bool lw_later_force(lw_later *later, int error, uint64_t unless, struct lw_worklist *list);
/* For the owner, who then is so no longer: settles with result, which it takes, or with that of a
 * source. False if the outcome had been claimed. */
bool lw_later_finish(lw_later *later, lw_result result, struct lw_worklist *list);
void lw_later_pass(lw_later *later, lw_later *source, struct lw_worklist *list);
/* As a task kind's finish. */
void lw_later_finish_task(struct lw_task *task, lw_result result, struct lw_worklist *list);
/* For an owner that found the outcome claimed. */
void lw_later_abandon(lw_later *later, struct lw_worklist *list);
/* Is the value a reference of its own, by lw_ok_new_ref? That is answered once. */
bool lw_result_is_new_ref(lw_result result);

/* link.c */

/* Takes over a reference to source. The caller has counted the link's hold. */
void lw_link_init(struct lw_link *link, lw_later *source, lw_later *target);
/* Makes the link's target one of the source's dependents. */
void lw_link_depend(struct lw_link *link, struct lw_worklist *list);
/* Fires it now, if the source has settled. */
void lw_link_subscribe(struct lw_link *link, struct lw_worklist *list);
/* Both of the above, in one step where it can. Nobody else may be able to cancel the target yet. */
void lw_link_depend_and_subscribe(struct lw_link *link, struct lw_worklist *list);
/* For a kind's fire: the link is retired when its source stops. */
void lw_link_retire(struct lw_link *link, bool source_has_stopped, struct lw_worklist *list);
/* The same, having tried lw_later_own on the target, which then inherits the source's job. */
bool lw_link_take_over(struct lw_link *link, bool source_has_stopped, struct lw_worklist *list);
void lw_later_add_dependent(lw_later *later, struct lw_worklist *list);
/* A follower that was counted by lw_link_subscribe no longer wants it. */
void lw_later_lose_follower(lw_later *source);
/* True if that was the last. */
bool lw_later_drop_dependent(lw_later *later);
/* The one link to a Later that the caller owns, if nothing else refers to it. */
struct lw_link *lw_later_sole_link(lw_later *later, uint64_t state);
/* For the publisher, with the state that it found; and for the stop. */
void lw_later_fire_links(lw_later *later, uint64_t before, bool has_stopped,
                         struct lw_worklist *list);
void lw_later_retire_links(lw_later *later, struct lw_worklist *list);
/* Now and then, retires those of source's links for which is_dead is true. */
void lw_later_sweep_links(lw_later *source, bool (*is_dead)(struct lw_link *),
                          struct lw_worklist *list);

/* submit.c */

/* A new Later that will call fn on lane, and that the caller owns; or NULL. */
lw_later *lw_later_new_work(const struct lw_later_kind *kind, lw_lane *lane, lw_priority priority,
                            union lw_function fn, void *arg, lw_free_fn free_arg);
lw_result lw_later_call_task(struct lw_task *task, lw_worker *worker);

/* stage.c */

/* A follower for a public call, yet to subscribe. If it cannot be made, source is consumed, arg is
 * freed, and *failure is what the call returns. */
lw_later *lw_stage_new(const struct lw_later_kind *kind, lw_later *source, lw_lane *lane,
                       union lw_function fn, void *arg, lw_free_fn free_arg, lw_later **failure);
/* Makes it a dependent too, and returns it. */
lw_later *lw_stage_subscribe(lw_later *stage);

/* A new Later whose function may run before the caller has it. If an exception leaves that
 * function, the caller's reference is dropped; otherwise end with return lw_later_deliver(&name).
 */
#define LW_UNDELIVERED __attribute__((cleanup(lw_later_drop_undelivered))) lw_later *

static inline void lw_later_drop_undelivered(lw_later **later)
{
    if (lw_unlikely(*later))
        lw_unref(*later);
}

static inline lw_later *lw_later_deliver(lw_later **undelivered)
{
    lw_later *later = *undelivered;
    *undelivered = NULL;
    return later;
}
/* For the owner: sends it to its lane, or onto the work list if it has none. */
void lw_stage_dispatch(lw_later *later, struct lw_worklist *list);
/* For a kind's fire: runs the function if is_called, and otherwise passes the outcome on. */
void lw_stage_fire(struct lw_link *link, bool source_has_stopped, bool is_called,
                   struct lw_worklist *list);
void lw_stage_fire_to_pass(struct lw_link *link, bool source_has_stopped, struct lw_worklist *list);
/* For the owner: the work list will settle the follower as its source did. */
void lw_follower_pass_on(lw_later *later, struct lw_worklist *list);
bool lw_stage_take_input(struct lw_task *task, lw_result *out);
/* As a task kind's goes_first and keeps_turn, for one that lw_coroutine_move may lead to. */
bool lw_follower_has_turn(struct lw_task *task);
bool lw_follower_keeps_turn(struct lw_task *task);

/* flat_map.c: drops a reference to a Later that a failed call was to consume. If a flat_map
 * function is running, what that lends stays until the Later's work has stopped. */
void lw_later_let_stray(lw_later *later);

/* The same, having cancelled it unless a stage or a thread is waiting for it. */
void lw_later_give_up(lw_later *later);

/* The parts of those two, for a caller that has a hold on the flat_map that lends. */
void lw_later_cancel_if_unwanted(lw_later *later, struct lw_worklist *list);
void lw_flat_map_add_stray(lw_later *lender, lw_later *later, struct lw_worklist *list);

/* A round is a flat_map that calls these in place of its function. It is lent nothing, and runs
 * after a failure too, though not after a cancel. */
struct lw_rounds {
    /* A success whose value is the Later to follow, or the round's own failure. */
    lw_result (*run)(struct lw_rounds *);
    /* What the round follows has settled. The caller has a hold on it. */
    void (*end)(struct lw_rounds *, lw_later *round, struct lw_worklist *);
};

/* As lw_stage_new. Only the first round has a free_rounds. Any other is returned by the run before
 * it as a dependent of its source, and the round that follows it makes it subscribe. */
lw_later *lw_round_new(lw_later *source, lw_lane *lane, union lw_function shown,
                       struct lw_rounds *rounds, lw_free_fn free_rounds, lw_later **failure);
/* Of a flat_map: NULL unless it is a round. */
struct lw_rounds *lw_rounds_of(lw_later *later);

/* await.c */

void lw_later_wake_waiters(const lw_later *later);

/* search.c: visiting the unsettled Laters upstream of one, while other threads settle them. */

enum lw_visit { LW_GO_ON, LW_TURN_BACK, LW_FOUND };

enum { LW_SEARCH_MEMO_BITS = 8 };

struct lw_search {
    /* from is the Later whose source this is; at the start, what the search was given. */
    enum lw_visit (*visit)(struct lw_search *, lw_later *later, uint64_t state, lw_later *from);
    struct lw_worklist *list;
    long visits_left;
    /* It goes by what a waiter waits for. Behind an lw_any it must find something in every live
     * source; it visits a scope until that is published; and it enters what a group has settled. */
    bool is_for_waiter;
    bool enters_settled; /* it also visits those that have settled and not stopped */
    /* The search's own. */
    const lw_later **memo;
    const struct lw_search_path *path;
};

/* True if a visit found something. It takes no lock but a leaf, and runs no users' code. */
bool lw_later_search(lw_later *later, lw_later *from, struct lw_search *search);

/* Gives source, and all that only it wants, the deadline that from has for it; or, with no from,
 * none. The caller keeps from's work alive. */
void lw_later_spread_deadline(lw_later *source, lw_later *from, struct lw_worklist *list);

/* A reference to the domain of the work that an unsettled Later waits for; NULL if none shows. */
struct lw_domain *lw_later_find_domain(lw_later *later);

/* Its outcome has been decided, but its own work goes on. */
static inline bool lw_later_is_winding_down(const lw_later *later, uint64_t state)
{
    enum { CUT_SHORT = LW_FORCED | LW_STARTED | LW_UNSTOPPED };
    return lw_kind_of(later)->settles_when_stopped
               ? (state & (LW_CLAIMED | LW_PUBLISHED)) == LW_CLAIMED
               : (state & CUT_SHORT) == CUT_SHORT;
}

/* For the guard: the lanes that a visited Later must yet run on, by index until NULL. */
lw_lane *lw_later_needed_lane(lw_later *later, uint64_t state, size_t index);

static inline bool lw_later_is_promise(const lw_later *later)
{
    return lw_kind_of(later)->is_promise;
}

static inline bool lw_later_settles_by_itself(const lw_later *later)
{
    return lw_kind_of(later)->settles_by_itself;
}

static inline bool lw_later_needs_only_room(const lw_later *later)
{
    return lw_kind_of(later)->needs_only_room;
}

/* What it needs is yet to be known, or may hang on other lanes' pressure. */
static inline bool lw_later_may_need_any_lane(const lw_later *later)
{
    const struct lw_later_kind *kind = lw_kind_of(later);
    return kind->task.leads_job || kind->needs_only_room || kind->needed_lane;
}

/* result.c: the message if lw_fail made it, or else the text of the status. */
const char *lw_result_safe_message(lw_result result);

#endif
