/* The metrics in Prometheus's text format. A family's samples must stand together, so every lane is
 * read first. No number goes through the locale. */
#include "metrics/read.h"

#include <laneway/clock.h>
#include <laneway/command.h>
#include <laneway/runtime.h>

#include <inttypes.h>
#include <math.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

struct reading {
    struct reading *next;
    lw_lane *lane;
    const char *name;
    lw_lane_metrics metrics;
    uint64_t busy, threads, capacity; /* widened, to be read like the rest */
};

struct page {
    FILE *text;
    bool cut_short; /* a memory stream does not remember a failed write */
    struct reading *lanes;
};

struct figure {
    const char *name, *type, *help;
    size_t offset; /* of a uint64_t */
};

#define LANE(field) offsetof(struct reading, field)
#define RUNTIME(field) offsetof(lw_runtime_metrics, field)

static const struct figure lane_figures[] = {
    {"lane_offered_total", "counter", "Tasks offered.", LANE(metrics.offered)},
    {"lane_caller_ran_total", "counter", "Tasks that their caller ran.", LANE(metrics.caller_ran)},
    {"lane_shed_total", "counter", "Tasks shed for their deadline.", LANE(metrics.shed)},
    {"lane_pending", "gauge", "Tasks queued, waiting or running.", LANE(metrics.pending)},
    {"lane_depth", "gauge", "Tasks queued.", LANE(metrics.depth)},
    {"lane_waiting", "gauge", "Tasks on the waiting list.", LANE(metrics.waiting)},
    {"lane_blocked", "gauge", "Producers waiting for room.", LANE(metrics.blocked)},
    {"lane_busy", "gauge", "Workers inside a task.", LANE(busy)},
    {"lane_threads", "gauge", "Workers configured.", LANE(threads)},
    {"lane_capacity", "gauge", "The most tasks that can be queued.", LANE(capacity)},
};

static const struct figure runtime_counts[] = {
    {"ticks_total", "counter", "Drains of the main lane.", RUNTIME(ticks)},
    {"overruns_total", "counter", "Drains that spent their whole budget.", RUNTIME(overruns)},
    {"tickables_skipped_total", "counter", "Ticks that a busy tickable missed.",
     RUNTIME(tickables_skipped)},
    {"alarms_total", "counter", "Alarms that the watchdog raised.", RUNTIME(alarms)},
    {"reloads_total", "counter", "Reloads that succeeded.", RUNTIME(reloads)},
};

static const struct figure runtime_times[] = {
    {"budget_seconds", "gauge", "The main lane's budget for a drain.", RUNTIME(budget_ns)},
    {"budget_spent_seconds", "gauge", "How long the latest drain took.", RUNTIME(budget_spent_ns)},
};

static uint64_t value_of(const void *record, size_t offset)
{
    return *(const uint64_t *)((const char *)record + offset);
}

LW_PRINTF(2, 3) static void put(struct page *page, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    page->cut_short |= vfprintf(page->text, format, args) < 0;
    va_end(args);
}

static void put_family(struct page *page, const char *name, const char *type, const char *help)
{
    put(page, "# HELP laneway_%s %s\n# TYPE laneway_%s %s\n", name, help, name, type);
}

static void put_text(struct page *page, const char *text)
{
    page->cut_short |= fputs(text, page->text) < 0;
}

static void put_label(struct page *page, const char *before, const char *value)
{
    put_text(page, before);
    put_text(page, "=\"");
    for (size_t plain; value[plain = strcspn(value, "\\\"\n")]; value += plain + 1)
        put(page, "%.*s\\%c", (int)plain, value, value[plain] == '\n' ? 'n' : value[plain]);
    put_text(page, value);
    put_text(page, "\"");
}

/* Leaves the braces open, for more labels. */
static void put_series(struct page *page, const char *name, const char *suffix,
                       const struct reading *lane)
{
    put_text(page, "laneway_");
    put_text(page, name);
    put_text(page, suffix);
    put_label(page, "{lane", lane->name);
}

static void put_seconds(struct page *page, uint64_t ns)
{
    put(page, " %" PRIu64 ".%09" PRIu64 "\n", ns / LW_SECONDS(1), ns % LW_SECONDS(1));
}

