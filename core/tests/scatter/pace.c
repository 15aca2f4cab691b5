/* What the pool decides when it is given no threshold. The clock moves only as a test says: it is
 * the caller's, and a shared call takes a set fraction of the work, plus a set hand-off. */
#include "pools.h"
#include "scatter/pool.h"

#include <time.h>

void real_open(struct lw_round *round, const struct lw_job *job) __asm__("__real_lw_round_open");
void test_open(struct lw_round *round, const struct lw_job *job) __asm__("__wrap_lw_round_open");
void leave_asleep(struct lw_monitor *monitor) __asm__("__wrap_lw_monitor_wake");

static uint64_t now;
static uint64_t hand_off_ns;
static lw_scatter *pool;

/* The call in progress. */
static struct {
    uint64_t item_ns;
    size_t first_costly; /* items before it are free */
    size_t offered;      /* items; 0 while the caller is alone */
    uint64_t offered_ns;
    size_t longest_piece; /* of those that the caller ran alone */
    counter helped;
} call;

static _Thread_local bool is_caller;

/* These three take the place of base/clock.c. */
uint64_t lw_now(void)
{
    struct timespec time;
    assert_int_equal(clock_gettime(CLOCK_MONOTONIC, &time), 0);
    return LW_SECONDS((uint64_t)time.tv_sec) + (uint64_t)time.tv_nsec;
}

uint64_t lw_ticks(void)
{
    return now;
}

double lw_ns_per_tick(void)
{
    return 1;
}

static uint64_t cost(size_t from, size_t to)
{
    from = from > call.first_costly ? from : call.first_costly;
    return to > from ? (to - from) * call.item_ns : 0;
}

/* The monitor goes by real time. */
void leave_asleep(struct lw_monitor *monitor)
{
    (void)monitor;
}

void test_open(struct lw_round *round, const struct lw_job *job)
{
    call.offered = job->count;
    call.offered_ns = cost(job->start, job->start + job->count) / 2 + hand_off_ns;
    real_open(round, job);
}

static void work(size_t from, size_t to, void *arg)
{
    (void)arg;
    if (!is_caller) {
        count_up(&call.helped);
    } else if (call.offered == 0) {
        now += cost(from, to);
        call.longest_piece = to - from > call.longest_piece ? to - from : call.longest_piece;
    } else if (call.offered_ns > 0) {
        now += call.offered_ns;
        call.offered_ns = 0;
        EVENTUALLY(count_of(&call.helped) > 0);
    }
}

static void other_work(size_t from, size_t to, void *arg)
{
    work(from, to, arg);
}

/* Returns how many of the items were offered to the worker. */
static size_t run_with(lw_range_fn fn, size_t count, uint64_t item_ns)
{
    call.item_ns = item_ns;
    call.offered = call.longest_piece = 0;
    lw_store(&call.helped, 0, LW_RELAXED);
    assert_ok(lw_scatter_for(pool, 0, count, fn, NULL, NULL));
    return call.offered;
}

static size_t run(size_t count, uint64_t item_ns)
{
    return run_with(work, count, item_ns);
}

static unsigned shared_among(unsigned calls, size_t count, uint64_t item_ns)
{
    unsigned shared = 0;
    while (calls-- > 0)
        shared += run(count, item_ns) > 0;
    return shared;
}

static void begin_with(unsigned threads, uint64_t spin_ns)
{
    lw_scatter_close(pool);
    pool = lw_scatter_open(
        &(lw_scatter_options){.threads = threads, .pin = LW_PINNING_OFF, .spin_ns = spin_ns}, NULL);
    assert_non_null(pool);
    is_caller = true;
    hand_off_ns = 500;
    call.first_costly = 0;
}

static void begin(uint64_t spin_ns)
{
    begin_with(2, spin_ns);
}

static void end(void)
{
    lw_scatter_close(pool);
    pool = NULL;
}

TEST(sixty_four_trivial_items_are_never_shared)
{
    begin(LW_FOREVER);
    assert_int_equal(shared_among(10000, 64, 1), 0);
    end();
}

TEST(two_slow_items_are_always_shared)
{
    begin(1);
    assert_int_equal(shared_among(100, 2, LW_MS(1)), 100);
    end();
}

TEST(two_trivial_items_are_shared_only_once)
{
    begin(LW_FOREVER);
    assert_int_equal(shared_among(5000, 2, 1), 1);
    end();
}

TEST(a_first_call_is_shared_unseen_with_up_to_eight_items_for_each_thread)
{
    for (unsigned threads = 2; threads <= 8; threads *= 2) {
        size_t few = (size_t)8 * threads;
        begin_with(threads, 1);
        assert_int_equal(run(few, 1), few);
        assert_int_equal(run_with(other_work, few + 1, 1), 0);
    }
    end();
}

TEST(a_first_call_of_many_slow_items_is_shared_after_one_item)
{
    begin(1);
    assert_int_equal(run(1000, LW_US(100)), 999);
    end();
}

