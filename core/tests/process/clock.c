/* base/clock.c, compiled on a fake cycle counter and a fake monotonic clock. */
#include "support.h"

#include <time.h>

static uint64_t fake_ns = LW_SECONDS(1000), fake_count = 123456789;
static double counts_per_ns = 2.5;

static void pass(uint64_t ns)
{
    fake_ns += ns;
    fake_count += (uint64_t)((double)ns * counts_per_ns);
}

static unsigned clock_reads;

static int read_fake_clock(clockid_t clock, struct timespec *now)
{
    assert_int_equal(clock, CLOCK_MONOTONIC);
    clock_reads++;
    pass(20);
    *now = (struct timespec){(time_t)(fake_ns / LW_SECONDS(1)), (long)(fake_ns % LW_SECONDS(1))};
    return 0;
}

#define LW_BASE_COUNTER_H
#define lw_counter_read() fake_count
#define lw_counter_is_trusted() true
#define clock_gettime read_fake_clock
#define lw_now now_under_test
#define lw_ticks ticks_under_test
#define lw_ns_per_tick ns_per_tick_under_test
uint64_t lw_now(void);
uint64_t lw_ticks(void);
double lw_ns_per_tick(void);
#include "base/clock.c" // NOLINT(bugprone-suspicious-include)

static void assert_lasted(uint64_t began, uint64_t ns)
{
    double measured = (double)(int64_t)(lw_ticks() - began) * lw_ns_per_tick();
    assert_in_range((uint64_t)fabs(measured - (double)ns), 0, ns / 200);
}

static void assert_survives_a_jump(int64_t counts)
{
    uint64_t began = lw_ticks();
    pass(LW_MS(1));
    fake_count += (uint64_t)counts;
    pass(LW_MS(1));
    assert_lasted(began, LW_MS(2));
    began = lw_ticks();
    pass(LW_SECONDS(1));
    assert_lasted(began, LW_SECONDS(1));
}

TEST(a_counter_that_runs_on_through_a_suspend_changes_no_duration)
{
    assert_survives_a_jump((int64_t)HOURS(8));
    assert_survives_a_jump((int64_t)LW_MS(50));
}

TEST(a_counter_that_goes_back_changes_no_duration)
{
    assert_survives_a_jump(-(int64_t)LW_MS(50));
    assert_survives_a_jump(-(int64_t)fake_count);
}

TEST(a_suspend_in_a_long_idle_time_leaves_the_rate_right)
{
    uint64_t began = lw_ticks();
    pass(HOURS(1));
    fake_count += HOURS(1);
    assert_lasted(began, HOURS(1));
    assert_in_range((uint64_t)(1000 / lw_ns_per_tick()), 2495, 2505);
}

TEST(a_steady_counter_is_left_alone_and_seldom_checked)
{
    (void)lw_ticks();
    clock_reads = 0;
    for (int step = 0; step < 100000; step++) {
        pass(LW_US(10));
        counts_per_ns = step < 50000 ? 2.5 : 2.51; /* as when the monotonic clock is slewed */
        uint64_t now = lw_ticks();
        assert_in_range(fake_count - now, 0, 100);
    }
    assert_in_range(clock_reads, 90, 110);
}
