/* Laters that outside code settles. A service lists them so that shutdown can cancel them; the list
 * is left only after everything that a settlement sets off. */
#include "base/lock.h"
#include "later/later.h"

struct lw_promise {
    lw_later later;
    struct lw_node node;
    LW_ATOMIC(size_t) followers; /* its callbacks and unsettled stages */
    bool is_cut_off;             /* by shutdown; under the lock */
};

_Static_assert(sizeof(lw_promise) <= LW_MEDIUM_BLOCK_SIZE, "a promise fits its block");

struct promises {
    struct lw_service service;
    pthread_mutex_t lock;
    struct lw_dlist open; /* those that have been cut off come last */
};

static struct promises *promises_of(struct lw_service *service)
{
    return LW_CONTAINER(service, struct promises, service);
}

static lw_promise *promise_at(struct lw_node *node)
{
    return node ? LW_CONTAINER(node, lw_promise, node) : NULL;
}

static bool holds_work(lw_promise *promise)
{
    uint64_t state = lw_load(&promise->later.state, LW_RELAXED);
    return state & LW_OWNED || (!(state & LW_CLAIMED) && lw_load(&promise->followers, LW_RELAXED));
}

static void init_promises(struct lw_service *service)
{
    promises_of(service)->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
}

static bool promises_are_quiet(struct lw_service *service)
{
    struct promises *promises = promises_of(service);
    lw_lock(&promises->lock, LW_RANK_SERVICE);
    lw_promise *promise = promise_at(promises->open.first);
    while (promise && !holds_work(promise))
        promise = promise_at(promise->node.next);
    lw_unlock(&promises->lock, LW_RANK_SERVICE);
    return !promise;
}

/* With a reference. */
static lw_promise *next_to_cut_off(struct promises *promises)
{
    lw_lock(&promises->lock, LW_RANK_SERVICE);
    lw_promise *promise = promise_at(promises->open.first);
    if (promise && promise->is_cut_off)
        promise = NULL;
    if (promise) {
        promise->is_cut_off = true;
        lw_dlist_remove(&promises->open, &promise->node);
        lw_dlist_append(&promises->open, &promise->node);
        lw_ref(&promise->later);
    }
    lw_unlock(&promises->lock, LW_RANK_SERVICE);
    return promise;
}

static void cut_off_promises(struct lw_service *service, struct lw_worklist *list)
{
    for (lw_promise *promise; (promise = next_to_cut_off(promises_of(service)));) {
        bool loses_work = holds_work(promise);
        if (lw_later_force(&promise->later, LW_CANCELLED, LW_OWNED, list) && loses_work)
            lw_domain_count_discard(service->domain);
        lw_later_let_go(&promise->later, LW_REF, list);
    }
}

static const struct lw_service_kind promises_kind = {.size = sizeof(struct promises),
                                                     .init = init_promises,
                                                     .is_quiet = promises_are_quiet,
                                                     .discard = cut_off_promises};

static void count_promise_follower(lw_later *later, int change)
{
    lw_fetch_add(&LW_CONTAINER(later, lw_promise, later)->followers, (size_t)change, LW_RELAXED);
}

static const struct lw_later_kind promise_kind = {.task = {LW_LATER_TASK},
                                                  .size = LW_MEDIUM_BLOCK,
                                                  .is_promise = true,
                                                  .count_follower = count_promise_follower};

lw_later *lw_promise_new(lw_runtime *runtime, lw_promise **promise)
{
    if (promise)
        *promise = NULL;
    if (!runtime || !promise)
        return lw_later_failed(LW_INVALID, "the runtime or the place for the promise is NULL");
    struct lw_domain *domain = lw_domain_of(runtime);
    if (lw_domain_is_forked(domain))
        return lw_later_failed(LW_CLOSED, NULL);
    struct promises *promises = lw_service_get(domain, &promises_kind);
    lw_later *later = promises ? lw_later_new(&promise_kind, lw_domain_no_lane(domain),
                                              lw_level_of(LW_NORMAL), LW_KEPT)
                               : NULL;
    if (!later)
        return lw_later_failed(LW_NO_MEMORY, NULL);
    lw_promise *made = LW_CONTAINER(later, lw_promise, later);
    lw_store(&made->followers, 0, LW_RELAXED);
    made->is_cut_off = false;

    lw_lock(&promises->lock, LW_RANK_SERVICE);
    bool is_open = lw_domain_phase(domain) < LW_PHASE_DISCARDING;
    if (is_open)
        lw_dlist_append(&promises->open, &made->node);
    lw_unlock(&promises->lock, LW_RANK_SERVICE);
    if (!is_open) {
        lw_later_unmake(later);
        return lw_later_failed(LW_CLOSED, NULL);
    }
    *promise = made;
    return later;
}

static void end_promise(lw_promise *const *settled)
{
    lw_promise *promise = *settled;
    struct lw_domain *domain = lw_task_domain(&promise->later.task);
    if (!lw_domain_is_forked(domain)) {
        struct promises *promises = lw_service_find(domain, &promises_kind);
        lw_lock(&promises->lock, LW_RANK_SERVICE);
        lw_dlist_remove(&promises->open, &promise->node);
        lw_unlock(&promises->lock, LW_RANK_SERVICE);
    }
    struct lw_worklist list = {0};
    lw_later_let_go(&promise->later, LW_KEPT, &list);
    lw_worklist_run(&list);
}

bool lw_promise_settle(lw_promise *promise, lw_result result)
{
    if (!promise) {
        if (result.free_value)
            result.free_value(result.value);
        return false;
    }
    __attribute__((cleanup(end_promise), unused)) lw_promise *const settled = promise;
    struct lw_worklist list = {0};
    bool owns = lw_later_own(&promise->later);
    bool has_settled = owns && lw_later_finish(&promise->later, result, &list);
    if (!owns && result.free_value)
        result.free_value(result.value);
    lw_worklist_run(&list);
    return has_settled;
}
