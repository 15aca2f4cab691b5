/* Fork-join, and how joins and loops are shared when they nest or have several callers. */
#include "pools.h"
#include "scatter/pool.h"

TEST(each_fork_runs_once_at_any_width)
{
    static const unsigned widths[] = {1, 2, 3, 9};
    for (size_t w = 0; w < COUNT_OF(widths); w++) {
        lw_scatter *pool = open_pool(widths[w]);
        for (size_t count = 1; count < scaled(300000, 30000000); count = count * 3 + 1)
            check_joins(pool, count);
        lw_scatter_close(pool);
    }
}

static void never_run(void *arg)
{
    fail_msg("ran with %p", arg);
}

static void check_refusals(void *pool)
{
    assert_status(lw_scatter_join(NULL, never_run, NULL, never_run, NULL), LW_INVALID);
    assert_status(lw_scatter_join(pool, NULL, NULL, never_run, NULL), LW_INVALID);
    assert_status(lw_scatter_join(pool, never_run, NULL, NULL, NULL), LW_INVALID);
}

TEST(a_join_with_an_invalid_argument_runs_nothing)
{
    lw_scatter *pool = open_pool(2);
    check_refusals(pool);
    assert_ok(lw_scatter_join(pool, check_refusals, pool, check_refusals, pool));
    lw_scatter_close(pool);
}

static void close_pool(void *pool)
{
    lw_scatter_close(pool);
}

TEST(closing_from_inside_a_join_is_refused)
{
    for (unsigned threads = 1; threads <= 2; threads++) {
        lw_scatter *pool = open_pool(threads);
        assert_ok(lw_scatter_join(pool, close_pool, pool, close_pool, pool));
        assert_int_equal(logged("the pool stays open"), 2 * threads);
        lw_scatter_close(pool);
    }
}

/* A spine of joins whose innermost a waits for every b. */
struct spine {
    lw_scatter *pool;
    uint32_t depth, levels;
    counter forks_run;
};

static void count_fork(void *spine)
{
    count_up(&((struct spine *)spine)->forks_run);
}

static void descend(void *arg)
{
    struct spine *spine = arg;
    if (spine->depth++ < spine->levels)
        assert_ok(lw_scatter_join(spine->pool, descend, spine, count_fork, spine));
    else
        EVENTUALLY(count_of(&spine->forks_run) == spine->levels);
}

TEST(every_pending_fork_is_taken_while_its_owner_is_in_a_long_leaf)
{
    lw_scatter *pool = open_pool(2);
    for (uint32_t levels = 1; levels <= 10000; levels *= 10) {
        EVENTUALLY(lw_team_asleep(&pool->idle));
        descend(&(struct spine){.pool = pool, .levels = levels});
    }
    lw_scatter_close(pool);
}

static void earn_and_descend(void *arg)
{
    struct spine *spine = arg;
    struct lw_deque *deque = &spine->pool->slots[0]->deque;
    while (spine->pool->has_heavy_fence && lw_load(&deque->fenced, LW_RELAXED) == SIZE_MAX)
        assert_ok(lw_scatter_join(spine->pool, do_nothing, NULL, do_nothing, NULL));
    descend(spine);
    assert_true(lw_load(&deque->fenced, LW_RELAXED) > spine->levels);
}

TEST(forks_that_have_lost_their_fences_are_still_taken_during_a_long_leaf)
{
    lw_scatter *pool = open_pool(2);
    for (unsigned round = 0; round < scaled(20, 2000); round++)
        earn_and_descend(&(struct spine){.pool = pool, .levels = 3 * LW_FENCED_ITEMS});
    lw_scatter_close(pool);
}

/* With two threads, each hand-over can only go to the thread that waits for the one before. */
static void hand_back(void *arg)
{
    struct spine *spine = arg;
    if (spine->depth++ == spine->levels)
        return;
    const struct lw_activation *activation = lw_nesting.activation;
    if (activation && spine->depth % 10 == 0)
        EVENTUALLY(lw_team_asleep(&spine->pool->slots[!activation->slot->member]->waiter));
    assert_ok(hand_over(spine->pool, hand_back, spine));
}