TEST(a_first_call_is_shared_when_it_reaches_its_slow_part)
{
    begin(1);
    call.first_costly = 500;
    assert_in_range(run(1000, LW_US(100)), 400, 500);
    end();
}

TEST(a_loop_that_turns_heavy_is_shared_in_that_very_call)
{
    for (unsigned calls = 1; calls < 3000; calls = calls * 3 / 2 + 1) {
        begin(1);
        assert_int_equal(shared_among(calls, 256, 1), 0);
        assert_in_range(run(256, LW_US(100)), 224, 255);
        assert_int_equal(run(256, LW_US(100)), 256);
    }
    end();
}

TEST(a_loop_whose_end_turns_heavy_is_shared_from_the_next_call_but_one)
{
    begin(1);
    assert_int_equal(shared_among(1000, 256, 1), 0);
    call.first_costly = 128;
    (void)shared_among(2, 256, LW_US(100));
    assert_int_equal(shared_among(20, 256, LW_US(100)), 20);
    end();
}

TEST(two_items_that_are_slow_now_and_then_come_to_be_shared_each_time)
{
    for (unsigned between = 1; between < 40; between += 6) {
        begin(1);
        for (int heavy = 0; heavy < 8; heavy++) {
            (void)shared_among(between, 2, 1);
            size_t offered = run(2, LW_MS(5));
            assert_true(heavy < 3 || offered == 2);
        }
    }
    end();
}

TEST(a_loop_that_turns_cheap_for_good_returns_to_the_caller)
{
    begin(LW_FOREVER);
    assert_int_equal(shared_among(30, 64, LW_MS(1)), 30);
    (void)shared_among(100, 64, 1);
    assert_int_equal(shared_among(5000, 64, 1), 0);
    end();
}

TEST(a_long_call_is_followed_by_many_in_pieces_as_small_as_the_probe)
{
    begin(1);
    assert_int_equal(shared_among(100, 256, 1), 0);
    assert_int_equal(call.longest_piece, 64);
    assert_true(run(256, LW_US(600)) > 0); /* 80 ms */
    (void)shared_among(30000, 256, 1);
    assert_int_equal(call.longest_piece, 16);
    (void)shared_among(10000, 256, 1);
    assert_int_equal(call.longest_piece, 64);
    end();
}

TEST(a_jump_of_the_clock_in_either_direction_is_forgotten)
{
    for (int back = 0; back < 2; back++) {
        begin(LW_FOREVER);
        assert_int_equal(shared_among(100, 64, 1), 0);
        (void)shared_among(3, 64, back ? -HOURS(1) : HOURS(1));
        (void)shared_among(100, 64, 1);
        assert_int_equal(shared_among(5000, 64, 1), 0);
        assert_true(run(64, LW_MS(1)) > 0);
    }
    end();
}

TEST(functions_and_sizes_are_judged_apart)
{
    begin(1);
    for (int i = 0; i < 50; i++) {
        assert_int_equal(run_with(other_work, 64, 1), 0);
        assert_int_equal(run(32, 1), 0);
        assert_true(run(64, LW_MS(1)) > 0);
    }
    end();
}

TEST(a_middling_loop_follows_whichever_way_is_faster)
{
    begin(LW_FOREVER);
    (void)shared_among(30, 4000, 1);
    assert_in_range(shared_among(300, 4000, 1), 270, 300);
    hand_off_ns = 5000;
    (void)shared_among(600, 4000, 1);
    assert_in_range(shared_among(3000, 4000, 1), 1, 30);
    end();
}

TEST(a_loop_that_is_heavy_only_when_alone_stays_shared_but_for_trials)
{
    begin(LW_FOREVER);
    assert_in_range(shared_among(300, 40000, 1), 290, 300);
    end();
}

TEST(a_middling_loop_wakes_the_workers_for_a_burst_but_not_for_one_call)
{
    begin(1);
    EVENTUALLY(lw_team_asleep(&pool->idle));
    for (int i = 0; i < 300; i++) {
        now += LW_MS(16);
        assert_int_equal(run(4000, 1), 0);
    }
    assert_true(shared_among(40, 4000, 1) > 0);
    end();
}

TEST(calls_are_a_burst_if_a_worker_would_poll_from_one_to_the_next)
{
    begin(LW_US(100));
    EVENTUALLY(lw_team_asleep(&pool->idle));
    unsigned shared = 0;
    for (int i = 0; i < 40; i++) {
        now += LW_US(90);
        shared += run(4000, 1) > 0;
    }
    assert_true(shared > 0);
    end();
}

TEST(more_sites_than_the_table_holds_stay_apart)
{
    static struct lw_pace pace;
    for (uintptr_t function = 1; function < 5000; function++) {
        struct lw_site *site = lw_pace_site(&pace, function * 16, 100);
        assert_true(site->latest_ns == 0);
        site->latest_ns = 1;
        assert_ptr_equal(lw_pace_site(&pace, function * 16, 127), site);
    }
}
