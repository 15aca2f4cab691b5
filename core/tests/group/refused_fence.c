/* A sandbox that begins to refuse the heavy fence after a group has come to rely on it. */
#include "tree.h"

#include "group/deque.h"

enum { POSTS = 10000 }; /* enough to earn light fences on two workers */

static counter is_refusing, refusals;

bool __wrap_lw_heavy_fence(void);

/* Until it refuses, the other worker is held, so there is nothing to order. */
bool __wrap_lw_heavy_fence(void)
{
    if (!count_of(&is_refusing))
        return true;
    count_up(&refusals);
    return false;
}

static lw_result post_many_and_stay(void *gate)
{
    for (int i = 0; i < POSTS; i++)
        post_node(0);
    return gate_task(gate);
}

/* Leaves one worker at the gate, with members that the other has been refused. */
static lw_later *start_refused_group(lw_lane *lane, struct gate *gate)
{
    static struct gate held;
    static struct brood brood;
    hold_workers(lane, &held, 1);
    plant_tree(lane, 0);
    brood = (struct brood){.group = tree.group, .last = post_many_and_stay, .last_arg = gate};
    assert_ok(lw_group_post(tree.group, post_parent, &brood, NULL));
    EVENTUALLY(count_of(&gate->arrived));
    count_up(&is_refusing);
    gate_open(&held);
    EVENTUALLY(count_of(&refusals));
    return lw_group_close(tree.group);
}

TEST(a_thief_that_is_refused_the_fence_leaves_the_members_to_their_owner)
{
    struct rig rig = open_rig(2, 4, LW_REJECT);
    struct gate gate = {0};
    lw_later *later = start_refused_group(rig.lane, &gate);
    EVENTUALLY(count_of(&refusals) >= LW_REFUSALS_TO_BAR);
    for (int i = 0; i < 100; i++)
        assert_ok(finish(lw_submit(rig.lane, LW_NORMAL, give, NULL, NULL)));
    assert_int_equal(count_of(&refusals), LW_REFUSALS_TO_BAR);
    gate_open(&gate);
    assert_ok(finish(later));
    assert_int_equal(count_of(&tree.ran), POSTS);
    close_runtime(rig.runtime, LW_OK);
}

TEST(a_shutdown_does_not_wait_for_the_owner_of_refused_members)
{
    struct rig rig = open_rig_draining(2, "0");
    struct gate gate = {0}, other = {0};
    lw_later *later = start_refused_group(rig.lane, &gate);
    /* So that any runner but the owner is still queued, for the shutdown to discard. */
    hold_workers(rig.lane, &other, 1);
    assert_status(lw_shutdown(rig.runtime), LW_TIMED_OUT);
    gate_open(&gate);
    gate_open(&other);
    assert_status(finish(later), LW_CANCELLED);
    assert_int_equal(count_of(&tree.freed), POSTS);
    EVENTUALLY(lw_shutdown(rig.runtime) != LW_TIMED_OUT);
    close_runtime(rig.runtime, LW_OK);
}
