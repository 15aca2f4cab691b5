/* The hand-off of loops and forks to other threads and back, and the concurrent list. */
#include "check.h"

#include "scatter/pool.h"

#include <stdlib.h>

enum { MOST_ITEMS = 12 };

static lw_scatter *pool;

/* As if each thread had forked often, and had since been robbed of nearly all its fenced forks. */
static void lighten_forks(void)
{
    for (unsigned member = 0; pool->has_heavy_fence && member < pool->members; member++) {
        struct lw_deque *deque = &pool->slots[member]->deque;
        lw_latch_enter(&deque->latch);
        lw_store(&deque->fenced, 1 + model_choose(2), LW_RELAXED);
        lw_latch_leave(&deque->latch);
        deque->until_earned = 1 + model_choose(8);
    }
}

static void open_pool(void)
{
    lw_scatter_options options = {
        .threads = 2 + model_choose(3), .pin = LW_PINNING_OFF, .spin_ns = maybe() ? 0 : LW_US(1)};
    pool = lw_scatter_open(&options, NULL);
    EXPECT(pool);
    if (maybe())
        lighten_forks();
}

/* Slow enough, sometimes, for the pool to share it unasked and for the caller to park. */
static void visit(size_t from, size_t to, void *items)
{
    for (size_t i = from; i < to; i++)
        EXPECT(((int *)items)[i]++ == 1);
    if (model_choose(4) == 0)
        lw_spin(LW_US(200));
}

/* Frees each loop's data on return, so that a late worker is seen. */
static void *run_loops(void *unused)
{
    for (unsigned loops = 1 + model_choose(3); loops > 0; loops--) {
        size_t count = 1 + model_choose(MOST_ITEMS);
        int *items = calloc(count, sizeof *items);
        for (size_t i = 0; i < count; i++)
            items[i] = 1;
        lw_split split = {.threshold = model_choose(4) != 0, .batch = model_choose(3)};
        EXPECT(lw_scatter_for(pool, 0, count, visit, items, &split) == LW_OK);
        for (size_t i = 0; i < count; i++)
            EXPECT(items[i] == 2);
        free(items);
    }
    return unused;
}

CHECK(scatter_runs_each_index_once_and_leaves_no_worker_behind)
{
    open_pool();
    run_loops(NULL);
    lw_scatter_close(pool);
}

CHECK(scatter_serves_two_callers_at_once)
{
    open_pool();
    pthread_t other = start(run_loops, NULL);
    run_loops(NULL);
    join(other);
    lw_scatter_close(pool);
}

/* Users may not wait like this, since a pool may be busy. Here it turns a missed wake-up, which
 * would only cost speed, into a deadlock. */
static bool meet(unsigned thread, void *arrived)
{
    (void)thread;
    count_up(arrived);
    wait_for(arrived, lw_scatter_threads(pool));
    return false;
}

CHECK(scatter_recruits_every_worker)
{
    open_pool();
    for (unsigned rounds = 1 + model_choose(3); rounds > 0; rounds--) {
        LW_ATOMIC(uint32_t) arrived = 0;
        EXPECT(lw_scatter_share(pool, meet, NULL, &arrived) == LW_OK);
    }
    lw_scatter_close(pool);
}

static void expand(size_t index, lw_sink *sink, void *unused)
{
    (void)unused;
    uint64_t bit = UINT64_C(1) << index;
    lw_sink_put(sink, &bit);
}

static void collect(void *outputs, size_t count, void *sum)
{
    for (size_t i = 0; i < count; i++)
        *(uint64_t *)sum += ((uint64_t *)outputs)[i];
}

CHECK(scatter_collects_one_thread_at_a_time)
{
    open_pool();
    uint64_t sum = 0;
    EXPECT(lw_scatter_map(pool, 0, MOST_ITEMS, expand, sizeof sum, collect, &sum,
                          &(lw_split){1, 1}) == LW_OK);
    EXPECT(sum == (1 << MOST_ITEMS) - 1);
    lw_scatter_close(pool);
}

static void add_bits(size_t from, size_t to, void *sum, void *unused)
{
    (void)unused;
    for (size_t i = from; i < to; i++)
        *(uint64_t *)sum += UINT64_C(1) << i;
}

