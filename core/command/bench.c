/* A bench shares its lane with the host's real work, and must cost that work nothing but time. So
 * its tasks have the lowest priority, and it posts only while the lane is under half full: the
 * policy never has to refuse or evict anything on its account. */
#include "command/bench.h"

#include "base/thread.h"
#include "lane/inspect.h"
#include "runtime/runtime.h"

#include <laneway/clock.h>
#include <laneway/load.h>
#include <laneway/memory.h>
#include <laneway/metrics.h>
#include <laneway/park.h>

#include <inttypes.h>
#include <stdlib.h>

#define LONGEST_BENCH_NS LW_SECONDS(30)

/* The slot's state. STARTING guards its other field. */
enum { STARTING = 1, RUNNING = 2, FINISHED = 4 };

/* A service, which shutdown stops once the lanes refuse posts and hold no tasks. */
struct bench_slot {
    struct lw_service service;
    LW_ATOMIC(uint32_t) state;
    struct lw_bench *latest; /* running, or ended and not yet joined */
};

struct lw_bench {
    lw_runtime *runtime;
    struct bench_slot *slot;
    lw_lane *lane;
    uint64_t tasks, share, deadline;
    struct lw_reply reply;
    pthread_t thread;
    struct lw_bench *previous;

    /* The producer's own. */
    alignas(LW_CACHE_LINE) uint64_t credit; /* posts that may go without another look */
};

static lw_status post_within_share(void *self, lw_priority priority, void *ticket)
{
    (void)priority;
    struct lw_bench *bench = self;
    for (unsigned attempts = 0; !bench->credit;) {
        uint64_t queued = lw_lane_pulse(bench->lane).queued;
        if (queued < bench->share)
            bench->credit = bench->share - queued;
        else if (lw_now() < bench->deadline)
            lw_back_off(&attempts);
        else
            return LW_REJECTED;
    }
    bench->credit--;
    return lw_post(bench->lane, LW_IDLE, lw_load_task, ticket, lw_load_release);
}

static void measure(struct lw_bench *bench)
{
    const char *name = lw_lane_name(bench->lane);
    lw_load_plan plan = {.tasks = bench->tasks, .duration_ns = LONGEST_BENCH_NS};
    lw_load_target target = {.self = bench, .post = post_within_share, .may_discard = true};
    lw_load_result result;
    lw_error error;
    if (lw_load_run(&plan, &target, &result, &error) != LW_OK) {
        lw_reply_line(&bench->reply, "bench %s: stopped: %s", name, error.message);
        return;
    }
    lw_reply_line(&bench->reply,
                  "bench %s: %" PRIu64 " completed in %s, %.0f tasks/s; %" PRIu64
                  " rejected, %" PRIu64 " dropped",
                  name, result.completed, lw_duration_text(result.elapsed_ns).text,
                  result.tasks_per_s, result.rejected, result.dropped);
    lw_reply_percentiles(&bench->reply, "wait", &result.wait);
    lw_reply_percentiles(&bench->reply, "run", &result.run);
}

static void reap(struct lw_bench *bench)
{
    if (bench)
        (void)pthread_join(bench->thread, NULL);
    free(bench);
}

static void *run_bench(void *arg)
{
    struct lw_bench *bench = arg;
    lw_work_for(bench->runtime);
    /* Here, since that one may still be in its free_arg, which may be what started this one. */
    reap(bench->previous);
    measure(bench);
    /* Before the end of the reply, so that whoever sees the end can start another. */
    lw_fetch_and(&bench->slot->state, ~(uint32_t)RUNNING, LW_RELAXED);
    lw_reply_end(&bench->reply);
    return NULL;
}

/* Adds flags to the state once no bench is starting, unless one of refusals is set. Returns the
 * state that it found. */
static uint32_t enter(struct bench_slot *slot, uint32_t flags, uint32_t refusals)
{
    for (unsigned attempts = 0;; lw_back_off(&attempts)) {
        uint32_t state = lw_load(&slot->state, LW_RELAXED);
        if (state & refusals)
            return state;
        /* Acquire: pairs with the release at the end of lw_bench_start(). */
        if (!(state & STARTING) &&
            lw_cas(&slot->state, &state, state | flags, LW_ACQUIRE, LW_RELAXED))
            return state;
    }
}

static lw_status launch(const struct lw_bench *plan)
{
    struct lw_bench *bench = lw_lines_alloc(sizeof *bench);
    if (bench) {
        *bench = *plan;
        bench->previous = plan->slot->latest;
        struct lw_thread_plan thread = {.name = "lw-bench",
                                        .opener = lw_domain_opener(lw_domain_of(plan->runtime)),
                                        .runs_user_code = true};
        if (lw_thread_spawn(&bench->thread, &thread, run_bench, bench, NULL) == LW_OK) {
            plan->slot->latest = bench;
            return LW_OK;
        }
    }
    free(bench);
    return LW_NO_MEMORY;
}

static lw_status refuse(const struct lw_reply *reply, lw_status status)
{
    if (status != LW_REJECTED)
        return lw_reply_failure(reply, "bench", status);
    lw_reply_line(reply, "bench: another is still running");
    return status;
}

/* Refuses further benches, and waits until the last has given its results. */
static void finish_benches(struct lw_service *service, struct lw_worklist *list)
{
    (void)list;
    struct bench_slot *slot = LW_CONTAINER(service, struct bench_slot, service);
    (void)enter(slot, FINISHED, 0);
    reap(slot->latest);
}

static const struct lw_service_kind bench_kind = {.size = sizeof(struct bench_slot),
                                                  .stop = finish_benches};

lw_status lw_bench_start(lw_runtime *runtime, lw_lane *lane, uint64_t tasks,
                         const struct lw_reply *reply)
{
    struct lw_domain *domain = lw_domain_of(runtime);
    lw_lane_metrics metrics;
    lw_status status = lw_lane_read_metrics(lane, &metrics);
    struct bench_slot *slot = status == LW_OK ? lw_service_get(domain, &bench_kind) : NULL;
    if (status == LW_OK && !slot)
        status = LW_NO_MEMORY;
    if (status == LW_OK && lw_domain_phase(domain) != LW_PHASE_RUNNING)
        status = LW_CLOSED;
    if (status != LW_OK)
        return refuse(reply, status);
    uint32_t state = enter(slot, STARTING | RUNNING, RUNNING | FINISHED);
    if (state)
        return refuse(reply, state & FINISHED ? LW_CLOSED : LW_REJECTED);

    status = launch(&(struct lw_bench){.runtime = runtime,
                                       .slot = slot,
                                       .lane = lane,
                                       .tasks = tasks,
                                       .share = (metrics.capacity + 1) / 2,
                                       .deadline = lw_deadline(LONGEST_BENCH_NS),
                                       .reply = *reply});
    /* Release: pairs with enter(). */
    lw_fetch_and(&slot->state, ~(uint32_t)(status == LW_OK ? STARTING : STARTING | RUNNING),
                 LW_RELEASE);
    return status == LW_OK ? LW_OK : refuse(reply, status);
}
