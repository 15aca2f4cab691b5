/* Groups to test with. A test has one tree at a time. */
#ifndef LW_TESTS_GROUP_TREE_H
#define LW_TESTS_GROUP_TREE_H

#include "scenes.h"

static struct tree {
    lw_group *group;
    unsigned fan_out;
    counter posted, ran, freed, most_alive;
} tree;

static inline void free_node(void *height)
{
    (void)height;
    count_up(&tree.freed);
}

static inline lw_result run_node(void *height);

static inline void post_node(uintptr_t height)
{
    /* In this order it can only be too low. */
    uint32_t alive = count_up(&tree.posted) + 1;
    alive -= count_of(&tree.freed);
    for (uint32_t most = count_of(&tree.most_alive);
         (int32_t)alive > (int32_t)most &&
         !lw_cas(&tree.most_alive, &most, alive, LW_RELAXED, LW_RELAXED);)
        continue;
    assert_ok(lw_group_post(tree.group, run_node, as_pointer(height), free_node));
}

static inline lw_result run_node(void *height)
{
    count_up(&tree.ran);
    for (unsigned i = 0; height && i < tree.fan_out; i++)
        post_node(as_number(height) - 1);
    return lw_ok(NULL, NULL);
}

static inline void plant_tree(lw_lane *lane, unsigned fan_out)
{
    tree = (struct tree){.group = lw_group_new(lane, LW_NORMAL), .fan_out = fan_out};
}

static inline lw_later *grow_binary_tree(lw_lane *lane, uintptr_t height)
{
    plant_tree(lane, 2);
    post_node(height);
    return lw_group_close(tree.group);
}

static inline void assert_whole_binary_tree(unsigned height)
{
    assert_int_equal(count_of(&tree.ran), (2U << height) - 1);
    assert_int_equal(count_of(&tree.freed), (2U << height) - 1);
}

/* A member that posts another, which posts the probes and then does what its last says. So the
 * probes are a runner's own. */
struct brood {
    lw_group *group;
    struct probe *probes;
    size_t count;
    lw_task_fn last;
    void *last_arg;
};

static inline lw_result post_brood(void *arg)
{
    struct brood *brood = arg;
    for (size_t i = 0; i < brood->count; i++)
        assert_ok(lw_group_post(brood->group, probe_task, &brood->probes[i], probe_free));
    return brood->last(brood->last_arg);
}

static inline lw_result post_parent(void *arg)
{
    return (lw_result){.error = lw_group_post(((struct brood *)arg)->group, post_brood, arg, NULL)};
}

static inline lw_later *start_brood(struct brood *brood, lw_lane *lane)
{
    brood->group = lw_group_new(lane, LW_NORMAL);
    assert_ok(lw_group_post(brood->group, post_parent, brood, NULL));
    return lw_group_close(brood->group);
}

/* They must have been freed already. */
static inline void assert_brood_spent(struct brood *brood, uint32_t runs)
{
    for (size_t i = 0; i < brood->count; i++) {
        assert_int_equal(count_of(&brood->probes[i].frees), 1);
        assert_int_equal(count_of(&brood->probes[i].runs), runs);
    }
}

/* A member of tree.group that posts itself until *stop is set. */
static inline lw_result go_on_until(void *stop)
{
    count_up(&tree.ran);
    return (lw_result){
        .error = count_of(stop) ? LW_OK : lw_group_post(tree.group, go_on_until, stop, NULL)};
}

static inline lw_later *start_endless_group(lw_lane *lane, counter *stop)
{
    plant_tree(lane, 0);
    assert_ok(lw_group_post(tree.group, go_on_until, stop, NULL));
    return lw_group_close(tree.group);
}

#endif