static void add_higher_bits(void *into, const void *from, void *unused)
{
    (void)unused;
    uint64_t higher = *(const uint64_t *)from;
    EXPECT(*(uint64_t *)into < (higher & -higher));
    *(uint64_t *)into += higher;
}

CHECK(scatter_reduces_every_piece_in_order)
{
    open_pool();
    uint64_t sum = 0;
    EXPECT(lw_scatter_reduce(pool, 0, MOST_ITEMS, &sum, sizeof sum, add_bits, add_higher_bits, NULL,
                             &(lw_split){1, 1}) == LW_OK);
    EXPECT(sum == (1 << MOST_ITEMS) - 1);
    lw_scatter_close(pool);
}

/* A tree of joins and loops. Its nodes are on the heap, so that a late thread is seen. */
struct node {
    const struct node *parent;
    unsigned leaves, counted;
};

static _Thread_local const struct node *present;

static void run_node(void *arg);

static void run_nodes(size_t from, size_t to, void *nodes)
{
    for (size_t i = from; i < to; i++)
        run_node((struct node *)nodes + i);
}

static void run_node(void *arg)
{
    struct node *node = arg;
    const struct node *beneath = present;
    const struct node *ancestor = node->parent;
    while (beneath && ancestor && ancestor != beneath)
        ancestor = ancestor->parent;
    EXPECT(!beneath || ancestor == beneath);
    present = node;
    if (node->leaves == 1) {
        dawdle();
        node->counted++;
    } else {
        struct node *children = calloc(2, sizeof *children);
        unsigned first = 1 + model_choose(node->leaves - 1);
        children[0] = (struct node){node, first, 0};
        children[1] = (struct node){node, node->leaves - first, 0};
        if (model_choose(3) > 0)
            EXPECT(lw_scatter_join(pool, run_node, &children[0], run_node, &children[1]) == LW_OK);
        else
            EXPECT(lw_scatter_for(pool, 0, 2, run_nodes, children, &(lw_split){1, 1}) == LW_OK);
        node->counted = children[0].counted + children[1].counted;
        free(children);
    }
    present = beneath;
}

static void *run_tree(void *unused)
{
    struct node root = {NULL, 2 + model_choose(6), 0};
    run_node(&root);
    EXPECT(root.counted == root.leaves);
    return unused;
}

CHECK(scatter_runs_each_fork_once_and_a_waiter_runs_only_descendants)
{
    open_pool();
    bool has_other = maybe();
    pthread_t other = has_other ? start(run_tree, NULL) : 0;
    run_tree(NULL);
    if (has_other)
        join(other);
    lw_scatter_close(pool);
}

/* As with meet(), a fork or a loop that nobody takes is a deadlock here. */
struct relay {
    unsigned legs;
    LW_ATOMIC(uint32_t) begun;
};

static void await_relay(void *relay)
{
    wait_for(&((struct relay *)relay)->begun, 1);
}

static void run_relay(void *arg);

static void run_relay_item(size_t from, size_t to, void *relay)
{
    (void)to;
    (from == 0 ? await_relay : run_relay)(relay);
}

static void do_nothing_here(void *unused)
{
    (void)unused;
}

static void fork_relay(void *relay)
{
    dawdle();
    if (maybe())
        EXPECT(lw_scatter_join(pool, await_relay, relay, run_relay, relay) == LW_OK);
    else
        EXPECT(lw_scatter_for(pool, 0, 2, run_relay_item, relay, &(lw_split){1, 1}) == LW_OK);
}

static void run_relay(void *arg)
{
    struct relay *relay = arg;
    count_up(&relay->begun);
    if (relay->legs == 0)
        return;
    struct relay next = {relay->legs - 1, 0};
    if (maybe())
        fork_relay(&next);
    else
        EXPECT(lw_scatter_join(pool, fork_relay, &next, do_nothing_here, NULL) == LW_OK);
}

static void *start_relay(void *unused)
{
    run_relay(&(struct relay){1 + model_choose(3), 0});
    return unused;
}

static void relay_on_another_thread(void *unused)
{
    join(start(start_relay, unused));
}

