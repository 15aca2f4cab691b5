/* One trial of harness lane. */
#include "frame/machine.h"
#include "frame/plugins.h"
#include "lane/lane.h"
#include "lane/peer_pool.h"

#include <laneway/laneway.h>
#include <laneway/park.h>
#include <laneway/registry.h>

#include <ctype.h>
#include <inttypes.h>
#include <poll.h>
#include <pthread.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>

/* With tasks outstanding and none ending for this long, beyond their own length, they are lost. */
#define PATIENCE_NS LW_SECONDS(3)

#define RUN_UP_NS LW_MS(25)

static uint64_t own_cpu_ns(void)
{
    struct timespec used = {0};
    (void)clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return LW_SECONDS((uint64_t)used.tv_sec) + (uint64_t)used.tv_nsec;
}

/* This thread only sets the load up and waits, so its time is left out. */
static struct usage usage_of_others(void)
{
    uint64_t own = own_cpu_ns();
    struct usage usage = usage_now();
    usage.cpu_ns -= own;
    return usage;
}

static void describe_levels(struct row *row, const lw_load_result *result)
{
    bool all_normal = is_replay(row)
                          ? result->levels[LW_NORMAL - LW_IDLE].offered == result->offered
                          : row_is(row, "mix", "normal");
    for (int i = 0; i < LW_PRIORITY_COUNT && !all_normal; i++) {
        const lw_load_level *level = &result->levels[i];
        const struct {
            const char *name;
            uint64_t value;
            bool known;
        } figures[] = {{"offered", level->offered, level->offered > 0},
                       {"completed", level->completed, level->offered > 0},
                       {"wait_p50_ns", level->wait.p50_ns, level->wait.count > 0},
                       {"wait_p99_ns", level->wait.p99_ns, level->wait.count > 0}};
        for (size_t figure = 0; figure < COUNT_OF(figures); figure++) {
            char column[COLUMN_NAME_SIZE];
            (void)snprintf(column, sizeof column, "%s_%s",
                           lw_priority_name((lw_priority)(LW_IDLE + i)), figures[figure].name);
            for (char *letter = column; *letter; letter++)
                *letter = (char)tolower(*letter);
            if (figures[figure].known)
                row_set_count(row, column, figures[figure].value);
        }
    }
}

static void describe(struct row *row, const lw_load_result *result)
{
    row_set_count(row, "offered", result->offered);
    row_set_count(row, "completed", result->completed);
    row_set_count(row, "rejected", result->rejected);
    row_set_count(row, "dropped", result->dropped);
    row_set_count(row, "caller_ran", result->caller_ran);
    row_set_count(row, "reordered", result->reordered);
    row_set_real(row, "loss",
                 (double)(result->rejected + result->dropped) / (double)result->offered);
    row_set_real(row, "tasks_per_s", result->tasks_per_s);
    if (row_count(row, "deadline_ns"))
        row_set_real(row, "successes_per_s",
                     (double)result->successes * 1e9 / (double)result->elapsed_ns);
    row_set_count(row, "elapsed_ns", result->elapsed_ns);
    row_set_percentiles(row, "wait", &result->wait);
    row_set_percentiles(row, "run", &result->run);
    describe_levels(row, result);
    if (result->lag.count)
        row_set_count(row, "lag_p99_ns", result->lag.p99_ns);
    if (row_count(row, "producers") > 1)
        row_set_real(row, "slowest_share", result->slowest_share);

    uint64_t cpu_ns = row_count(row, "cpu_ns");
    row_set_count(row, "worker_cpu_ns",
                  cpu_ns > result->producer_cpu_ns ? cpu_ns - result->producer_cpu_ns : 0);
    row_set_real(row, "worker_cpus", row_real(row, "worker_cpu_ns") / (double)result->elapsed_ns);
    struct rusage used = {0};
    (void)getrusage(RUSAGE_SELF, &used);
    row_set_count(row, "peak_resident_kib", (uint64_t)used.ru_maxrss);
}

static uint64_t least_limit(uint64_t a, uint64_t b)
{
    return a && (a < b || !b) ? a : b;
}

