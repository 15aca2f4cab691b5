/* Random trees of joins, loops and reductions from several callers at once. All results travel by
 * plain writes, so under ThreadSanitizer this also checks every hand-over. */
#include "pools.h"

enum { MOST_CHILDREN = 6, CALLERS = 3 };

struct node {
    lw_scatter *pool;
    const struct node *parent;
    uint64_t random;
    size_t leaves, counted;
};

/* The node that this thread is inside. */
static _Thread_local const struct node *present;

static void run_node(void *arg);

struct family {
    struct node children[MOST_CHILDREN];
    unsigned by_index[8]; /* children run; a shared index would be a race */
};

static void run_children(size_t from, size_t to, void *arg)
{
    struct family *family = arg;
    for (size_t i = from; i < to; i++) {
        run_node(&family->children[i]);
        family->by_index[lw_scatter_thread_index()]++;
    }
}

static void fold_children(size_t from, size_t to, void *count, void *family)
{
    run_children(from, to, family);
    *(size_t *)count += to - from;
}

static void add_counts(void *into, const void *from, void *arg)
{
    (void)arg;
    *(size_t *)into += *(const size_t *)from;
}

static void run_family(struct node *node, struct family *family, size_t count)
{
    lw_split split = {random_below(&node->random, 2), random_below(&node->random, 2)};
    size_t ran = 0;
    if (count == 2) {
        assert_ok(lw_scatter_join(node->pool, run_node, &family->children[0], run_node,
                                  &family->children[1]));
        return;
    }
    if (count % 2) {
        assert_ok(lw_scatter_reduce(node->pool, 0, count, &ran, sizeof ran, fold_children,
                                    add_counts, family, &split));
    } else {
        assert_ok(lw_scatter_for(node->pool, 0, count, run_children, family, &split));
        for (size_t i = 0; i < COUNT_OF(family->by_index); i++)
            ran += family->by_index[i];
    }
    assert_int_equal(ran, count);
}

static void run_node(void *arg)
{
    struct node *node = arg;
    const struct node *beneath = present;
    const struct node *ancestor = node->parent;
    while (beneath && ancestor && ancestor != beneath)
        ancestor = ancestor->parent;
    assert_true(!beneath || ancestor == beneath);
    present = node;

    if (node->leaves == 1) {
        node->counted++;
        /* Long enough, now and then, for waiters to sleep and for the monitor to step in. */
        uint32_t luck = random_below(&node->random, 4000);
        if (luck < 40)
            sleep_for(luck == 0 ? LW_MS(6) : LW_US(1));
    } else {
        size_t count =
            random_below(&node->random, 2) ? 2 : 2 + random_below(&node->random, MOST_CHILDREN - 1);
        count = count < node->leaves ? count : node->leaves;
        struct family family = {0};
        for (size_t i = 0, left = node->leaves; i < count; left -= family.children[i++].leaves) {
            size_t spare = left - (count - i);
            size_t leaves =
                i + 1 == count ? left : 1 + random_below(&node->random, (uint32_t)spare + 1);
            family.children[i] = (struct node){
                node->pool, node, (node->random + i) * UINT64_C(0x9e3779b97f4a7c15) | 1, leaves, 0};
        }
        run_family(node, &family, count);
        for (size_t i = 0; i < count; i++)
            node->counted += family.children[i].counted;
    }
    present = beneath;
}

static void grow_trees(unsigned caller, void *pool)
{
    uint64_t random = caller + 1;
    for (size_t tree = 0; tree < scaled(150, 30000); tree++) {
        size_t leaves = 1 + random_below(&random, tree % 4 ? 30 : 1000);
        struct node root = {pool, NULL, random, leaves, 0};
        run_node(&root);
        assert_int_equal(root.counted, leaves);
    }
}

TEST(every_leaf_runs_once_and_a_waiter_runs_only_descendants)
{
    static const lw_scatter_options pools[] = {
        {.threads = 2}, {.threads = 8}, {.threads = 4, .pin = LW_PINNING_ON, .spin_ns = LW_US(5)}};
    for (size_t i = 0; i < COUNT_OF(pools); i++) {
        lw_scatter *pool = lw_scatter_open(&pools[i], NULL);
        grow_trees(CALLERS, pool);
        race(CALLERS, grow_trees, pool);
        lw_scatter_close(pool);
    }
}
