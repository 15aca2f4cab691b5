/* A flat_map that would wait for itself fails, but its ring stands until it has stopped. */
#include "support.h"

static struct {
    struct rig rig;
    struct gate held;
    lw_later *refused;
    lw_later *(*wrap)(lw_later *);
} scene;

static lw_later *in_gather(lw_later *later)
{
    lw_later *sources[] = {later, lw_settled(give(NULL))};
    return lw_all(sources, COUNT_OF(sources));
}

static lw_later *in_group(lw_later *later)
{
    lw_group *group = lw_group_new(scene.rig.other, LW_NORMAL);
    assert_ok(lw_group_add(group, later));
    return lw_map(lw_group_close(group), NULL, add, NULL, NULL);
}

/* The shielded task keeps it from stopping. */
static lw_later *close_ring(void *value, void *unused)
{
    (void)value, (void)unused;
    lw_unref(lw_shield(lw_submit(scene.rig.other, LW_NORMAL, gate_task, &scene.held, NULL)));
    return scene.wrap(lw_ref(scene.refused));
}

static lw_later *follow_refused(void *value, void *unused)
{
    (void)value, (void)unused;
    return lw_map(lw_ref(scene.refused), NULL, add, NULL, NULL);
}

static void expect_ring_to_be_followed(lw_later *(*wrap)(lw_later *))
{
    scene.rig = open_rig(1, 16, LW_REJECT);
    scene.wrap = wrap;
    struct open_later first = open_later(scene.rig.runtime), second = open_later(scene.rig.runtime);
    scene.refused = lw_flat_map(first.later, NULL, close_ring, NULL, NULL);
    lw_later *other_user = lw_map(lw_ref(scene.refused), NULL, add, NULL, NULL);
    assert_true(lw_promise_settle(first.promise, give(NULL)));
    assert_status(finish(other_user), LW_WOULD_DEADLOCK);

    /* Only one that is followed itself looks for a ring. */
    lw_later *follower =
        lw_map(lw_flat_map(second.later, scene.rig.lane, follow_refused, NULL, NULL), NULL, add,
               NULL, NULL);
    assert_true(lw_promise_settle(second.promise, give(NULL)));
    assert_status(finish(follower), LW_WOULD_DEADLOCK);
    gate_open(&scene.held);
    lw_unref(scene.refused);
    close_runtime(scene.rig.runtime, LW_OK);
}

TEST(a_flat_map_may_follow_one_that_was_refused_a_ring_through_a_gather)
{
    expect_ring_to_be_followed(in_gather);
}

TEST(a_flat_map_may_follow_one_that_was_refused_a_ring_through_a_group)
{
    expect_ring_to_be_followed(in_group);
}
