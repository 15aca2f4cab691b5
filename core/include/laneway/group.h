/* A group is a job of unknown size: its members may post more members, and one Later says when all
 * of them are done.
 *
 * A post from outside meets the lane's policy. A member's post is always taken, and uses none of
 * the lane's capacity. Members run depth first, so memory follows the depth of the work and not its
 * size. The first failure cancels the rest. Any thread may call any function here. */
#ifndef LANEWAY_GROUP_H
#define LANEWAY_GROUP_H

#include <laneway/later.h>

LW_BEGIN_DECLS

typedef struct lw_group lw_group;

/* NULL without memory, or for a NULL lane or a bad priority; the other calls accept that, and fail.
 * The caller ends the group with lw_group_close. */
LW_API LW_MUST_USE lw_group *lw_group_new(lw_lane *lane, lw_priority priority);

/* Makes run(arg) a member; its value is freed. It blocks and takes arg as lw_post does. From a
 * member it fails only with LW_NO_MEMORY. From outside it can also fail as lw_post does, or with
 * LW_CANCELLED once the group has failed; a post that is refused is no member, but one that the
 * policy drops fails the group. */
LW_API LW_MUST_USE lw_status lw_group_post(lw_group *group, lw_task_fn run, void *arg,
                                           lw_free_fn free_arg);

/* Makes a Later a member: the group waits for its work to stop, fails if it fails, and cancels it
 * as a stage would. Does not block. Only on LW_OK does it consume later. */
LW_API LW_MUST_USE lw_status lw_group_add(lw_group *group, lw_later *later);

/* Members that have not started are skipped, and lw_cancelled turns true in the others. */
LW_API void lw_group_cancel(lw_group *group);

/* Gives up the handle, which only members may use from here on. The Later, which the caller owns,
 * settles when every member has stopped and its argument has been freed, even if it is cancelled,
 * so members may borrow the caller's data; a lw_timeout on it does not wait for them. It succeeds,
 * with a NULL value, only if all of them ran and succeeded. */
LW_API LW_MUST_USE lw_later *lw_group_close(lw_group *group);

/* In place of lw_group_close, for a scope that must end now. It cancels the group, and blocks until
 * no member is running, even on a main thread or a worker of the group's lane. There, the arguments
 * of members may be freed afterwards, and added Laters get 10 s to stop; if they do not, that is
 * logged. */
LW_API void lw_group_abandon(lw_group *group);

LW_END_DECLS
#endif