static void put_longest_running(struct page *page)
{
    const char *name = "lane_longest_running_seconds";
    put_family(page, name, "gauge", "The age of the oldest task that a worker is inside.");
    for (const struct reading *lane = page->lanes; lane; lane = lane->next) {
        put_series(page, name, "", lane);
        put_text(page, "}");
        put_seconds(page, lane->metrics.longest_running_ns);
    }
}

static void put_settings(struct page *page)
{
    put_family(page, "lane_info", "gauge", "The lane's policy and backends.");
    for (const struct reading *lane = page->lanes; lane; lane = lane->next) {
        put_series(page, "lane_info", "", lane);
        put_label(page, ",policy", lw_policy_name(lane->metrics.policy));
        put_label(page, ",queue", lane->metrics.queue);
        put_label(page, ",pool", lane->metrics.pool);
        put(page, "} 1\n");
    }
}

static void put_outcomes(struct page *page)
{
    static const char *const outcomes[] = {"completed", "failed", "cancelled", "rejected",
                                           "dropped"};
    put_family(page, "lane_tasks_total", "counter", "Tasks that have ended, by outcome.");
    for (const struct reading *lane = page->lanes; lane; lane = lane->next) {
        const lw_lane_metrics *metrics = &lane->metrics;
        const uint64_t counts[] = {metrics->completed, metrics->failed, metrics->cancelled,
                                   metrics->rejected, metrics->dropped};
        for (size_t i = 0; i < COUNT_OF(outcomes); i++) {
            put_series(page, "lane_tasks_total", "", lane);
            put(page, ",outcome=\"%s\"} %" PRIu64 "\n", outcomes[i], counts[i]);
        }
    }
}

static void put_lane_figure(struct page *page, const struct figure *figure)
{
    put_family(page, figure->name, figure->type, figure->help);
    for (const struct reading *lane = page->lanes; lane; lane = lane->next) {
        put_series(page, figure->name, "", lane);
        put(page, "} %" PRIu64 "\n", value_of(lane, figure->offset));
    }
}

/* With no _sum: one made from the rounded mean could fall, which Prometheus takes for a restart. */
static void put_summary(struct page *page, const char *name, const char *help, size_t offset)
{
    static const char *const quantiles[] = {"0.5", "0.9", "0.95", "0.99", "0.999", "1"};
    put_family(page, name, "summary", help);
    for (const struct reading *lane = page->lanes; lane; lane = lane->next) {
        const lw_percentiles *times = (const void *)((const char *)lane + offset);
        const uint64_t ns[] = {times->p50_ns, times->p90_ns,  times->p95_ns,
                               times->p99_ns, times->p999_ns, times->max_ns};
        for (size_t i = 0; i < COUNT_OF(quantiles); i++) {
            put_series(page, name, "", lane);
            put(page, ",quantile=\"%s\"}", quantiles[i]);
            if (times->count)
                put_seconds(page, ns[i]);
            else
                put(page, " NaN\n");
        }
        put_series(page, name, "_count", lane);
        put(page, "} %" PRIu64 "\n", times->count);
    }
}

/* The clock keeps refining the length of a tick. Following it could move a time to another bucket,
 * or lower a sum, and Prometheus takes any fall for a restart. */
static double fixed_ns_per_tick;

static void fix_ns_per_tick(void)
{
    fixed_ns_per_tick = lw_ns_per_tick();
}