TEST(a_thread_that_waits_takes_the_forks_that_descend_from_its_call)
{
    lw_scatter *pool = open_pool(2);
    hand_back(&(struct spine){.pool = pool, .levels = 100});
    lw_scatter_close(pool);
}

static void gather_everyone(void *pool)
{
    check_all_threads_take_part(pool);
    check_loop(pool, 7, 1000, ALWAYS);
}

struct nest {
    lw_scatter *pool;
    unsigned depth;
};

static void nest_in_last_item(size_t from, size_t to, void *arg)
{
    (void)to;
    const struct nest *nest = arg;
    if (from == 0)
        return;
    if (nest->depth == 0)
        gather_everyone(nest->pool);
    else
        assert_ok(lw_scatter_for(nest->pool, 0, 2, nest_in_last_item,
                                 &(struct nest){nest->pool, nest->depth - 1}, ONE_BY_ONE));
}

TEST(a_nested_loop_gets_every_thread_at_any_depth_and_inside_a_join)
{
    lw_scatter *pool = open_pool(4);
    for (unsigned depth = 0; depth < 200; depth = 2 * depth + 1)
        nest_in_last_item(1, 2, &(struct nest){pool, depth});
    assert_ok(lw_scatter_join(pool, gather_everyone, pool, do_nothing, NULL));
    assert_ok(hand_over(pool, gather_everyone, pool));
    lw_scatter_close(pool);
}

static void *call_as_a_guest(void *pool)
{
    check_all_threads_take_part(pool);
    check_a_fork_is_taken(pool);
    return NULL;
}

static void wait_for_a_second_caller(void *pool)
{
    join_thread(start_thread(call_as_a_guest, pool));
}

TEST(a_second_caller_gets_the_idle_workers)
{
    lw_scatter *pool = open_pool(3);
    assert_ok(lw_scatter_join(pool, wait_for_a_second_caller, pool, do_nothing, NULL));
    lw_scatter_close(pool);
}

/* The first caller waits for a fork that a worker holds, while other work is on offer that nobody
 * else is free to take. */
struct bystander {
    lw_scatter *pool;
    struct gate release;
    pthread_t offerer;
};

static void insist_on_offerer(void *arg)
{
    assert_true(pthread_equal(pthread_self(), ((struct bystander *)arg)->offerer));
}

/* A waiter looks at every slot before it sleeps. */
static void let_first_caller_look(void *arg)
{
    lw_team *waiter = &((struct bystander *)arg)->pool->slots[0]->waiter;
    insist_on_offerer(arg);
    for (int looks = 0; looks < 3; looks++) {
        lw_team_recruit(waiter);
        EVENTUALLY(lw_team_asleep(waiter));
    }
}

static void let_look_in_range(size_t from, size_t to, void *arg)
{
    (void)from;
    (void)to;
    let_first_caller_look(arg);
}

static void offer_unrelated_work(void *arg)
{
    struct bystander *test = arg;
    test->offerer = pthread_self();
    EVENTUALLY(count_of(&test->release.arrived) == 1);
    assert_ok(lw_scatter_join(test->pool, let_first_caller_look, test, insist_on_offerer, test));
    assert_ok(lw_scatter_for(test->pool, 0, 3, let_look_in_range, test, ONE_BY_ONE));
    gate_open(&test->release);
}

static void *offer_from_a_thread(void *test)
{
    offer_unrelated_work(test);
    return NULL;
}

TEST(a_thread_that_waits_leaves_another_callers_work_alone)
{
    struct bystander test = {.pool = open_pool(2)};
    pthread_t other = start_thread(offer_from_a_thread, &test);
    assert_ok(hand_over(test.pool, gate_pass, &test.release));
    join_thread(other);
    lw_scatter_close(test.pool);
}

static void wait_in_an_inner_join(void *arg)
{
    struct bystander *test = arg;
    assert_ok(hand_over(test->pool, gate_pass, &test->release));
}

TEST(a_thread_that_waits_leaves_the_rest_of_its_own_outer_call_alone)
{
    struct bystander test = {.pool = open_pool(3)};
    assert_ok(
        lw_scatter_join(test.pool, wait_in_an_inner_join, &test, offer_unrelated_work, &test));
    lw_scatter_close(test.pool);
}

