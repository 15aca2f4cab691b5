/* Ticks are the cycle counter plus an offset. The counter may run on or start again while the
 * machine is suspended, and may leap when a virtual machine moves; the monotonic clock does
 * neither. So a reading is believed only within a short window after the last check against that
 * clock. Any other reading causes a check, which changes the offset if the two have parted.
 *
 * The shared words need no order among themselves: a stale mixture of them either gives a reading
 * outside the window, and so another check, or was right a moment ago. */
#include "base/counter.h"

#include <laneway/atomics.h>
#include <laneway/clock.h>

#include <math.h>
#include <pthread.h>
#include <time.h>

#define WINDOW_NS LW_MS(10)
/* Over this long, the error of two readings is about a thousandth. */
#define CALIBRATION_NS LW_US(50)
/* The clocks may differ by this, and by DRIFT of the time since the last check, without a jump. */
#define SLACK_NS LW_MS(1)
#define DRIFT 0.002

struct reading {
    uint64_t count, ns;
};

enum source { UNCHOSEN, COUNTER, MONOTONIC };

static pthread_once_t choose_once = PTHREAD_ONCE_INIT;
static struct reading first;

/* Written once a window. */
static struct {
    alignas(LW_CACHE_LINE) LW_ATOMIC(int) source;
    LW_ATOMIC(uint64_t) offset, checked, window; /* in ticks */
    LW_ATOMIC(double) ns_per_tick;               /* from the first reading to the last check */
} ticks;

static uint64_t read_monotonic(void)
{
    struct timespec now = {0};
    (void)clock_gettime(CLOCK_MONOTONIC, &now); /* cannot fail for this clock */
    return LW_SECONDS(1) * (uint64_t)now.tv_sec + (uint64_t)now.tv_nsec;
}

/* The tightest of a few tries, since one may be preempted, or the first within good_gap. */
static struct reading read_both(uint64_t good_gap)
{
    struct reading best = {0};
    uint64_t best_gap = UINT64_MAX;
    for (int attempt = 0; attempt < 4 && best_gap > good_gap; attempt++) {
        uint64_t before = lw_counter_read();
        uint64_t ns = read_monotonic();
        uint64_t gap = lw_counter_read() - before;
        if (gap < best_gap) {
            best_gap = gap;
            best = (struct reading){before + gap / 2, ns};
        }
    }
    return best;
}

static void calibrate(void)
{
    first = read_both(0);
    struct reading now = first;
    while (now.ns - first.ns < CALIBRATION_NS)
        now = read_both(0);
    double ns_per_tick = (double)(now.ns - first.ns) / (double)(now.count - first.count);
    lw_store(&ticks.ns_per_tick, ns_per_tick, LW_RELAXED);
    lw_store(&ticks.checked, now.count, LW_RELAXED);
    lw_store(&ticks.window, (uint64_t)((double)WINDOW_NS / ns_per_tick), LW_RELAXED);
}

static void choose_source(void)
{
    bool trusted = lw_counter_is_trusted();
    if (trusted)
        calibrate();
    lw_store(&ticks.source, trusted ? COUNTER : MONOTONIC, LW_RELAXED);
}

static bool uses_counter(void)
{
    (void)pthread_once(&choose_once, choose_source);
    return lw_load(&ticks.source, LW_RELAXED) == COUNTER;
}

/* Returns the time in ticks. */
static uint64_t check(void)
{
    double ns_per_tick = lw_load(&ticks.ns_per_tick, LW_RELAXED);
    uint64_t checked = lw_load(&ticks.checked, LW_RELAXED);
    struct reading both = read_both(lw_load(&ticks.window, LW_RELAXED) >> 16); /* 150 ns */
    uint64_t now = both.count + lw_load(&ticks.offset, LW_RELAXED);
    double age_ns = (double)(both.ns - first.ns);
    uint64_t expected = first.count + (uint64_t)(age_ns / ns_per_tick);

    double unchecked_ns = fabs((double)(int64_t)(expected - checked)) * ns_per_tick;
    double apart_ns = fabs((double)(int64_t)(now - expected)) * ns_per_tick;
    if (apart_ns > (double)SLACK_NS + unchecked_ns * DRIFT) {
        now = expected;
        lw_store(&ticks.offset, now - both.count, LW_RELAXED);
    } else {
        lw_store(&ticks.ns_per_tick, age_ns / (double)(now - first.count), LW_RELAXED);
    }
    lw_store(&ticks.checked, now, LW_RELAXED);
    return now;
}

__attribute__((noinline)) static uint64_t read_ticks_slowly(void)
{
    return uses_counter() ? check() : read_monotonic();
}

uint64_t lw_now(void)
{
    return read_monotonic();
}

uint64_t lw_ticks(void)
{
    int source = lw_load(&ticks.source, LW_RELAXED);
    if (lw_likely(source == COUNTER)) {
        uint64_t now = lw_counter_read() + lw_load(&ticks.offset, LW_RELAXED);
        if (lw_likely(now - lw_load(&ticks.checked, LW_RELAXED) <
                      lw_load(&ticks.window, LW_RELAXED)))
            return now;
    }
    return source == MONOTONIC ? read_monotonic() : read_ticks_slowly();
}

double lw_ns_per_tick(void)
{
    if (!uses_counter())
        return 1;
    (void)check();
    return lw_load(&ticks.ns_per_tick, LW_RELAXED);
}
