/* Parallel loops, fork-join and the concurrent list. */
#include "wide.h"

static lw_scatter *open_pool(void)
{
    lw_scatter *pool =
        lw_scatter_open(&(lw_scatter_options){.threads = (unsigned)wide_workers(0)}, NULL);
    EXPECT(pool);
    return pool;
}

static void number_element(void *element, size_t index, void *arg)
{
    (void)arg;
    *(size_t *)element = index;
}

static void each_of_array(size_t n)
{
    lw_scatter *pool = open_pool();
    size_t *array = wide_scratch(n, sizeof *array);
    wide_start();
    EXPECT(lw_scatter_each(pool, array, n, sizeof *array, number_element, NULL, NULL) == LW_OK);
    wide_stop();
    EXPECT(array[n - 1] == n - 1);
}

/* One output for each index, on average. */
static void expand(size_t index, lw_sink *sink, void *arg)
{
    (void)arg;
    for (size_t i = 0; i < 2 * (index % 2); i++)
        lw_sink_put(sink, &index);
}

static void count_outputs(void *outputs, size_t count, void *total)
{
    (void)outputs;
    *(size_t *)total += count;
}

static void map_to_collector(size_t n)
{
    lw_scatter *pool = open_pool();
    size_t total = 0;
    wide_start();
    EXPECT(lw_scatter_map(pool, 0, n, expand, sizeof n, count_outputs, &total, NULL) == LW_OK);
    wide_stop();
    EXPECT(total == n);
}

static void map_to_list(size_t n)
{
    lw_scatter *pool = open_pool();
    lw_list *list = lw_list_new(sizeof n);
    wide_start();
    EXPECT(lw_scatter_map_to_list(pool, 0, n, expand, list, NULL, NULL) == LW_OK);
    EXPECT(lw_list_count(list) == n);
    wide_stop();
}

static void append_range(size_t from, size_t to, void *list)
{
    for (size_t i = from; i < to; i++)
        EXPECT(lw_list_append(list, &i, NULL) == LW_OK);
}

static void append_in_parallel(size_t n)
{
    lw_scatter *pool = open_pool();
    lw_list *list = lw_list_new(sizeof n);
    wide_start();
    EXPECT(lw_scatter_for(pool, 0, n, append_range, list, &(lw_split){.threshold = 1}) == LW_OK);
    EXPECT(lw_list_count(list) == n);
    wide_stop();
}

static void each_of_list(size_t n)
{
    lw_scatter *pool = open_pool();
    lw_list *list = lw_list_new(sizeof n);
    EXPECT(lw_list_append_many(list, wide_scratch(n, sizeof n), n, NULL) == LW_OK);
    wide_start();
    EXPECT(lw_scatter_list(pool, list, number_element, NULL, NULL) == LW_OK);
    wide_stop();
    EXPECT(*(size_t *)lw_list_at(list, n - 1) == n - 1);
}

struct subtree {
    lw_scatter *pool;
    size_t leaves, counted;
};

/* Lopsided: a third of the leaves go to the first half. */
static void count_leaves(void *arg)
{
    struct subtree *tree = arg;
    if (tree->leaves == 1) {
        tree->counted = 1;
        return;
    }
    struct subtree first = {tree->pool, (tree->leaves + 2) / 3, 0};
    struct subtree second = {tree->pool, tree->leaves - first.leaves, 0};
    EXPECT(lw_scatter_join(tree->pool, count_leaves, &first, count_leaves, &second) == LW_OK);
    tree->counted = first.counted + second.counted;
}

static void fork_and_join(size_t n)
{
    struct subtree tree = {open_pool(), n + 1, 0};
    wide_start();
    count_leaves(&tree);
    wide_stop();
    EXPECT(tree.counted == n + 1);
}

static void open_and_close_pool(size_t n)
{
    wide_start();
    for (size_t i = 0; i < n; i++)
        lw_scatter_close(open_pool());
    wide_stop();
}

const struct wide_case wide_loop_cases[] = {
    {"loop-each", "element", 100000, each_of_array, 0, 0},
    {"loop-map", "output", 100000, map_to_collector, 0, 0},
    {"loop-map-to-list", "output", 100000, map_to_list, 0, 0},
    {"loop-open-close", "pool", 1, open_and_close_pool, 0, 0},
    {"fork-join", "join", 50000, fork_and_join, 0, 0},
    {"list-append", "element", 50000, append_in_parallel, 0, 0},
    {"list-each", "element", 100000, each_of_list, 0, 0},
    {0},
};
