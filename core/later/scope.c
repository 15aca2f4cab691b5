#include "later/scope.h"

void *lw_scope_new(const struct lw_later_kind *kind, size_t size, lw_lane *lane, int level,
                   void *arg, lw_free_fn free_arg)
{
    lw_context *context = lw_this_thread.role.context;
    struct lw_scope *scope = lw_task_calloc(size, context);
    if (!scope)
        return NULL;
    lw_later_init(&scope->later, kind, lane, level, LW_OWNED | LW_STARTED);
    lw_task_keep_context(&scope->later.task, context);
    lw_job_begin(&scope->later.task);
    if (lw_job_leader())
        lw_job_join(&scope->later.task, lw_job_leader());
    scope->later.arg = arg;
    scope->later.free_arg = free_arg;
    lw_store(&scope->parts, 1, LW_RELAXED);
    return scope;
}

static void finish_scope(struct lw_step *step, struct lw_worklist *list)
{
    struct lw_scope *scope = lw_scope_of(lw_later_of_step(step));
    lw_later *source = scope->failed_source;
    /* Publishing would leave this until afterwards, if the work lists are deep. */
    lw_later_release_work(&scope->later, list);
    if (!source) {
        lw_later_finish(&scope->later, scope->failure, list);
        return;
    }
    lw_later_pass(&scope->later, source, list);
    lw_later_let_go(source, LW_REF, list);
}

void lw_scope_leave(struct lw_scope *scope, struct lw_worklist *list)
{
    /* Acq_rel: pairs with every other part's, so the last sees all that they did. */
    size_t parts = lw_fetch_sub(&scope->parts, 1, LW_ACQ_REL);
    LW_CHECK(parts > 0);
    /* A call, so that the argument is freed before anyone wakes. */
    if (parts == 1)
        lw_worklist_add_call(list, &scope->later.task.step, finish_scope);
}

static bool claim_scope(struct lw_scope *scope, struct lw_worklist *list)
{
    lw_later *later = &scope->later;
    uint64_t state = lw_fetch_or(&later->state, LW_CLAIMED, LW_RELAXED);
    if (state & LW_CLAIMED)
        return false;
    (void)lw_kind_of(later)->withdraw(later, state, list);
    return true;
}

void lw_scope_fail(struct lw_scope *scope, lw_result failure, struct lw_worklist *list)
{
    if (claim_scope(scope, list))
        scope->failure = failure;
    else if (failure.free_value)
        lw_task_call_free(&scope->later.task, failure.free_value, failure.value);
}

void lw_scope_fail_as(struct lw_scope *scope, lw_later *source, struct lw_worklist *list)
{
    if (claim_scope(scope, list))
        scope->failed_source = lw_ref(source);
}
