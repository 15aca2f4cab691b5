/* Making a Later, stopping its work and freeing it. */
#include "later/later.h"

#include <laneway/foreign.h>

#include <inttypes.h>
#include <stdio.h>

_Static_assert(sizeof(lw_later) <= LW_SMALL_BLOCK_SIZE, "a Later's head fits its block");

static const struct lw_later_kind settled_kind = {.task = {LW_LATER_TASK}, .size = LW_SMALL_BLOCK};

/* Its first reference never goes. */
static lw_later out_of_memory_later = {.task = {.kind = &settled_kind.task,
                                                .deadline = LW_FOREVER,
                                                .error = LW_NO_MEMORY,
                                                .level = LW_NORMAL - LW_IDLE},
                                       .state = LW_REF | LW_CLAIMED | LW_PUBLISHED};

static inline void init_head(lw_later *later, const struct lw_later_kind *kind, lw_lane *lane,
                             int level, uint64_t state)
{
    lw_task_init(&later->task, &kind->task, lane, level);
    lw_store(&later->state, LW_REF + LW_HOLD + LW_UNSTOPPED + state, LW_RELAXED);
    lw_store(&later->links, 0, LW_RELAXED);
    later->arg = NULL;
    later->free_arg = NULL;
}

void lw_later_init(lw_later *later, const struct lw_later_kind *kind, lw_lane *lane, int level,
                   uint64_t state)
{
    init_head(later, kind, lane, level, state);
    if (lane)
        lw_lane_ref(lane);
}

__attribute__((always_inline)) static inline lw_later *new_later(lw_context *context,
                                                                 const struct lw_later_kind *kind,
                                                                 lw_lane *lane, int level,
                                                                 uint64_t state)
{
    lw_later *later = lw_task_alloc(kind->size, context);
    if (!later)
        return NULL;
    init_head(later, kind, lane, level, state);
    lw_task_keep_context(&later->task, context);
    if (lane)
        lw_lane_ref(lane);
    return later;
}

__attribute__((noinline)) lw_later *lw_later_new_in(lw_context *context,
                                                    const struct lw_later_kind *kind, lw_lane *lane,
                                                    int level, uint64_t state)
{
    return new_later(context, kind, lane, level, state);
}

lw_later *lw_later_new(const struct lw_later_kind *kind, lw_lane *lane, int level, uint64_t state)
{
    lw_context *context = lw_this_thread.role.context;
    return lw_unlikely(context) ? lw_later_new_in(context, kind, lane, level, state)
                                : new_later(NULL, kind, lane, level, state);
}

/* While a follower has its input, that keeps their domain alive. So a chain takes one reference to
 * it where it is made, and the rest on workers, which need no atomic operation for that. */
static bool rides_on(const lw_later *later, const lw_later *input)
{
    lw_lane *lane = later->task.lane;
    return lane && !lw_lane_strand(lane) && lw_lane_domain(lane) == lw_task_domain(&input->task);
}

lw_later *lw_follower_new(const struct lw_later_kind *kind, lw_later *source, lw_lane *lane,
                          uint64_t state)
{
    lw_context *context = lw_context_or_that_of(&source->task);
    lw_later *later = lw_task_alloc(kind->size, context);
    if (!later)
        return NULL;
    struct lw_task *leader = lw_job_leader();
    lw_lane *neighbour = source->task.lane || !leader ? source->task.lane : leader->lane;
    if (!lane && neighbour)
        lane = lw_domain_no_lane(lw_lane_domain(neighbour));
    init_head(later, kind, lane, source->task.level, state + LW_HOLD);
    lw_task_keep_context(&later->task, context);
    if (lane && !rides_on(later, source))
        lw_lane_ref(lane);
    if (leader)
        lw_job_join(&later->task, leader);
    lw_job_inherit(&later->task, &source->task, true);
    lw_link_init(&lw_follower_of(later)->input, source, later);
    return later;
}

