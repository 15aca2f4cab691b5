/* Laters with many sources: all, all_settled and any. */
#include "later/later.h"

#include <stdlib.h>

/* It outlives the Later's work if it is the Later's value. */
struct gathered {
    lw_results results; /* first: the value of lw_all points here */
    LW_ATOMIC(size_t) unsettled;
    LW_ATOMIC(size_t) unstopped; /* the links have one hold among them */
    LW_ATOMIC(int) users;        /* the work, and the value if there is one */
    struct lw_link links[];
};

struct gather {
    lw_later later;
    struct gathered *gathered; /* NULL once the work has been released */
    lw_later *decider;         /* the source whose outcome it takes, if not all of them */
};

_Static_assert(sizeof(struct gather) <= LW_MEDIUM_BLOCK_SIZE, "a gather fits its block");

static struct gather *gather_of(lw_later *later)
{
    return LW_CONTAINER(later, struct gather, later);
}

static lw_result *items_of(struct gathered *gathered)
{
    return (lw_result *)(void *)&gathered->links[gathered->results.count];
}

static void drop_user(struct gathered *gathered, struct lw_worklist *list)
{
    /* Acq_rel: pairs with the other user's. */
    if (lw_fetch_sub(&gathered->users, 1, LW_ACQ_REL) != 1)
        return;
    for (size_t i = 0; i < gathered->results.count; i++)
        lw_later_let_go(gathered->links[i].source, LW_REF, list);
    free(gathered);
}

static void free_results(void *gathered)
{
    struct lw_worklist list = {0};
    drop_user(gathered, &list);
    lw_worklist_run(&list);
}

static void release_gather(lw_later *later, struct lw_worklist *list)
{
    struct gather *gather = gather_of(later);
    if (gather->gathered)
        drop_user(gather->gathered, list);
    gather->gathered = NULL;
}

static size_t sources_of_gather(lw_later *later, uint64_t state, struct lw_link **first)
{
    (void)state;
    struct gathered *gathered = gather_of(later)->gathered;
    *first = gathered ? gathered->links : NULL;
    return gathered ? gathered->results.count : 0;
}

static void retire_gather_link(struct lw_link *link, struct lw_worklist *list)
{
    lw_later *later = link->target;
    /* Acq_rel: as in lw_later_drop_hold(). */
    if (lw_fetch_sub(&gather_of(later)->gathered->unstopped, 1, LW_ACQ_REL) == 1)
        lw_later_drop_hold(later, list);
}

static void finish_gather(struct lw_step *step, struct lw_worklist *list)
{
    lw_later *later = lw_later_of_step(step);
    struct gather *gather = gather_of(later);
    if (gather->decider) {
        lw_later_pass(later, gather->decider, list);
        return;
    }
    lw_fetch_add(&gather->gathered->users, 1, LW_RELAXED);
    lw_later_finish(later, lw_ok(gather->gathered, free_results), list);
}

/* A source that decides the outcome is not counted off, so no other can then be the last. */
static void fire_gather(struct lw_link *link, bool source_has_stopped, bool decides,
                        struct lw_worklist *list)
{
    lw_later *later = link->target;
    struct gather *gather = gather_of(later);
    struct gathered *gathered = gather->gathered;
    items_of(gathered)[link - gathered->links] = lw_later_outcome(link->source);
    /* Acq_rel: pairs with the other sources', so the last sees every item. */
    bool is_last = !decides && lw_fetch_sub(&gathered->unsettled, 1, LW_ACQ_REL) == 1;
    bool owns = (decides || is_last) && lw_later_own(later);
    if (owns) {
        gather->decider = decides || lw_kind_of(later)->needs_one_source ? link->source : NULL;
        lw_job_inherit(&later->task, &link->source->task, decides);
    }
    lw_link_retire(link, source_has_stopped, list);
    if (owns)
        lw_worklist_add(list, &later->task.step, finish_gather);
}

static void fire_all(struct lw_link *link, bool has_stopped, struct lw_worklist *list)
{
    fire_gather(link, has_stopped, lw_later_outcome(link->source).error, list);
}

