/* Groups whose members grow a tree, add Laters and run parallel loops. */
#include "torture.h"

enum { MOST_ROOTS = 4, MOST_DEPTH = 6, SUMMED = 2000 };

/* On the actor's stack: members may borrow it until the group has settled. */
struct tree {
    lw_group *group;
    lw_lane *lane_of_laters;
    uint32_t failing_run; /* 0 for none */
    counter taken, ran, freed, grown;
    struct level {
        struct tree *tree;
        unsigned height;
    } levels[MOST_DEPTH];
};

static lw_result grow(void *arg);

static void free_member(void *level)
{
    count_up(&((struct level *)level)->tree->freed);
}

static lw_status post_member(struct level *level)
{
    lw_status status = lw_group_post(level->tree->group, grow, level, free_member);
    if (status == LW_OK)
        count_up(&level->tree->taken);
    return status;
}

static void post_child(void *level)
{
    assert_ok(post_member((struct level *)level - 1));
}

static void fold_indices(size_t from, size_t to, void *partial, void *arg)
{
    (void)arg;
    for (size_t i = from; i < to; i++)
        *(size_t *)partial += i;
    lw_spin(LW_US(2));
}

static void add_partials(void *into, const void *from, void *arg)
{
    (void)arg;
    *(size_t *)into += *(const size_t *)from;
}

void sum_in_parallel(lw_scatter *pool)
{
    size_t sum = 0;
    lw_status status = lw_scatter_reduce(pool, 0, SUMMED, &sum, sizeof sum, fold_indices,
                                         add_partials, NULL, &(lw_split){1, SUMMED / 16});
    if (status == LW_CANCELLED && lw_cancelled())
        return;
    assert_ok(status);
    assert_int_equal(sum, SUMMED * (SUMMED - 1) / 2);
}

static void sum_and_post_child(void *level)
{
    sum_in_parallel(this_round.pool);
    post_child(level);
}

static lw_result run_added(void *level)
{
    count_up(&((struct level *)level)->tree->ran);
    return give(NULL);
}

static void add_later(struct level *level)
{
    struct tree *tree = level->tree;
    count_up(&tree->taken);
    assert_ok(lw_group_add(tree->group, lw_after(tree->lane_of_laters, LW_NORMAL, LW_US(20),
                                                 run_added, level, free_member)));
}

static lw_result grow(void *arg)
{
    struct level *level = arg;
    struct tree *tree = level->tree;
    count_up(&tree->ran);
    uint32_t run = count_up(&tree->grown) + 1;
    if (run == tree->failing_run)
        return lw_fail(USER_ERROR, "as planned");
    if (run % 29 == 5)
        add_later(level);
    if (level->height && run % 16 == 3) {
        lw_status status =
            lw_scatter_join(this_round.pool, sum_and_post_child, level, post_child, level);
        assert_true(status == LW_OK || (status == LW_CANCELLED && lw_cancelled()));
    } else if (level->height) {
        post_child(level);
        post_child(level);
    }
    return give(NULL);
}

/* Until its roots have run, the policy may drop one, and that fails the group. */
static bool is_safe_from_the_policy(struct tree *tree, uint32_t roots)
{
    return roots == 1 && count_of(&tree->ran);
}

static void grow_tree(struct actor *actor)
{
    lw_lane *strand = roll(actor, 4) ? NULL : any_strand(actor);
    struct tree tree = {.group =
                            lw_group_new(strand ? strand : any_lane(actor), any_priority(actor)),
                        .lane_of_laters = any_lane(actor),
                        .failing_run = roll(actor, 6) ? 0 : 1 + roll(actor, 40)};
    assert_non_null(tree.group);
    lw_strand_close(strand);
    for (unsigned height = 0; height < MOST_DEPTH; height++)
        tree.levels[height] = (struct level){&tree, height};
    uint32_t roots = 0;
    for (uint32_t left = roll(actor, 2) ? 1 : roll(actor, MOST_ROOTS + 1); left > 0; left--)
        roots += post_member(&tree.levels[roll(actor, MOST_DEPTH)]) == LW_OK;

    lw_later *later = lw_group_close(tree.group);
    bool is_disturbed = disturb_sometimes(actor, later);
    lw_result result;
    assert_ok(lw_await(later, LW_FOREVER, &result));
    assert_int_equal(count_of(&tree.freed), count_of(&tree.taken));
    bool has_failed = tree.failing_run && count_of(&tree.grown) >= tree.failing_run;
    if (!is_disturbed && !tree.failing_run && !count_of(&this_round.ending) &&
        is_safe_from_the_policy(&tree, roots))
        assert_ok(result.error);
    if (!result.error) {
        assert_int_equal(count_of(&tree.ran), count_of(&tree.taken));
        assert_false(has_failed);
        count_up(&this_round.successes[GROUPS]);
    }
    lw_unref(later);
    if (!count_of(&tree.ran))
        sleep_for(LW_US(200));
}

void *grow_trees(void *actor)
{
    become_freezable();
    while (!count_of(&this_round.ended))
        grow_tree(actor);
    return NULL;
}
