/* Laneway's side of each job that lane/peer_pool.h describes. */
#include "lane/lane.h"
#include "lane/peer_pool.h"

#include <laneway/laneway.h>

#include <string.h>

struct lanes {
    lw_lane *first, *middle; /* middle is NULL unless the job is a chain */
};

static lw_result run_task(void *ticket)
{
    lw_load_task(ticket);
    return lw_ok(ticket, NULL);
}

static lw_result first_stage(void *ticket)
{
    return lw_ok(ticket, NULL);
}

static lw_result middle_stage(void *ticket, void *unused)
{
    (void)unused;
    return lw_ok(ticket, NULL);
}

static lw_result last_stage(void *ticket, void *unused)
{
    (void)unused;
    return run_task(ticket);
}

static lw_later *start(const struct lanes *lanes, lw_priority priority, void *ticket)
{
    if (!lanes->middle)
        return lw_submit(lanes->first, priority, run_task, ticket, NULL);
    lw_later *later = lw_submit(lanes->first, priority, first_stage, ticket, NULL);
    later = lw_map(later, lanes->middle, middle_stage, NULL, NULL);
    return lw_map(later, lanes->first, last_stage, NULL, NULL);
}

/* A refusal cannot be told as "the rest of the batch", so it ends the load. */
static lw_status submit_batch(void *lanes, lw_priority priority, void *const *tickets, size_t count,
                              size_t *taken)
{
    lw_later *laters[LW_LOAD_LARGEST_BATCH];
    for (size_t i = 0; i < count; i++)
        laters[i] = start(lanes, priority, tickets[i]);
    bool right = true;
    for (size_t i = 0; i < count; i++) {
        lw_result result;
        right &= lw_await(laters[i], LW_FOREVER, &result) == LW_OK && result.value == tickets[i];
        lw_unref(laters[i]);
    }
    *taken = count;
    return right ? LW_OK : LW_INVALID;
}

static lw_status submit(void *lanes, lw_priority priority, void *ticket)
{
    size_t taken;
    return submit_batch(lanes, priority, &ticket, 1, &taken);
}

static lw_later *arm(lw_lane *lane)
{
    static uint32_t armed;
    return lw_after(lane, LW_NORMAL, LW_MS(timer_delay_ms(armed++)), first_stage, NULL, NULL);
}

static lw_status arm_and_cancel(void *lane, lw_priority priority, void *ticket)
{
    (void)priority;
    lw_later *timer = arm(lane);
    bool cancelled = lw_cancel(timer);
    lw_unref(timer);
    if (cancelled)
        lw_load_task(ticket);
    return cancelled ? LW_OK : LW_NO_MEMORY;
}

lw_load_target lane_job(const struct row *row, lw_runtime *runtime)
{
    static struct lanes lanes;
    lanes.first = lw_lane_get(runtime, row_text(row, "lane"));
    lanes.middle = row_is(row, "job", "chain") ? lw_lane_get(runtime, MIDDLE_LANE) : NULL;
    if (row_is(row, "job", "request"))
        return lane_reenact(runtime, lanes.first, replay_to_reenact(row),
                            row_count(row, "deadline_ns"));
    if (replay_to_reenact(row))
        return lane_reenact(runtime, lanes.first, replay_to_reenact(row), 0);
    if (row_is(row, "job", "post"))
        return lw_load_lane(lanes.first, !strncmp(row_text(row, "policy"), "DROP", 4));
    if (!row_is(row, "job", "timers"))
        return (lw_load_target){.self = &lanes, .post = submit, .post_batch = submit_batch};
    for (int i = 0; i < STANDING_TIMERS; i++)
        lw_unref(arm(lanes.first));
    return (lw_load_target){.self = lanes.first, .post = arm_and_cancel};
}

const char *lane_peer_job(const struct row *row)
{
    static char symbol[32];
    (void)snprintf(symbol, sizeof symbol, "peer_%s",
                   row_is(row, "lane", "main") ? "main" : row_text(row, "job"));
    return symbol;
}