static void fire_all_settled(struct lw_link *link, bool has_stopped, struct lw_worklist *list)
{
    fire_gather(link, has_stopped, false, list);
}

static void fire_any(struct lw_link *link, bool has_stopped, struct lw_worklist *list)
{
    fire_gather(link, has_stopped, !lw_later_outcome(link->source).error, list);
}

#define GATHER_KIND(fire_fn, needs_one)                                                            \
    {                                                                                              \
        .task = {LW_LATER_TASK}, .size = LW_MEDIUM_BLOCK, .fire = (fire_fn),                       \
        .retire = retire_gather_link, .sources = sources_of_gather, .release = release_gather,     \
        .needs_one_source = (needs_one)                                                            \
    }

static const struct lw_later_kind all_kind = GATHER_KIND(fire_all, false);
static const struct lw_later_kind all_settled_kind = GATHER_KIND(fire_all_settled, false);
static const struct lw_later_kind any_kind = GATHER_KIND(fire_any, true);

static lw_later *refuse_gather(lw_status status, const char *reason, lw_later *const *sources,
                               size_t count)
{
    for (size_t i = 0; i < count; i++)
        lw_later_let_stray(sources[i]);
    return lw_later_failed(status, reason);
}

static struct gathered *new_gathered(size_t count)
{
    struct gathered *gathered =
        malloc(sizeof *gathered + count * (sizeof(struct lw_link) + sizeof(lw_result)));
    if (!gathered)
        return NULL;
    gathered->results.count = count;
    gathered->results.items = items_of(gathered);
    lw_store(&gathered->unsettled, count, LW_RELAXED);
    lw_store(&gathered->unstopped, count, LW_RELAXED);
    lw_store(&gathered->users, 1, LW_RELAXED);
    return gathered;
}

static lw_later *gather_sources(const struct lw_later_kind *kind, lw_later *const *sources,
                                size_t count)
{
    if (count > INT32_MAX || (count && !sources))
        return lw_later_failed(LW_INVALID, "the array is NULL, or has over 2,147,483,647 Laters");
    const lw_later *model = NULL; /* the first that has a runtime */
    lw_context *context = NULL;
    for (size_t i = 0; i < count; i++) {
        if (!sources[i])
            return refuse_gather(LW_INVALID, "one of the Laters is NULL", sources, count);
        context = context ? context : lw_context_or_that_of(&sources[i]->task);
        if (!model || !model->task.lane)
            model = sources[i];
    }
    struct gathered *gathered = new_gathered(count);
    if (gathered && !model)
        return lw_settled(lw_ok(gathered, free));
    struct lw_domain *domain = model ? lw_task_domain(&model->task) : NULL;
    lw_later *later =
        gathered ? lw_later_new_in(context, kind, domain ? lw_domain_no_lane(domain) : NULL,
                                   model->task.level, LW_HOLD)
                 : NULL;
    if (!later) {
        free(gathered);
        return refuse_gather(LW_NO_MEMORY, NULL, sources, count);
    }
    gather_of(later)->gathered = gathered;

    struct lw_worklist list = {0};
    for (size_t i = 0; i < count; i++) {
        lw_job_inherit(&later->task, &sources[i]->task, false);
        lw_link_init(&gathered->links[i], sources[i], later);
        lw_link_depend(&gathered->links[i], &list);
    }
    for (size_t i = 0; i < count; i++)
        lw_link_subscribe(&gathered->links[i], &list);
    lw_worklist_run(&list);
    return later;
}

lw_later *lw_all(lw_later *const *sources, size_t count)
{
    return gather_sources(&all_kind, sources, count);
}

lw_later *lw_all_settled(lw_later *const *sources, size_t count)
{
    return gather_sources(&all_settled_kind, sources, count);
}

lw_later *lw_any(lw_later *const *sources, size_t count)
{
    if (!count)
        return lw_later_failed(LW_INVALID, "lw_any needs at least one Later");
    return gather_sources(&any_kind, sources, count);
}
