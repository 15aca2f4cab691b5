/* What a pool owes a lane. A pool that fails these leaves a task waiting, so the check hangs. */
#include "check/checks.h"
#include "check/crew.h"

#include <laneway/laneway.h>

#include <stdio.h>

enum { WORKERS = 4, LEAST_ROUNDS = 10, LONGEST_PAUSE_NS = 200000 };

struct meeting {
    LW_ATOMIC(uint32_t) arrived;
    LW_ATOMIC(uint32_t) expected;
};

static lw_runtime *open_with(const lw_pool_backend *pool, unsigned threads, lw_error *error)
{
    char yaml[128];
    (void)snprintf(yaml, sizeof yaml,
                   "{lanes: {work: {threads: %u}}, watchdog: {enabled: false}, "
                   "shutdown: {drain-ms: forever}}",
                   threads);
    lw_config *config = lw_config_parse(yaml, error);
    bool made = config && lw_config_set(config, "lanes.work.pool", pool->name, error) == LW_OK;
    lw_runtime *runtime = made ? lw_open(config, error) : NULL;
    lw_config_free(config);
    return runtime;
}

/* Relaxed throughout: the counts are all that is shared. */
static void wait_for(struct meeting *meeting, uint32_t count)
{
    for (unsigned attempts = 0; lw_load(&meeting->arrived, LW_RELAXED) < count;)
        lw_back_off(&attempts);
}

static void meet(void *arg)
{
    struct meeting *meeting = arg;
    uint32_t expected = lw_load(&meeting->expected, LW_RELAXED);
    lw_fetch_add(&meeting->arrived, 1, LW_RELAXED);
    wait_for(meeting, expected);
}

/* Posts groups of tasks that wait for one another, to workers at every stage of going idle. */
static bool hold_meetings(const struct examination *examination, unsigned threads, uint32_t group,
                          lw_error *error)
{
    static struct meeting meeting;
    lw_runtime *runtime = open_with(examination->pool, threads, error);
    if (!runtime)
        return false;
    lw_lane *lane = lw_lane_get(runtime, "work");
    uint64_t random = examination->seed;
    uint64_t deadline = lw_deadline(examination->duration_ns / POOL_CHECKS_A_DURATION);
    for (uint32_t round = 1; round <= LEAST_ROUNDS || lw_now() < deadline; round++) {
        lw_spin(random_up_to(&random, LONGEST_PAUSE_NS >> round % 8));
        lw_store(&meeting.expected, round * group, LW_RELAXED);
        for (uint32_t i = 0; i < group; i++)
            if (lw_post(lane, LW_NORMAL, meet, &meeting, NULL) != LW_OK)
                return failure(error, "a post was refused");
        wait_for(&meeting, round * group);
    }
    return true;
}

bool check_pool_wakes(struct examination *examination, lw_error *error)
{
    return hold_meetings(examination, 1, 1, error);
}

bool check_pool_spreads(struct examination *examination, lw_error *error)
{
    return hold_meetings(examination, WORKERS, WORKERS, error);
}

bool check_pool_stops(struct examination *examination, lw_error *error)
{
    for (uint64_t round = 0; round < LEAST_ROUNDS; round++) {
        lw_runtime *runtime = open_with(examination->pool, WORKERS, error);
        if (!runtime)
            return false;
        lw_spin(LW_US(20) << round);
        lw_status status = lw_close(runtime);
        if (status != LW_OK)
            return failure(error, "closing an idle lane gave %s", lw_status_name(status));
    }
    return true;
}