CHECK(scatter_wakes_an_idle_or_waiting_thread_for_work_that_it_may_take)
{
    open_pool();
    if (model_choose(4) > 0)
        start_relay(NULL);
    else
        EXPECT(lw_scatter_join(pool, relay_on_another_thread, NULL, do_nothing_here, NULL) ==
               LW_OK);
    lw_scatter_close(pool);
}

/* With no third thread to make up for a missed wake-up. */
static void open_pair(void)
{
    pool = lw_scatter_open(&(lw_scatter_options){.threads = 2, .pin = LW_PINNING_OFF, .spin_ns = 1},
                           NULL);
}

static void pass_back(void *arg)
{
    struct relay *relay = arg;
    struct relay next = {relay->legs - 1, 0};
    count_up(&relay->begun);
    if (relay->legs > 0)
        EXPECT(lw_scatter_join(pool, await_relay, &next, pass_back, &next) == LW_OK);
}

/* Each leg can go only to the thread that waits for the one before. */
CHECK(scatter_wakes_a_waiting_thread_when_there_is_no_other)
{
    open_pair();
    for (int relays = 0; relays < 6; relays++)
        pass_back(&(struct relay){3, 0});
    lw_scatter_close(pool);
}

/* A spine of joins, whose innermost a may wait for every b. */
struct spine {
    uint32_t depth, levels;
    bool waits;
    LW_ATOMIC(uint32_t) forks_run;
};

static void count_fork(void *spine)
{
    count_up(&((struct spine *)spine)->forks_run);
}

static void descend(void *arg)
{
    struct spine *spine = arg;
    dawdle();
    if (spine->depth++ < spine->levels)
        EXPECT(lw_scatter_join(pool, descend, spine, count_fork, spine) == LW_OK);
    else if (spine->waits)
        wait_for(&spine->forks_run, spine->levels);
}

CHECK(scatter_gives_a_lightly_fenced_fork_to_exactly_one_thread)
{
    open_pair();
    for (int spines = 0; spines < 4; spines++) {
        lighten_forks();
        struct spine spine = {0, 2 + model_choose(2), maybe(), 0};
        descend(&spine);
        EXPECT(lw_load(&spine.forks_run, LW_RELAXED) == spine.levels);
    }
    lw_scatter_close(pool);
}

static void *pass_once(void *unused)
{
    pass_back(&(struct relay){1, 0});
    return unused;
}

static void pass_as_a_second_caller(void *unused)
{
    join(start(pass_once, unused));
}

CHECK(scatter_finds_the_work_of_a_second_caller_whose_slot_is_new)
{
    open_pair();
    EXPECT(lw_scatter_join(pool, pass_as_a_second_caller, NULL, do_nothing_here, NULL) == LW_OK);
    lw_scatter_close(pool);
}

enum { KEPT_ITEMS = 33 }; /* too many to be shared unseen */

struct kept {
    size_t slow;
    bool waits_for_the_rest;
    LW_ATOMIC(uint32_t) done;
    int items[KEPT_ITEMS];
};

static void run_kept(size_t from, size_t to, void *arg)
{
    struct kept *kept = arg;
    for (size_t i = from; i < to; i++) {
        if (i == kept->slow && kept->waits_for_the_rest)
            wait_for(&kept->done, KEPT_ITEMS - 1);
        else if (i == kept->slow)
            lw_spin(LW_MONITOR_NAP_NS / 2 * (1 + model_choose(6)));
        EXPECT(kept->items[i]++ == 0);
        count_up(&kept->done);
    }
}

CHECK(scatter_shares_the_rest_of_a_kept_loop_that_stalls)
{
    open_pool();
    for (unsigned loops = 1 + model_choose(2); loops > 0; loops--) {
        struct kept *kept = calloc(1, sizeof *kept);
        kept->slow = model_choose(KEPT_ITEMS);
        kept->waits_for_the_rest = maybe();
        EXPECT(lw_scatter_for(pool, 0, KEPT_ITEMS, run_kept, kept, &(lw_split){0, 1}) == LW_OK);
        for (size_t i = 0; i < KEPT_ITEMS; i++)
            EXPECT(kept->items[i] == 1);
        free(kept);
    }
    lw_scatter_close(pool);
}