void lw_later_unmake(lw_later *later)
{
    lw_lane *lane = later->task.lane;
    lw_job_leave(&later->task);
    const struct lw_later_kind *kind = lw_kind_of(later);
    if (lw_unlikely(kind->size == LW_BLOCK_CLASSES)) {
        if (kind->destroy)
            kind->destroy(later);
        lw_task_free_large(&later->task);
    } else {
        lw_task_free(&later->task, kind->size);
    }
    if (lane)
        lw_lane_unref(lane);
}

lw_later *lw_settled(lw_result result)
{
    (void)lw_result_is_new_ref(result);
    lw_later *later = lw_later_new(&settled_kind, NULL, lw_level_of(LW_NORMAL), 0);
    if (!later) {
        if (result.free_value)
            result.free_value(result.value);
        return lw_ref(&out_of_memory_later);
    }
    later->task.error = result.error;
    later->task.value = result.value;
    later->task.free_value = result.free_value;
    lw_store(&later->state, LW_REF | LW_CLAIMED | LW_PUBLISHED, LW_RELAXED);
    return later;
}

lw_later *lw_later_failed(lw_status status, const char *reason)
{
    return lw_settled(lw_fail_with(status, reason, NULL, NULL));
}

lw_later *lw_later_refuse(lw_status status, const char *reason, void *arg, lw_free_fn free_arg)
{
    if (free_arg)
        free_arg(arg);
    return lw_later_failed(status, reason);
}

void lw_later_mark_refused(lw_later *failure)
{
    if (failure != &out_of_memory_later)
        lw_store(&failure->task.origin, &lw_refused, LW_RELAXED);
}

static void release_value(lw_later *later, struct lw_worklist *list)
{
    struct lw_task *task = &later->task;
    if (task->flags & LW_BORROWS && task->value_owner)
        lw_later_let_go(task->value_owner, LW_REF, list);
    else
        lw_task_call_free(task, task->free_value, task->value);
}

__attribute__((cold, noinline)) static void log_unobserved(lw_later *later)
{
    static struct lw_log_limit without_domain;
    struct lw_domain *domain = lw_task_domain(&later->task);
    uint64_t withheld;
    if (!lw_log_limit_allows(domain ? lw_domain_failure_log(domain) : &without_domain, &withheld))
        return;
    char others[64] = "";
    if (withheld)
        (void)snprintf(others, sizeof others, " (and %" PRIu64 " more since the last)", withheld);
    lw_lane *lane = lw_task_origin_lane(&later->task);
    if (!lane && lw_task_has_lane(&later->task))
        lane = later->task.lane;
    lw_result result = lw_later_outcome(later);
    lw_later *owner = lw_later_value_owner(later);
    result.free_value = owner ? owner->task.free_value : NULL;
    const char *where = lane ? ", in a chain from lane " : "";
    if (!lane && lw_this_thread.role.lane) {
        lane = lw_this_thread.role.lane;
        where = ", on lane ";
    }
    char cause[24] = "an exception";
    if (result.error != LW_EXCEPTION)
        (void)snprintf(cause, sizeof cause, "error %d", result.error);
    lw_log(LW_LOG_WARNING, "a failure that nobody observed%s%s: %s (%s)%s", where,
           lw_lane_name(lane), lw_result_safe_message(result), cause, others);
}

static bool has_unobserved_failure(lw_later *later, uint64_t state)
{
    if (state & LW_OBSERVED)
        return false;
    int error = lw_later_outcome(later).error;
    return error && error != LW_CANCELLED;
}

/* NOLINTNEXTLINE(misc-no-recursion): a value's owner borrows from nobody */
static void destroy_now(struct lw_step *step, struct lw_worklist *list)
{
    lw_later *later = lw_later_of_step(step);
    uint64_t state = lw_load(&later->state, LW_RELAXED);
    if (lw_unlikely(has_unobserved_failure(later, state)))
        log_unobserved(later);
    if (lw_later_value_owner(later))
        release_value(later, list);
    lw_later_unmake(later);
}

