/* The engine, through lw_scatter_for. */
#include "pools.h"
#include "scatter/pool.h"

#include <string.h>
#include <time.h>

TEST(each_index_runs_once_whatever_the_count_split_and_width)
{
    static const unsigned widths[] = {1, 2, 3, 8};
    static const size_t counts[] = {0, 1, 2, 3, 7, 8, 9, 64, 1000, 32768, 32769, 100003};
    static const lw_split splits[] = {{0, 0}, {1, 0},  {1, 1},        {1, 7},
                                      {0, 5}, {50, 3}, {1, SIZE_MAX}, {SIZE_MAX, 0}};
    for (size_t w = 0; w < COUNT_OF(widths); w++) {
        lw_scatter *pool = open_pool(widths[w]);
        assert_int_equal(lw_scatter_threads(pool), widths[w]);
        for (size_t c = 0; c < COUNT_OF(counts); c++) {
            check_loop(pool, 0, counts[c], NULL);
            for (size_t s = 0; s < COUNT_OF(splits); s++)
                check_loop(pool, s % 2 ? SIZE_MAX - counts[c] : 5, counts[c], &splits[s]);
        }
        lw_scatter_close(pool);
    }
}

static void add_length(size_t from, size_t to, void *total)
{
    assert_true(from < to);
    lw_fetch_add((LW_ATOMIC(size_t) *)total, to - from, LW_RELAXED);
}

TEST(the_largest_range_is_covered_exactly)
{
    static const lw_split splits[] = {{0, 0}, {1, 0}, {1, SIZE_MAX / 3}, {1, SIZE_MAX / 99991}};
    lw_scatter *pool = open_pool(3);
    for (size_t s = 0; s < COUNT_OF(splits); s++) {
        LW_ATOMIC(size_t) total = 0;
        assert_ok(lw_scatter_for(pool, 0, SIZE_MAX, add_length, &total, &splits[s]));
        assert_int_equal(lw_load(&total, LW_RELAXED), SIZE_MAX);
    }
    lw_scatter_close(pool);
}

TEST(an_invalid_argument_runs_nothing)
{
    lw_scatter *pool = open_pool(2);
    LW_ATOMIC(size_t) total = 0;
    assert_status(lw_scatter_for(NULL, 0, 1, add_length, &total, NULL), LW_INVALID);
    assert_status(lw_scatter_for(pool, 0, 1, NULL, &total, NULL), LW_INVALID);
    assert_status(lw_scatter_for(pool, 2, SIZE_MAX - 1, add_length, &total, NULL), LW_INVALID);
    assert_int_equal(lw_load(&total, LW_RELAXED), 0);
    lw_scatter_close(pool);
    lw_scatter_close(NULL);
}