static bool complete_plan(const struct row *row, lw_load_plan *plan, lw_error *error)
{
    if (!lane_plan(row, plan, error))
        return false;
    uint64_t longest_task = plan->work == LW_WORK_TAIL     ? 1000 * plan->work_size
                            : plan->work == LW_WORK_MEMORY ? 0
                                                           : plan->work_size;
    /* A replay's tasks use real CPU time, so on one core the workers slow one another. */
    if (is_replay(row))
        longest_task = replay_longest_task_ns(row) * (row_count(row, "threads") + plan->producers) +
                       replay_longest_lag_ns(row);
    plan->patience_ns = PATIENCE_NS + 2 * longest_task + row_count(row, "tick_ns");
    /* Otherwise a queue with no bound would take in hours of work. */
    bool keeps_all = !runs_on_a_lane(row) || row_is(row, "policy", "BLOCK");
    if (keeps_all && plan->duration_ns && plan->rate == 0)
        plan->tasks = least_limit(plan->tasks, lane_most_tasks(row, plan, plan->duration_ns));
    return true;
}

static bool warm_up(const struct row *row, lw_load_plan plan, const lw_load_target *target,
                    uint64_t ns, lw_error *error)
{
    lw_load_result ignored;
    plan.duration_ns = ns;
    plan.run_up_ns = 0;
    plan.tasks = least_limit(plan.tasks, lane_most_tasks(row, &plan, ns));
    return !ns || lw_load_run(&plan, target, &ignored, error) == LW_OK;
}

static bool run_load(struct row *row, const lw_load_plan *plan, const lw_load_target *target,
                     lw_load_result *result, lw_error *error)
{
    struct usage before = usage_of_others();
    if (lw_load_run(plan, target, result, error) != LW_OK ||
        (is_replay(row) && !replay_was_whole(plan, result->offered - result->followers, error)))
        return false;
    struct usage after = usage_of_others();
    before.cpu_ns += result->run_up_cpu_ns;
    before.cpu_ns = before.cpu_ns < after.cpu_ns ? before.cpu_ns : after.cpu_ns;
    before.at_ns = after.at_ns - result->elapsed_ns;
    usage_describe(row, before, after);
    describe(row, result);
    return true;
}

struct ticker {
    lw_runtime *runtime;
    uint64_t period_ns;
    LW_ATOMIC(uint32_t) stop;
    pthread_t thread;
};

/* With no period, it ticks whenever the lane's descriptor is ready, as an event loop would. */
static void *tick(void *argument)
{
    struct ticker *ticker = argument;
    struct pollfd ready = {.fd = lw_main_fd(ticker->runtime), .events = POLLIN};
    for (uint64_t next = lw_now(); !lw_load(&ticker->stop, LW_RELAXED);) {
        (void)lw_tick(ticker->runtime); /* if it fails, the load reports tasks that never ran */
        if (!ticker->period_ns) {
            (void)poll(&ready, 1, 20);
            continue;
        }
        next = next + ticker->period_ns > lw_now() ? next + ticker->period_ns : lw_now();
        while (!lw_load(&ticker->stop, LW_RELAXED) && lw_park(&ticker->stop, 0, next))
            continue;
    }
    return NULL;
}

/* A task is counted by its lane just after it has counted itself. */
static lw_lane_metrics settled_metrics(lw_lane *lane)
{
    lw_lane_metrics metrics = {0};
    uint64_t deadline = lw_deadline(PATIENCE_NS);
    for (unsigned attempts = 0;
         lw_lane_read_metrics(lane, &metrics) == LW_OK && metrics.pending && lw_now() < deadline;)
        lw_back_off(&attempts);
    return metrics;
}

/* A lane sees only the first refused task of a batch. */
static bool lane_agrees(lw_lane *lane, const lw_load_plan *plan, const lw_load_result *result,
                        lw_error *error)
{
    lw_lane_metrics counted = settled_metrics(lane);
    if (!counted.pending && counted.completed == result->completed &&
        counted.dropped == result->dropped && counted.caller_ran == result->caller_ran &&
        (plan->batch > 1 ? counted.rejected <= result->rejected
                         : counted.rejected == result->rejected))
        return true;
    return failure(error,
                   "tasks were lost or repeated: completed, rejected, dropped and caller_ran are "
                   "%" PRIu64 ", %" PRIu64 ", %" PRIu64 " and %" PRIu64 " by the tasks' own "
                   "records, but %" PRIu64 ", %" PRIu64 ", %" PRIu64 " and %" PRIu64 " by the "
                   "lane's, with %" PRIu64 " pending",
                   result->completed, result->rejected, result->dropped, result->caller_ran,
                   counted.completed, counted.rejected, counted.dropped, counted.caller_ran,
                   counted.pending);
}

