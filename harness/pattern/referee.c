#include "pattern/referee.h"
#include "frame/report.h"

#include <laneway/atomics.h>
#include <laneway/clock.h>

#include <math.h>
#include <stdalign.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum { MOST_THREADS = 2048 };

/* No multiple of a millisecond, so that a coarse timer gains nothing from where its ticks fall. */
#define TIMER_GAP_NS LW_US(517)

/* Each thread counts for itself, since a shared count would cost more than a short task. */
struct tally {
    alignas(LW_CACHE_LINE) LW_ATOMIC(uint64_t) units;
    LW_ATOMIC(uint64_t) checksum;
};

struct totals {
    uint64_t units, checksum;
};

/* What only one thread at a time may touch, on a line of its own as a connection's state is. */
struct turn {
    alignas(LW_CACHE_LINE) size_t last;
};

static struct tally tallies[MOST_THREADS];
static LW_ATOMIC(uint32_t) tallies_taken;
static _Thread_local struct tally *own_tally;

static struct {
    struct rules rules;
    uint64_t task_ticks;
    struct turn *keys, source, sink;
    LW_ATOMIC(uint64_t) *lateness; /* for each unit */
    struct totals before;
    struct usage started;
    double bytes_at_start;
    struct score score;
    bool has_stopped;
    LW_ATOMIC(uint32_t) is_out_of_order, is_early;
} match;

static uint64_t scramble(uint64_t unit)
{
    unit *= UINT64_C(0x9e3779b97f4a7c15);
    return unit ^ unit >> 29;
}

static inline void count_unit(size_t unit)
{
    if (lw_unlikely(!own_tally))
        own_tally = &tallies[lw_fetch_add(&tallies_taken, 1, LW_RELAXED) % MOST_THREADS];
    struct tally *tally = own_tally;
    lw_store(&tally->checksum, lw_load(&tally->checksum, LW_RELAXED) + scramble(unit), LW_RELAXED);
    /* Release: pairs with the acquire in add_up, after which the unit's data may be freed. */
    lw_store(&tally->units, lw_load(&tally->units, LW_RELAXED) + 1, LW_RELEASE);
}

/* Since match.before. */
static struct totals add_up(void)
{
    struct totals sum = {-match.before.units, -match.before.checksum};
    for (size_t i = 0; i < lw_load(&tallies_taken, LW_RELAXED) && i < MOST_THREADS; i++) {
        /* Acquire: pairs with the release in count_unit. */
        sum.units += lw_load(&tallies[i].units, LW_ACQUIRE);
        sum.checksum += lw_load(&tallies[i].checksum, LW_RELAXED);
    }
    return sum;
}

/* The units */

static inline void compute(void)
{
    if (match.task_ticks)
        for (uint64_t end = lw_ticks() + match.task_ticks; lw_ticks() < end;)
            continue;
}

static void task(size_t unit)
{
    compute();
    count_unit(unit);
}

static void message(size_t unit)
{
    size_t keys = match.rules.keys;
    struct turn *key = &match.keys[unit % keys];
    if (key->last != (unit > keys ? unit - keys : 0))
        lw_store(&match.is_out_of_order, 1, LW_RELAXED);
    compute();
    key->last = unit;
    count_unit(unit);
}

static size_t source(void)
{
    return match.source.last < match.rules.count ? ++match.source.last : 0;
}

/* Each stage adds a digit, so an item shows which it has passed, and in what order. */
static size_t stamped(size_t stage, size_t item)
{
    return item * (PIPELINE_STAGES + 1) + stage + 1;
}

static size_t run_stage(size_t stage, size_t item)
{
    compute();
    return stamped(stage, item);
}

static void sink(size_t item)
{
    size_t unit = ++match.sink.last, expected = unit;
    for (size_t stage = 0; stage < PIPELINE_STAGES; stage++)
        expected = stamped(stage, expected);
    if (item != expected)
        lw_store(&match.is_out_of_order, 1, LW_RELAXED);
    count_unit(unit);
}

/* The first leaves time to arm them all. */
static uint64_t due(size_t unit)
{
    return match.started.at_ns + LW_MS(1) + match.rules.count * LW_US(10) + unit * TIMER_GAP_NS;
}

/* Stored with 1 added, so that 0 is a timer that has not fired. */
static void fire(size_t unit)
{
    uint64_t now = lw_now();
    if (now < due(unit))
        lw_store(&match.is_early, 1, LW_RELAXED);
    else
        lw_store(&match.lateness[unit - 1], now - due(unit) + 1, LW_RELAXED);
    count_unit(unit);
}

