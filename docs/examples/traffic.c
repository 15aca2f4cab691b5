/* traffic cpu|sleep|chain LOAD SECONDS TRACE [THREADS]: stands in for a server whose load is worth
 * recording. Requests reach the lane "io" at random, at LOAD times what its usual workers can do.
 * Nine in ten take a millisecond and the rest five, on the CPU of one worker or asleep on four. In
 * a chain a request sleeps on its connection's strand, waits for another lane, and comes back for a
 * further millisecond, all under a timeout. It prints what the lane itself measured. */
#include <laneway/laneway.h>

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define SHORT_NS LW_MS(1)
#define LONG_NS LW_MS(5)
#define LONG_SHARE 0.1
#define TIMEOUT_NS LW_MS(40)

enum { CONNECTIONS = 12 };

static bool sleeps, chains;
static lw_lane *io, *remote, *strands[CONNECTIONS];
static double rounds_in_a_ns;

static void require(bool condition, const char *what)
{
    if (condition)
        return;
    fprintf(stderr, "traffic: failed: %s\n", what);
    exit(EXIT_FAILURE);
}

static void sleep_until(uint64_t ns)
{
    struct timespec time = {(time_t)(ns / LW_SECONDS(1)), (long)(ns % LW_SECONDS(1))};
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &time, NULL);
}

static void compute(uint64_t rounds)
{
    for (volatile uint64_t hash = 0; rounds > 0; rounds--)
        hash = (hash ^ hash >> 29) * 0xbf58476d1ce4e5b9 + 1;
}

static void calibrate(void)
{
    for (int i = 0; i < 20; i++) {
        uint64_t began = lw_now();
        compute(100000);
        rounds_in_a_ns = fmax(rounds_in_a_ns, 100000 / (double)(lw_now() - began));
    }
}

static void work_for(uint64_t ns)
{
    if (sleeps)
        sleep_until(lw_deadline(ns));
    else
        compute((uint64_t)((double)ns * rounds_in_a_ns));
}

static void look_up(void *unused)
{
    (void)unused;
    work_for(SHORT_NS);
}

static void search(void *unused)
{
    (void)unused;
    work_for(LONG_NS);
}

static lw_result look_up_in_order(void *is_long)
{
    work_for(is_long ? LONG_NS : SHORT_NS);
    return lw_ok(NULL, NULL);
}

static lw_result go_on(void *value, void *unused)
{
    look_up(unused);
    return lw_ok(value, NULL);
}

static void answer(lw_result result, void *unused)
{
    (void)unused;
    require(!result.error || result.error == LW_REJECTED || result.error == LW_TIMED_OUT,
            "a chain");
}

static void begin_request(bool is_long)
{
    if (!chains) {
        lw_status status = lw_post(io, LW_NORMAL, is_long ? search : look_up, NULL, NULL);
        require(status == LW_OK || status == LW_REJECTED, "posting");
        return;
    }
    lw_lane *strand = strands[lrand48() % CONNECTIONS];
    lw_later *later = lw_submit(strand, LW_NORMAL, look_up_in_order, is_long ? strand : NULL, NULL);
    later = lw_map(lw_map(later, remote, go_on, NULL, NULL), io, go_on, NULL, NULL);
    lw_finally(lw_timeout(later, TIMEOUT_NS), NULL, answer, NULL, NULL);
}

static void offer_requests(double mean_gap_ns, double seconds)
{
    uint64_t end = lw_deadline(LW_SECONDS(seconds));
    for (uint64_t due = lw_now(); due < end; due += (uint64_t)(-log(1 - drand48()) * mean_gap_ns)) {
        sleep_until(due);
        begin_request(drand48() < LONG_SHARE);
    }
}

static lw_runtime *open_runtime(unsigned threads)
{
    char yaml[120];
    snprintf(yaml, sizeof yaml,
             "lanes: {io: {threads: %u, queue-capacity: 64, backpressure: REJECT}, remote: "
             "{threads: 16}}",
             threads);
    lw_error error;
    lw_config *config = lw_config_parse(yaml, &error);
    lw_runtime *runtime = config ? lw_open(config, &error) : NULL;
    require(runtime != NULL, error.message);
    lw_config_free(config);
    return runtime;
}

int main(int argc, char **argv)
{
    const char *usage = "usage: traffic cpu|sleep|chain LOAD SECONDS TRACE [THREADS]";
    require(argc == 5 || argc == 6, usage);
    chains = strcmp(argv[1], "chain") == 0;
    sleeps = chains || strcmp(argv[1], "sleep") == 0;
    double load = strtod(argv[2], NULL), seconds = strtod(argv[3], NULL);
    require((sleeps || strcmp(argv[1], "cpu") == 0) && load > 0 && seconds > 0, usage);
    calibrate();
    unsigned usual_threads = sleeps ? 4 : 1;
    double mean_ns = LONG_SHARE * LONG_NS + (1 - LONG_SHARE) * SHORT_NS + (chains ? SHORT_NS : 0);
    lw_runtime *runtime =
        open_runtime(argc > 5 ? (unsigned)strtoul(argv[5], NULL, 10) : usual_threads);
    io = lw_lane_get(runtime, "io");
    remote = lw_lane_get(runtime, "remote");
    for (int i = 0; i < CONNECTIONS; i++)
        strands[i] = lw_strand_new(io, 1);

    FILE *trace = fopen(argv[4], "w");
    require(trace && lw_trace_start(runtime, trace) == LW_OK, "starting the trace");
    offer_requests(mean_ns / usual_threads / load, seconds);
    for (int i = 0; i < CONNECTIONS; i++)
        lw_strand_close(strands[i]);
    require(lw_shutdown(runtime) == LW_OK, "shutting down");
    require(lw_trace_stop(runtime) == LW_OK && fclose(trace) == 0, "writing the trace");

    lw_lane_metrics seen;
    require(lw_lane_read_metrics(io, &seen) == LW_OK, "reading the metrics");
    printf("wait p50 %.1f us, p99 %.1f us; %.1f%% refused\n", (double)seen.wait.p50_ns / 1e3,
           (double)seen.wait.p99_ns / 1e3, 100 * (double)seen.rejected / (double)seen.offered);
    require(lw_close(runtime) == LW_OK, "closing");
    return EXIT_SUCCESS;
}
