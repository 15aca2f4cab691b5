/* Ending a group where its Later cannot be awaited. That Later needs the lane to skip the members
 * that are queued, but those will never run, so it is enough to outwait the calls under way. */
#include "group/state.h"

#include <laneway/clock.h>
#include <laneway/park.h>

#define PATIENCE_NS LW_SECONDS(10)

static LW_THREAD_LOCAL struct lw_group_call *innermost_call;

void lw_group_call_begin(struct lw_group_call *call, lw_group *group)
{
    *call = (struct lw_group_call){group, innermost_call};
    innermost_call = call;
    /* Acquire: pairs with has_other_calls(); it sees us, or we see the cancel. Unmodelled: no check
     * abandons a group. */
    lw_fetch_add(&group->calls, 1, LW_ACQUIRE);
}

void lw_group_call_end(struct lw_group_call *call)
{
    innermost_call = call->outer;
    /* Release: pairs with has_other_calls(). Unmodelled: as above. */
    lw_fetch_sub(&call->group->calls, 1, LW_RELEASE);
}

/* A member may have set off the code that abandons its group. */
static bool has_other_calls(lw_group *group)
{
    unsigned own = 0;
    for (struct lw_group_call *call = innermost_call; call; call = call->outer)
        own += call->group == group;
    /* Acq_rel: pairs with both of the above. Unmodelled: as there. */
    return lw_fetch_add(&group->calls, 0, LW_ACQ_REL) > own;
}

static void outwait_members(lw_group *group)
{
    struct lw_task *task = lw_group_task(group);
    uint64_t deadline = lw_deadline(PATIENCE_NS);
    bool has_logged = false;
    for (unsigned attempts = 0; !lw_domain_is_forked(lw_task_domain(task));) {
        /* Acquire: pairs with release_adoptee(). Unmodelled: as there. */
        if (!has_other_calls(group) && (has_logged || !lw_load(&group->unstopped, LW_ACQUIRE)))
            return;
        if (!has_logged && lw_now() >= deadline) {
            lw_log(LW_LOG_ERROR,
                   "a group on lane \"%s\" was abandoned 10 s ago, on a thread that may not wait, "
                   "and has not stopped; the thread waits on for posted members, but no longer for "
                   "added Laters, which may outlive what they borrow",
                   lw_lane_name(task->lane));
            has_logged = true;
        }
        if (!lw_worklist_help())
            lw_back_off(&attempts);
    }
}

void lw_group_abandon(lw_group *group)
{
    if (!group)
        return;
    lw_group_cancel(group);
    lw_later *ending = lw_group_close(group);
    /* A running member may yet come to need this thread's lane, which the guard cannot foresee. */
    if (lw_thread_is_on_lane(lw_group_task(group)->lane) ||
        lw_await(ending, LW_FOREVER, NULL) != LW_OK)
        outwait_members(group);
    lw_unref(ending);
}
