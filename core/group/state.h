/* A group is a scope whose parts are its open handle, each member that came from outside, each
 * Later that was added, and each runner that is active.
 *
 * A member from outside is an ordinary task of the lane. What members post goes on deques, and is
 * run by runners: guests of the lane, at most one for each of its workers. A runner takes the
 * newest of its own members, or else the oldest of anybody's, and gives its worker up between two
 * of them: at once for more urgent work, and for its equals when its slice of time is over. A deque
 * that is not empty always has an active runner to come. */
#ifndef LW_GROUP_STATE_H
#define LW_GROUP_STATE_H

#include "base/lock.h"
#include "group/deque.h"
#include "lane/items.h"
#include "lane/observe.h"
#include "lane/slice.h"
#include "later/scope.h"

#include <laneway/group.h>

struct lw_runner {
    struct lw_task task;
    lw_group *group;
    LW_ATOMIC(struct lw_runner *) next;
    bool is_active;  /* under the group's latch */
    bool goes_ahead; /* of its equals, when it next enters the lane */
    /* While it runs. */
    const struct lw_thread *thread; /* NULL if it has no worker */
    lw_worker *worker;
    struct lw_domain *domain;

    char apart[LW_CACHE_LINE]; /* from what other runners read with each member */
    struct lw_deque deque;
    struct lw_slice slice;
    size_t fenced_pushes;
    char apart_again[LW_CACHE_LINE];
};

struct lw_group {
    struct lw_scope scope;
    lw_context *context; /* its task's, so that a post needs no call to find it */
    LW_ATOMIC(bool) has_had_posts, has_had_laters, is_closed;
    LW_ATOMIC(unsigned) active;  /* runners; written under the latch */
    LW_ATOMIC(unsigned) waiting; /* those of them that the lane has yet to start */
    LW_ATOMIC(unsigned) calls;   /* see abandon.c */
    LW_ATOMIC(size_t) unstopped; /* Laters that were added */

    struct lw_latch latch;
    struct lw_head_start head_start;
    struct lw_dlist added;     /* until they have stopped */
    struct lw_node *to_cancel; /* the first of those that withdraw_group() has yet to reach */
    struct lw_deque inbox;     /* for members that no runner is running; pushed under the latch */
    struct lw_item_sampler sampler; /* the inbox's */
    struct lw_runner first_runner;  /* so that one can always be had */
};

static inline struct lw_task *lw_group_task(lw_group *group)
{
    return lw_later_task(lw_scope_later(&group->scope));
}

static inline bool lw_group_inbox_is_full(lw_group *group)
{
    return lw_deque_size(&group->inbox) >= 1024;
}

/* Of one that this thread posts now. */
static inline bool lw_member_needs_attending(lw_group *group, struct lw_domain *domain)
{
    lw_context *context = lw_this_thread.role.context;
    return lw_domain_is_observed(domain) || (lw_unlikely(context) && context != group->context);
}

/* group.c: lw_group_post, for any caller. */
lw_status lw_group_post_slowly(lw_group *group, lw_task_fn run, void *arg, lw_free_fn free_arg);

/* runner.c */

void lw_runner_init(struct lw_runner *runner, lw_group *group);
void lw_runners_free(lw_group *group);
/* The group of which the running function is a member, if a runner is running it; or NULL. */
lw_group *lw_runner_group_of(struct lw_task *running);
/* For a post by a member. */
lw_status lw_group_spawn(lw_group *group, struct lw_member member);
/* Ends a member that has run or, with a zeroed result, one that will not. */
void lw_member_end(lw_group *group, struct lw_member member, lw_result result);

/* abandon.c: a thread's stay in a member from outside, or in a runner. Look whether the group is
 * over once it has begun. */
struct lw_group_call {
    lw_group *group;
    struct lw_group_call *outer;
};

void lw_group_call_begin(struct lw_group_call *call, lw_group *group);
void lw_group_call_end(struct lw_group_call *call);

/* attended.c: as lw_group_spawn, for a member that is observed or has a context of its own. */
lw_status lw_group_spawn_attended(lw_group *group, struct lw_member member);

#endif