enum { INDEXED = 4 };

struct roll_call {
    lw_scatter *pool;
    struct meeting meeting;
    pthread_t threads[INDEXED];
    unsigned answers[INDEXED];
};

static void expect_index_zero(void *arg)
{
    (void)arg;
    assert_int_equal(lw_scatter_thread_index(), 0);
}

static void expect_zero_in_range(size_t from, size_t to, void *arg)
{
    (void)from;
    (void)to;
    expect_index_zero(arg);
}

static void answer_roll_call(size_t from, size_t to, void *arg)
{
    struct roll_call *call = arg;
    unsigned index = lw_scatter_thread_index();
    assert_in_range(index, 0, INDEXED - 1);
    call->threads[index] = pthread_self();
    call->answers[index]++;
    meet_in_range(from, to, &call->meeting);

    assert_ok(lw_scatter_for(call->pool, 0, 1, expect_zero_in_range, NULL, NULL));
    assert_ok(lw_scatter_join(call->pool, expect_index_zero, NULL, do_nothing, NULL));
    assert_int_equal(lw_scatter_thread_index(), index);
}

static void take_roll_call(void *pool)
{
    struct roll_call call = {.pool = pool, .meeting = {INDEXED, 0}};
    assert_ok(lw_scatter_for(pool, 0, INDEXED, answer_roll_call, &call, ONE_BY_ONE));
    assert_true(pthread_equal(call.threads[0], pthread_self()));
    for (unsigned index = 0; index < INDEXED; index++)
        assert_int_equal(call.answers[index], 1);
}

static void take_roll_call_as_a_helper(void *pool)
{
    assert_in_range(lw_scatter_thread_index(), 1, INDEXED - 1);
    take_roll_call(pool);
}

TEST(thread_indices_belong_to_one_call_and_its_caller_has_zero)
{
    lw_scatter *pool = open_pool(INDEXED);
    for (int i = 0; i < 20; i++) {
        take_roll_call(pool);
        assert_ok(hand_over(pool, take_roll_call_as_a_helper, pool));
    }
    expect_index_zero(NULL);
    lw_scatter_close(pool);
}

static void stop_the_loop(void *arg)
{
    (void)arg;
    lw_scatter_stop();
}

static void stop_range(size_t from, size_t to, void *arg)
{
    (void)from;
    (void)to;
    stop_the_loop(arg);
}

static void stop_inner_then_outer(size_t from, size_t to, void *pool)
{
    (void)to;
    if (from > 0)
        return;
    assert_status(lw_scatter_for(pool, 0, 9, stop_range, NULL, ONE_BY_ONE), LW_CANCELLED);
    assert_false(lw_scatter_stopped());
    assert_ok(hand_over(pool, stop_the_loop, NULL));
    assert_true(lw_scatter_stopped());
    check_loop(pool, 0, 100, ALWAYS);
}

TEST(a_stop_ends_the_innermost_loop_even_from_a_stolen_fork)
{
    lw_scatter *pool = open_pool(2);
    assert_status(lw_scatter_for(pool, 0, 2, stop_inner_then_outer, pool, ONE_BY_ONE),
                  LW_CANCELLED);
    assert_ok(hand_over(pool, stop_the_loop, NULL));
    lw_scatter_close(pool);
}

struct two_pools {
    lw_scatter *here, *there;
    unsigned depth;
};

static void cross_over(void *arg)
{
    const struct two_pools *pools = arg;
    if (pools->depth == 0)
        return;
    struct two_pools swapped = {pools->there, pools->here, pools->depth - 1};
    check_joins(pools->here, 20);
    check_loop(pools->there, 0, 20, ALWAYS);
    assert_ok(lw_scatter_join(pools->here, cross_over, &swapped, cross_over, &swapped));
}

TEST(calls_may_pass_back_and_forth_between_two_pools)
{
    struct two_pools pools = {open_pool(2), open_pool(3), 9};
    cross_over(&pools);
    lw_scatter_close(pools.here);
    lw_scatter_close(pools.there);
}