void lw_later_destroy(lw_later *later, struct lw_worklist *list)
{
    uint64_t state = lw_load(&later->state, LW_RELAXED);
    LW_CHECK(state & LW_PUBLISHED && !lw_holds_in(state));
    if (lw_later_value_owner(later) == later || has_unobserved_failure(later, state) ||
        lw_task_has_context(&later->task))
        lw_worklist_add_call(list, &later->task.step, destroy_now);
    else
        destroy_now(&later->task.step, list);
}

void lw_later_let_go(lw_later *later, uint64_t claim, struct lw_worklist *list)
{
    uint64_t state = lw_later_state(later);
    LW_CHECK(claim == LW_REF ? state >= LW_REF : state & claim);
    /* Acq_rel: pairs with every other letting go, so the last sees all use of the Later. The last
     * need not write, since nobody else can look. */
    if (lw_is_unkept(state - claim) ||
        lw_is_unkept(lw_fetch_sub(&later->state, claim, LW_ACQ_REL) - claim))
        lw_later_destroy(later, list);
}

lw_later *lw_ref(lw_later *later)
{
    if (later)
        lw_fetch_add(&later->state, LW_REF, LW_RELAXED);
    return later;
}

__attribute__((flatten)) void lw_unref(lw_later *later)
{
    if (!later)
        return;
    struct lw_worklist list = {0};
    lw_later_let_go(later, LW_REF, &list);
    lw_worklist_run(&list);
}

void lw_later_release_work(lw_later *later, struct lw_worklist *list)
{
    const struct lw_later_kind *kind = lw_kind_of(later);
    lw_free_fn free_arg = later->free_arg;
    if (free_arg) {
        later->free_arg = NULL;
        lw_task_call_free(&later->task, free_arg, later->arg);
    }
    lw_later *input = kind->is_follower ? lw_follower_input(later) : NULL;
    if (input) {
        if (rides_on(later, input))
            lw_lane_ref(later->task.lane);
        lw_follower_of(later)->input.source = NULL;
        lw_later_let_go(input, LW_REF, list);
    }
    if (kind->release)
        kind->release(later, list);
}

static void stop_later(struct lw_step *step, struct lw_worklist *list)
{
    lw_later *later = lw_later_of_step(step);
    uint64_t state = lw_later_state(later);
    LW_CHECK(state & LW_PUBLISHED && state & LW_UNSTOPPED && !lw_holds_in(state));
    if (state & LW_FORCED && later->task.flags & LW_HAS_RESULT)
        release_value(later, list);
    lw_later_release_work(later, list);
    /* Acq_rel: as in lw_later_let_go(); and pairs with a link that comes to wait for the stop. */
    while (!(state & LW_SUBSCRIBED))
        if (lw_cas(&later->state, &state, state - LW_UNSTOPPED, LW_ACQ_REL, LW_RELAXED)) {
            if (lw_is_unkept(state - LW_UNSTOPPED))
                lw_later_destroy(later, list);
            return;
        }
    lw_later_retire_links(later, list);
    lw_later_let_go(later, LW_UNSTOPPED, list);
}

void lw_later_add_hold(lw_later *later)
{
    __attribute__((unused)) uint64_t before = lw_fetch_add(&later->state, LW_HOLD, LW_RELAXED);
    LW_CHECK(lw_holds_in(before) > 0 && lw_holds_in(before) < LW_MOST_HOLDS);
}

void lw_later_drop_hold(lw_later *later, struct lw_worklist *list)
{
    /* Acq_rel: pairs with every other drop, so the stop comes after all use of the work. */
    unsigned holds = lw_holds_in(lw_fetch_sub(&later->state, LW_HOLD, LW_ACQ_REL));
    LW_CHECK(holds > 0);
    if (holds == 1)
        lw_worklist_add_call(list, &later->task.step, stop_later);
}