static void put_buckets(struct page *page, const char *name, const struct reading *lane,
                        const lw_histogram *times)
{
    /* clang-format off */
#define BOUND(seconds) {#seconds, (seconds) * 1e9}
    static const struct { const char *text; double ns; } bounds[] = {
        BOUND(1e-06),  BOUND(2.5e-06), BOUND(5e-06),  BOUND(1e-05), BOUND(2.5e-05), BOUND(5e-05),
        BOUND(0.0001), BOUND(0.00025), BOUND(0.0005), BOUND(0.001), BOUND(0.0025),  BOUND(0.005),
        BOUND(0.01),   BOUND(0.025),   BOUND(0.05),   BOUND(0.1),   BOUND(0.25),    BOUND(0.5),
        BOUND(1),      BOUND(2.5),     BOUND(5),      BOUND(10),    BOUND(25),      BOUND(50),
        BOUND(100),    {"+Inf", INFINITY}};
    /* clang-format on */
    uint64_t count = 0;
    double sum_ns = 0; /* a long queue would overflow an integer within hours */
    for (size_t i = 0, bucket = 0; i < COUNT_OF(bounds); i++) {
        for (; bucket < LW_HISTOGRAM_BUCKETS; bucket++) {
            if (!times->counts[bucket])
                continue;
            double ns = lw_histogram_middle(bucket) * fixed_ns_per_tick;
            if (ns > bounds[i].ns)
                break;
            count += times->counts[bucket];
            sum_ns += ns * (double)times->counts[bucket];
        }
        put_series(page, name, "_bucket", lane);
        put(page, ",le=\"%s\"} %" PRIu64 "\n", bounds[i].text, count);
    }
    put_series(page, name, "_sum", lane);
    put(page, "} %.0fe-09\n", sum_ns);
    put_series(page, name, "_count", lane);
    put(page, "} %" PRIu64 "\n", count);
}

static void put_histogram(struct page *page, const char *name, const char *help, bool of_waits)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    (void)pthread_once(&once, fix_ns_per_tick); /* it has no errors */
    put_family(page, name, "histogram", help);
    for (const struct reading *lane = page->lanes; lane; lane = lane->next) {
        lw_histogram times;
        lw_lane_read_histogram(lane->lane, of_waits, &times);
        put_buckets(page, name, lane, &times);
    }
}

static void put_everything(struct page *page, const lw_runtime_metrics *metrics)
{
    put_settings(page);
    put_outcomes(page);
    for (size_t i = 0; i < COUNT_OF(lane_figures); i++)
        put_lane_figure(page, &lane_figures[i]);
    put_longest_running(page);
    put_summary(page, "lane_wait_seconds", "From post to start.", LANE(metrics.wait));
    put_summary(page, "lane_run_seconds", "From start to end.", LANE(metrics.run));
    put_histogram(page, "lane_wait_duration_seconds", "From post to start.", true);
    put_histogram(page, "lane_run_duration_seconds", "From start to end.", false);

    for (size_t i = 0; i < COUNT_OF(runtime_counts); i++) {
        const struct figure *figure = &runtime_counts[i];
        put_family(page, figure->name, figure->type, figure->help);
        put(page, "laneway_%s %" PRIu64 "\n", figure->name, value_of(metrics, figure->offset));
    }
    for (size_t i = 0; i < COUNT_OF(runtime_times); i++) {
        const struct figure *figure = &runtime_times[i];
        put_family(page, figure->name, figure->type, figure->help);
        put(page, "laneway_%s", figure->name);
        put_seconds(page, value_of(metrics, figure->offset));
    }
}

static bool read_lanes(lw_runtime *runtime, struct reading **link)
{
    for (lw_lane *lane = NULL; (lane = lw_lane_next(runtime, lane));) {
        struct reading *reading = *link = calloc(1, sizeof *reading);
        if (!reading || lw_lane_read_metrics(lane, &reading->metrics) != LW_OK)
            return false;
        reading->lane = lane;
        reading->name = lw_lane_name(lane);
        reading->busy = reading->metrics.busy;
        reading->threads = reading->metrics.threads;
        reading->capacity = reading->metrics.capacity;
        link = &reading->next;
    }
    return true;
}

char *lw_prometheus_text(lw_runtime *runtime)
{
    char *text = NULL;
    size_t length = 0;
    struct page page = {0};
    lw_runtime_metrics metrics;
    if (lw_runtime_read_metrics(runtime, &metrics) == LW_OK && read_lanes(runtime, &page.lanes))
        page.text = open_memstream(&text, &length);
    if (page.text) {
        put_everything(&page, &metrics);
        if (fclose(page.text) != 0 || page.cut_short) {
            free(text);
            text = NULL;
        }
    }
    while (page.lanes) {
        struct reading *lane = page.lanes;
        page.lanes = lane->next;
        free(lane);
    }
    return text;
}
