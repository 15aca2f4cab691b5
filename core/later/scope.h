/* A Later for work of many parts, which settles only when every part has stopped, so that the parts
 * may borrow from whoever waits for it. The first failure, or a cancel, claims the outcome at once
 * and stops the rest; the last part to leave publishes it. */
#ifndef LW_LATER_SCOPE_H
#define LW_LATER_SCOPE_H

#include "later/later.h"

struct lw_scope {
    lw_later later;
    LW_ATOMIC(size_t) parts;
    /* Written by the part whose failure claimed the outcome: one or the other. */
    lw_result failure;
    lw_later *failed_source;
};

/* Its withdraw is called once, when it fails or is cancelled. */
#define LW_SCOPE_KIND                                                                              \
    .task = {LW_LATER_TASK}, .size = LW_BLOCK_CLASSES, .settles_when_stopped = true

/* Zeroed memory of that size, which starts with a scope that has one part. NULL without memory. */
void *lw_scope_new(const struct lw_later_kind *kind, size_t size, lw_lane *lane, int level,
                   void *arg, lw_free_fn free_arg);

static inline lw_later *lw_scope_later(struct lw_scope *scope)
{
    return &scope->later;
}

static inline struct lw_scope *lw_scope_of(lw_later *later)
{
    return LW_CONTAINER(later, struct lw_scope, later);
}

/* Has it failed, or been cancelled? */
static inline bool lw_scope_is_over(struct lw_scope *scope)
{
    return lw_later_is_claimed(&scope->later);
}

/* The rest are for a part, or for whoever acts for one. */

static inline void lw_scope_enter(struct lw_scope *scope)
{
    lw_fetch_add(&scope->parts, 1, LW_RELAXED);
}

void lw_scope_leave(struct lw_scope *scope, struct lw_worklist *list);

/* Takes the failure. It may run users' code, unless the failure has no value. */
void lw_scope_fail(struct lw_scope *scope, lw_result failure, struct lw_worklist *list);
void lw_scope_fail_as(struct lw_scope *scope, lw_later *source, struct lw_worklist *list);

#endif