static void run_kept_inside(size_t from, size_t to, void *depth)
{
    (void)to;
    if (from > 0)
        return;
    lw_spin(LW_MONITOR_NAP_NS);
    if (--*(unsigned *)depth > 0)
        EXPECT(lw_scatter_for(pool, 0, KEPT_ITEMS, run_kept_inside, depth, NULL) == LW_OK);
}

CHECK(scatter_shows_its_monitor_each_new_level_of_nesting)
{
    open_pair();
    unsigned depth = 6;
    EXPECT(lw_scatter_for(pool, 0, KEPT_ITEMS, run_kept_inside, &depth, NULL) == LW_OK);
    EXPECT(depth == 0);
    lw_scatter_close(pool);
}

static void stall_each_loop(int loops)
{
    while (loops-- > 0) {
        struct kept *kept = calloc(1, sizeof *kept);
        kept->slow = model_choose(KEPT_ITEMS);
        kept->waits_for_the_rest = true;
        EXPECT(lw_scatter_for(pool, 0, KEPT_ITEMS, run_kept, kept, &(lw_split){1, 1}) == LW_OK);
        free(kept);
    }
    lw_scatter_close(pool);
}

CHECK(scatter_leaves_no_item_behind_one_that_stalls)
{
    open_pool();
    stall_each_loop(1);
}

CHECK(scatter_leaves_no_item_behind_when_there_is_no_third_thread)
{
    open_pair();
    stall_each_loop(12);
}

static void note_start(unsigned worker, void *started)
{
    ((int *)started)[worker]++;
}

CHECK(scatter_opens_once_its_start_hooks_have_run)
{
    int *started = calloc(3, sizeof *started);
    pool = lw_scatter_open(&(lw_scatter_options){.threads = 3,
                                                 .pin = LW_PINNING_OFF,
                                                 .spin_ns = 1,
                                                 .on_start = note_start,
                                                 .hook_arg = started},
                           NULL);
    EXPECT(started[1] == 1 && started[2] == 1);
    free(started);
    lw_scatter_close(pool);
}

static void stop_at_one(size_t from, size_t to, void *items)
{
    (void)to;
    if (((int *)items)[from]++ == 1)
        lw_scatter_stop();
}

CHECK(scatter_runs_a_whole_loop_after_a_stopped_one)
{
    open_pool();
    int *items = calloc(MOST_ITEMS, sizeof *items);
    items[model_choose(MOST_ITEMS)] = 1;
    EXPECT(lw_scatter_for(pool, 0, MOST_ITEMS, stop_at_one, items, &(lw_split){1, 1}) ==
           LW_CANCELLED);
    free(items);
    run_loops(NULL);
    lw_scatter_close(pool);
}

/* The list starts a few elements short of its first segment's end, or empty. */

enum { FIRST_SEGMENT = 64 };

static lw_list *list;
static size_t head_start;

static uint64_t element_at(size_t index)
{
    const uint64_t *element = lw_list_at(list, index);
    EXPECT(element);
    return *element;
}

static void *append_and_read(void *appended)
{
    size_t known = 0;
    for (unsigned steps = 1 + model_choose(4); steps > 0; steps--) {
        if (maybe()) {
            const uint64_t elements[] = {1, 2, 3};
            size_t count = 1 + model_choose(3);
            size_t index = 0;
            EXPECT(lw_list_append_many(list, elements, count, &index) == LW_OK);
            EXPECT(element_at(index + count - 1) == count);
            *(size_t *)appended += count;
        } else {
            size_t count = lw_list_count(list);
            EXPECT(count >= known);
            for (known = head_start; known < count; known++)
                EXPECT(element_at(known) != 0);
        }
    }
    return NULL;
}

CHECK(list_shows_only_complete_elements_while_it_grows)
{
    static const uint64_t zeros[FIRST_SEGMENT];
    list = lw_list_new(sizeof *zeros);
    head_start = maybe() ? 0 : FIRST_SEGMENT - model_choose(4);
    EXPECT(lw_list_append_many(list, zeros, head_start, NULL) == LW_OK);

    size_t appended[3] = {0};
    pthread_t others[] = {start(append_and_read, &appended[1]),
                          start(append_and_read, &appended[2])};
    append_and_read(&appended[0]);
    join(others[0]);
    join(others[1]);
    EXPECT(lw_list_count(list) == head_start + appended[0] + appended[1] + appended[2]);
    lw_list_free(list);
}