TEST(invalid_options_are_refused_with_the_reason)
{
    lw_error error;
    assert_null(lw_scatter_open(&(lw_scatter_options){.threads = 1025}, &error));
    assert_status(error.status, LW_INVALID);
    assert_non_null(strstr(error.message, "1024"));
    assert_null(lw_scatter_open(&(lw_scatter_options){.pin = (lw_pinning)7}, &error));
    assert_non_null(strstr(error.message, "pin"));

    static const struct {
        lw_scatter_options options;
        const char *named;
    } cases[] = {{{.stack_size = 100}, "stack_size"},
                 {{.stack_size = SIZE_MAX}, "stack_size"},
                 {{.nice = 20}, "nice"},
                 {{.cpus = "3-x"}, "3-x"},
                 {{.cpus = "8191"}, "8191"},
                 {{.reserved = {0, 1}}, "reserved"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_null(lw_scatter_open(&cases[i].options, &error));
        assert_status(error.status, LW_INVALID);
        assert_non_null(strstr(error.message, cases[i].named));
    }
}

TEST(every_thread_takes_part_even_after_sleeping)
{
    lw_scatter *pool = open_pool(9);
    for (size_t i = 0; i < scaled(50, 5000); i++) {
        check_all_threads_take_part(pool);
        if (i % 2)
            EVENTUALLY(lw_team_asleep(&pool->idle));
    }
    lw_scatter_close(pool);
}

TEST(fewer_elements_than_the_threshold_run_on_the_caller)
{
    lw_scatter *pool = open_pool(4);
    check_runs_inline(pool, 21);
    struct meeting meeting = {4, 0};
    assert_ok(lw_scatter_for(pool, 0, 4, meet_in_range, &meeting, &(lw_split){4, 1}));
    lw_scatter_close(pool);
}

TEST(two_slow_items_run_side_by_side_on_their_first_call)
{
    lw_scatter *pool = open_pool(2);
    struct meeting meeting = {2, 0};
    assert_ok(lw_scatter_for(pool, 0, 2, meet_in_range, &meeting, NULL));
    lw_scatter_close(pool);
}

struct stuck {
    size_t index, count;
    counter done;
};

static void wait_for_all_the_rest(size_t from, size_t to, void *arg)
{
    struct stuck *stuck = arg;
    assert_int_equal(to, from + 1);
    if (from == stuck->index)
        EVENTUALLY(count_of(&stuck->done) == stuck->count - 1);
    count_up(&stuck->done);
}

TEST(the_rest_of_a_stuck_threads_range_is_stolen)
{
    lw_scatter *pool = open_pool(3);
    for (size_t index = 0; index < 100; index += 7)
        assert_ok(lw_scatter_for(pool, 0, 100, wait_for_all_the_rest,
                                 &(struct stuck){index, 100, 0}, ONE_BY_ONE));
    lw_scatter_close(pool);
}

TEST(with_a_batch_of_one_no_item_holds_back_another_at_any_count_or_threshold)
{
    static const size_t counts[] = {20, 40000, 140000};
    for (size_t threshold = 0; threshold < 2; threshold++) {
        for (size_t c = 0; c < COUNT_OF(counts); c++) {
            lw_scatter *pool = open_pool(2);
            for (size_t index = 0; index < counts[c]; index += counts[c] / 2 - 1)
                assert_ok(lw_scatter_for(pool, 0, counts[c], wait_for_all_the_rest,
                                         &(struct stuck){index, counts[c], 0},
                                         &(lw_split){threshold, 1}));
            lw_scatter_close(pool);
        }
    }
}

/* Cheap, until it is given two items that wait for each other. */
struct turncoat {
    size_t slow[2];
    struct meeting meeting;
    counter items;
};

static void meet_at_slow_items(size_t from, size_t to, void *arg)
{
    struct turncoat *loop = arg;
    lw_fetch_add(&loop->items, (uint32_t)(to - from), LW_RELAXED);
    for (int i = 0; i < 2; i++)
        if (from <= loop->slow[i] && loop->slow[i] < to)
            meet(&loop->meeting);
}

static void run_turncoat(lw_scatter *pool, size_t count, size_t first_slow, size_t second_slow)
{
    struct turncoat loop = {{first_slow, second_slow}, {2, 0}, 0};
    assert_ok(lw_scatter_for(pool, 0, count, meet_at_slow_items, &loop, NULL));
    assert_int_equal(count_of(&loop.items), count);
}

TEST(a_loop_that_has_long_been_cheap_is_shared_in_the_call_where_it_turns_slow)
{
    static const size_t cases[][3] = {{2, 0, 1}, {1000, 0, 999}, {1000, 300, 999}};
    for (size_t i = 0; i < 2 * COUNT_OF(cases); i++) {
        const size_t *shape = cases[i / 2];
        lw_scatter *pool = open_pool(2);
        for (int call = 0; call < 3000; call++)
            run_turncoat(pool, shape[0], SIZE_MAX, SIZE_MAX);
        if (i % 2)
            EVENTUALLY(lw_load(&pool->monitor.state, LW_RELAXED) == LW_MONITOR_ASLEEP);
        run_turncoat(pool, shape[0], shape[1], shape[2]);
        lw_scatter_close(pool);
    }
}

struct search {
    size_t wanted;
    counter tried;
};

static void try_element(void *element, size_t index, void *arg)
{
    (void)element;
    struct search *search = arg;
    count_up(&search->tried);
    if (index == search->wanted)
        lw_scatter_stop();
    else if (lw_scatter_thread_index() != 0)
        EVENTUALLY(lw_scatter_stopped());
}

TEST(a_stopped_loop_begins_no_more_items_and_the_next_is_whole)
{
    static char array[100000];
    static const lw_split splits[] = {{0, 0}, {1, 0}, {1, 1}, {0, 3}, {SIZE_MAX, 0}, {SIZE_MAX, 3}};
    for (unsigned threads = 1; threads <= 3; threads += 2) {
        lw_scatter *pool = open_pool(threads);
        for (size_t s = 0; s < COUNT_OF(splits); s++) {
            struct search search = {0, 0};
            assert_status(
                lw_scatter_each(pool, array, sizeof array, 1, try_element, &search, &splits[s]),
                LW_CANCELLED);
            assert_in_range(count_of(&search.tried), 1, threads);
            check_loop(pool, 0, 1000, &splits[s]);
        }
        lw_scatter_close(pool);
    }
    lw_scatter_stop();
    assert_false(lw_scatter_stopped());
}

static void stop_on_a_helper(size_t from, size_t to, void *ranges)
{
    (void)from;
    (void)to;
    count_up(ranges);
    if (lw_scatter_thread_index() != 0)
        lw_scatter_stop();
    EVENTUALLY(lw_scatter_stopped());
}

TEST(a_helper_can_stop_the_caller)
{
    lw_scatter *pool = open_pool(2);
    counter ranges = 0;
    assert_status(lw_scatter_for(pool, 0, 1000, stop_on_a_helper, &ranges, ONE_BY_ONE),
                  LW_CANCELLED);
    assert_in_range(count_of(&ranges), 1, 2);
    lw_scatter_close(pool);
}

static void alternate(lw_scatter *pool, size_t loops)
{
    uint64_t random = 1;
    for (size_t i = 0; i < loops; i++) {
        check_loop(pool, i, random_below(&random, 5), ALWAYS);
        check_loop(pool, 3 * i, 100 + random_below(&random, 3000), i % 2 ? ALWAYS : NULL);
    }
}

TEST(no_late_worker_touches_a_finished_loop_or_carries_an_index_into_the_next)
{
    for (unsigned threads = 2; threads <= 5; threads += 3) {
        lw_scatter *pool = open_pool(threads);
        alternate(pool, scaled(10000, 2000000));
        lw_scatter_close(pool);
    }
}

TEST(a_seat_that_had_no_work_in_one_round_gets_its_work_in_the_next)
{
    lw_scatter *pool = open_pool(8);
    for (size_t idle_rounds = 0; idle_rounds < 4; idle_rounds++) {
        for (size_t round = 0; round < idle_rounds; round++)
            check_loop(pool, 0, 2, ONE_BY_ONE);
        check_loop(pool, 0, 100, ONE_BY_ONE);
    }
    lw_scatter_close(pool);
}

static void call_repeatedly(unsigned index, void *pool)
{
    (void)index;
    alternate(pool, scaled(1500, 200000));
}

TEST(many_callers_share_one_pool)
{
    lw_scatter *pool = open_pool(2);
    race(4, call_repeatedly, pool);
    lw_scatter_close(pool);
}

static void close_from_inside(size_t from, size_t to, void *pool)
{
    (void)from;
    (void)to;
    lw_scatter_close(pool);
}

TEST(closing_from_inside_a_loop_is_refused)
{
    lw_scatter *pool = open_pool(2);
    assert_ok(lw_scatter_for(pool, 0, 2, close_from_inside, pool, ONE_BY_ONE));
    assert_int_equal(logged("during a loop"), 2);
    check_all_threads_take_part(pool);
    lw_scatter_close(pool);
}

static bool used_no_cpu_for_a_while(pthread_t thread)
{
    clockid_t clock = 0;
    struct timespec before;
    struct timespec after;
    assert_int_equal(pthread_getcpuclockid(thread, &clock), 0);
    assert_int_equal(clock_gettime(clock, &before), 0);
    sleep_for(long_run() ? LW_SECONDS(2) : LW_MS(150));
    assert_int_equal(clock_gettime(clock, &after), 0);
    return before.tv_sec == after.tv_sec && before.tv_nsec == after.tv_nsec;
}

TEST(an_idle_pool_uses_no_cpu)
{
    lw_scatter *pool = open_pool(2);
    check_all_threads_take_part(pool);
    EVENTUALLY(lw_team_asleep(&pool->idle));
    bool idle = false;
    for (int attempt = 0; attempt < 10 && !idle; attempt++)
        idle = used_no_cpu_for_a_while(pool->placement.members[1].thread);
    assert_true(idle);
    check_loop(pool, 0, 100, NULL);
    EVENTUALLY(lw_load(&pool->monitor.state, LW_RELAXED) == LW_MONITOR_ASLEEP);
    EVENTUALLY(used_no_cpu_for_a_while(pool->monitor.thread));
    lw_scatter_close(pool);
}

TEST(pools_open_and_close_with_or_without_work)
{
    for (size_t i = 0; i < scaled(300, 10000); i++) {
        lw_scatter *pool =
            lw_scatter_open(&(lw_scatter_options){.threads = 3, .pin = LW_PINNING_OFF}, NULL);
        assert_non_null(pool);
        if (i % 2)
            check_loop(pool, 0, 10, ALWAYS);
        lw_scatter_close(pool);
    }
}