static bool load_runtime(struct row *row, lw_runtime *runtime, const lw_load_plan *plan,
                         uint64_t warmup_ns, lw_error *error)
{
    lw_lane *lane = lw_lane_get(runtime, row_text(row, "lane"));
    lw_load_target target = lane_job(row, runtime);
    if (!warm_up(row, *plan, &target, warmup_ns, error))
        return false;
    bool counts_tasks =
        row_is(row, "job", "submit") || (row_is(row, "job", "post") && !replay_to_reenact(row));
    if (counts_tasks)
        (void)settled_metrics(lane);
    (void)lw_reset_metrics(runtime);

    lw_load_result result;
    if (!run_load(row, plan, &target, &result, error))
        return false;
    lw_lane_metrics counted;
    if (is_replay(row) && lw_lane_read_metrics(lane, &counted) == LW_OK)
        replay_describe_jobs(row, &result, counted.rejected + counted.dropped);
    lw_runtime_metrics metrics;
    if (row_is(row, "lane", "main") && lw_runtime_read_metrics(runtime, &metrics) == LW_OK) {
        row_set_count(row, "ticks", metrics.ticks);
        row_set_count(row, "overruns", metrics.overruns);
    }
    const lw_queue_backend *queue = lw_queue_find(row_text(row, "queue"), error);
    if (!queue)
        return false;
    row_set_text(row, "order", lw_order_name(queue->order));
    row_set_count(row, "pointer_adapter", !queue->push);
    row_set_count(row, "handle_shortages", lw_handle_shortages());
    if (counts_tasks && result.reordered && queue->order == LW_ORDER_FIFO)
        return failure(error, "tasks were reordered: %" PRIu64 " ran after a later one",
                       result.reordered);
    return !counts_tasks || lane_agrees(lane, plan, &result, error);
}

/* After a failure the runtime is left as it is: closing a broken one could hang. */
static bool measure_lane(struct row *row, const struct arguments *arguments,
                         const lw_load_plan *plan, lw_error *error)
{
    static struct ticker ticker;
    ticker.runtime = lane_open(row, error);
    ticker.period_ns = row_count(row, "tick_ns");
    if (!ticker.runtime)
        return false;
    bool ticking = row_is(row, "lane", "main");
    if (ticking && pthread_create(&ticker.thread, NULL, tick, &ticker) != 0)
        return failure(error, "cannot start the main thread");
    if (!load_runtime(row, ticker.runtime, plan, argument_number(arguments, "warmup"), error))
        return false;
    if (ticking) {
        lw_store(&ticker.stop, 1, LW_RELAXED);
        lw_unpark(&ticker.stop, 1);
        (void)pthread_join(ticker.thread, NULL);
    }
    /* The standing timers end with the process. */
    lw_status closed = row_is(row, "job", "timers") ? LW_OK : lw_close(ticker.runtime);
    return closed == LW_OK ||
           failure(error, "the runtime did not close: %s", lw_status_text(closed));
}

static lw_status run_inline(void *self, lw_priority priority, void *ticket)
{
    (void)self, (void)priority;
    lw_load_task(ticket);
    return LW_OK;
}

static bool open_peer(const struct row *row, lw_load_target *target, lw_error *error)
{
    const void *symbol = peer_symbol("pools", row_text(row, "pool"), lane_peer_job(row), error);
    if (!symbol)
        return false;
    peer_job *job;
    memcpy((void *)&job, (const void *)&symbol, sizeof job); /* ISO C has no cast for this */
    *target = job((unsigned)row_count(row, "threads"));
    return true;
}

bool lane_measure(struct row *row, const struct arguments *arguments, lw_error *error)
{
    lw_load_plan plan;
    if (!complete_plan(row, &plan, error))
        return false;
    plan.run_up_ns = argument_number(arguments, "warmup") ? RUN_UP_NS : 0;
    if (runs_on_a_lane(row))
        return measure_lane(row, arguments, &plan, error);
    lw_load_target target = {.post = run_inline};
    lw_load_result result;
    return (row_is(row, "pool", NULL_POOL) || open_peer(row, &target, error)) &&
           warm_up(row, plan, &target, argument_number(arguments, "warmup"), error) &&
           run_load(row, &plan, &target, &result, error);
}
