/* Groups, strands and pipelines, with tasks that do next to nothing, on two workers. */
#include "wide.h"

enum { WORKERS = 2, STRANDS = 10000, WINDOW = 256 };

/* The lane "compute" of the default configuration, but waiting for room where that would refuse. */
static lw_lane *open_lane(void)
{
    return wide_open(wide_workers(WORKERS), 1024, LW_BLOCK).lane;
}

static void *word(size_t number)
{
    return (void *)(uintptr_t)number;
}

static lw_group *tree;

/* Its argument is the size of its subtree, itself included. */
static lw_result branch(void *arg)
{
    size_t below = (uintptr_t)arg - 1, half = below / 2;
    EXPECT(!half || lw_group_post(tree, branch, word(half), NULL) == LW_OK);
    EXPECT(!below || lw_group_post(tree, branch, word(below - half), NULL) == LW_OK);
    return lw_ok(NULL, NULL);
}

static void group_tree(size_t n)
{
    lw_lane *lane = open_lane();
    wide_start();
    tree = lw_group_new(lane, LW_NORMAL);
    EXPECT(lw_group_post(tree, branch, word(n), NULL) == LW_OK);
    wide_finish(lw_group_close(tree), 0);
    wide_stop();
    EXPECT(wide_drain(lane).completed == n);
}

static size_t *delivered; /* by each strand */

static void deliver(void *arg)
{
    size_t number = (uintptr_t)arg;
    EXPECT(delivered[number % STRANDS]++ == number / STRANDS);
}

static void strand_messages(size_t n)
{
    lw_lane *lane = open_lane();
    lw_lane **strands = wide_scratch(STRANDS, sizeof(lw_lane *));
    delivered = wide_scratch(STRANDS, sizeof *delivered);
    for (size_t i = 0; i < STRANDS; i++)
        EXPECT(strands[i] = lw_strand_new(lane, 1));
    wide_start();
    for (size_t i = 0; i < n; i++)
        EXPECT(lw_post(strands[i % STRANDS], LW_NORMAL, deliver, word(i), NULL) == LW_OK);
    wide_finish(lw_lane_idle(lane), 0);
    wide_stop();
    for (size_t i = 0; i < STRANDS; i++)
        EXPECT(delivered[i] == n / STRANDS);
}

struct flow {
    _Alignas(128) size_t made, count;
    _Alignas(128) size_t sunk;
};

static lw_result make_item(void *arg)
{
    struct flow *flow = arg;
    return lw_ok(flow->made < flow->count ? word(++flow->made) : NULL, NULL);
}

static lw_result add_one(void *item, void *arg)
{
    (void)arg;
    return lw_ok(word((uintptr_t)item + 1), NULL);
}

static lw_result sink_item(void *item, void *arg)
{
    struct flow *flow = arg;
    EXPECT((uintptr_t)item == ++flow->sunk + 3);
    return lw_ok(NULL, NULL);
}

static void pipeline_items(size_t n)
{
    lw_lane *lane = open_lane();
    const lw_stage stages[] = {{lane, add_one, false},
                               {lane, add_one, false},
                               {lane, add_one, false},
                               {lane, sink_item, true}};
    struct flow flow = {.count = n};
    wide_start();
    wide_finish(lw_pipeline(lane, make_item, stages, 4, WINDOW, &flow, NULL), 0);
    wide_stop();
    EXPECT(flow.sunk == n);
}

const struct wide_case wide_job_cases[] = {
    {"group-tree", "member", 10486, group_tree, 0, 0}, /* 2^20 at the largest size, rounded up */
    {"strand-messages", "message", STRANDS, strand_messages, 0, 0},
    {"pipeline", "item", 10000, pipeline_items, 0, 0},
    {0},
};