/* The clock and the scales */

/* Resident pages that no file backs, so the library's code is left out. */
static double private_bytes(void)
{
    char line[128] = "", *rest = line;
    FILE *file = fopen("/proc/self/statm", "re");
    bool is_read = file && fgets(line, sizeof line, file);
    if (file)
        (void)fclose(file);
    (void)strtod(rest, &rest);
    double resident = strtod(rest, &rest), shared = strtod(rest, &rest);
    return is_read ? (resident - shared) * (double)sysconf(_SC_PAGESIZE) : NAN;
}

static void start(void)
{
    match.bytes_at_start = private_bytes();
    match.started = usage_now();
}

static void stop_the_clock(void)
{
    struct usage now = usage_now();
    match.score.used.at_ns += now.at_ns - match.started.at_ns;
    match.score.used.cpu_ns += now.cpu_ns - match.started.cpu_ns;
    match.score.used.context_switches += now.context_switches - match.started.context_switches;
}

static void weigh(void)
{
    stop_the_clock();
    match.score.bytes = private_bytes() - match.bytes_at_start;
    match.started = usage_now();
}

/* Each look disturbs a worker, so it sleeps for half of what is left at the pace so far. */
static void stop(void)
{
    uint64_t seen = 0, seen_at = lw_now();
    for (uint64_t done; (done = add_up().units) < match.rules.count;) {
        uint64_t now = lw_now();
        if (done > seen)
            seen = done, seen_at = now;
        else if (now - seen_at > match.rules.patience_ns)
            break;
        double left_ns = (double)(now - match.started.at_ns) * (double)(match.rules.count - done) /
                         (double)(done + 1);
        (void)nanosleep(&(struct timespec){0, (long)fmin(left_ns / 2, LW_MS(2))}, NULL);
    }
    stop_the_clock();
    match.has_stopped = true;
}

static lw_percentiles lateness_of_timers(void)
{
    lw_histogram *histogram = must(calloc(1, sizeof *histogram));
    for (size_t i = 0; lw_load(match.lateness, LW_RELAXED) && i < match.rules.count; i++)
        lw_histogram_record(histogram, lw_load(&match.lateness[i], LW_RELAXED) - 1, 1);
    lw_percentiles lateness = lw_histogram_percentiles(histogram, 1);
    free(histogram);
    return lateness;
}

static bool is_right(lw_error *error)
{
    struct totals done = add_up();
    uint64_t checksum = 0;
    for (size_t unit = 1; unit <= match.rules.count; unit++)
        checksum += scramble(unit);
    if (!match.has_stopped || done.units != match.rules.count)
        return failure(error, "%zu units of work were done, of %zu", (size_t)done.units,
                       match.rules.count);
    if (done.checksum != checksum)
        return failure(error, "a unit of work ran in another's place");
    if (lw_load(&match.is_out_of_order, LW_RELAXED))
        return failure(error, "work ran out of order, or missed a stage");
    return !lw_load(&match.is_early, LW_RELAXED) || failure(error, "a timer fired early");
}

static void reset(const struct rules *rules)
{
    free(match.keys);
    free((void *)match.lateness);
    match.rules = *rules;
    match.task_ticks = (uint64_t)((double)rules->task_ns / lw_ns_per_tick());
    match.keys = must(aligned_alloc(alignof(struct turn), rules->keys * sizeof *match.keys));
    for (size_t i = 0; i < rules->keys; i++)
        match.keys[i].last = 0;
    match.source.last = match.sink.last = 0;
    match.lateness = must(calloc(rules->count, sizeof *match.lateness));
    match.before = (struct totals){0};
    match.before = add_up();
    match.score = (struct score){.bytes = NAN};
    match.has_stopped = false;
    lw_store(&match.is_out_of_order, 0, LW_RELAXED);
    lw_store(&match.is_early, 0, LW_RELAXED);
}

bool referee_run(pattern_fn *pattern, void *self, const struct rules *rules, struct score *score,
                 lw_error *error)
{
    /* Static, since a task may still read it just after it has counted itself. */
    static struct workload work = {0,       0,      0,         start, stop, weigh, task,
                                   message, source, run_stage, sink,  due,  fire};
    work.count = rules->count;
    work.keys = rules->keys;
    work.window = rules->window;
    reset(rules);
    pattern(self, &work);
    *score = match.score;
    score->lateness = lateness_of_timers();
    return is_right(error);
}
