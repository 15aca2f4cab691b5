/* Laneway's side of each pattern, on the default lanes. Work that is refused or fails is not done,
 * which the referee reports. */
#include "frame/report.h"
#include "lane/peer_pool.h"
#include "pattern/contenders.h"

#include <laneway/config.h>
#include <laneway/laneway.h>

#include <stdio.h>
#include <stdlib.h>

/* Kept here, so that a task's argument is its unit alone. */
static const struct workload *current;
static lw_group *group;

static void *as_arg(size_t unit)
{
    return (void *)unit; /* NOLINT(performance-no-int-to-ptr) */
}

/* A post waits for room however long that takes, so that a slow machine loses nothing. */
static void *open_runtime(unsigned threads)
{
    char count[16];
    (void)snprintf(count, sizeof count, "%u", threads);
    lw_config *config = must(lw_config_new());
    bool is_set = lw_config_set(config, "lanes.io.threads", count, NULL) == LW_OK &&
                  lw_config_set(config, "lanes.compute.threads", count, NULL) == LW_OK &&
                  lw_config_set(config, "lanes.io.block-ms", "forever", NULL) == LW_OK;
    lw_runtime *runtime = is_set ? lw_open(config, NULL) : NULL;
    lw_config_free(config);
    return runtime;
}

static void begin(const struct workload *work)
{
    current = work;
    work->start();
}

static void end_after(lw_later *done)
{
    lw_result result;
    if (lw_await(done, LW_FOREVER, &result) == LW_OK && result.error)
        complain("%s", lw_result_message(result));
    lw_unref(done);
    current->stop();
}

static void run_task(void *unit)
{
    current->task((size_t)unit);
}

static void tasks(void *runtime, const struct workload *work)
{
    lw_lane *lane = lw_lane_get(runtime, "io");
    begin(work);
    for (size_t unit = 1; unit <= work->count; unit++)
        if (lw_post(lane, LW_NORMAL, run_task, as_arg(unit), NULL) != LW_OK)
            break;
    end_after(lw_lane_idle(lane));
}

static lw_result visit(void *arg)
{
    size_t unit = (size_t)arg;
    for (size_t child = 2 * unit; child <= 2 * unit + 1 && child <= current->count; child++)
        if (lw_group_post(group, visit, as_arg(child), NULL) != LW_OK)
            return lw_fail(LW_NO_MEMORY, NULL);
    current->task(unit);
    return lw_ok(NULL, NULL);
}

static void tree(void *runtime, const struct workload *work)
{
    begin(work);
    group = lw_group_new(lw_lane_get(runtime, "compute"), LW_NORMAL);
    if (lw_group_post(group, visit, as_arg(1), NULL) != LW_OK)
        lw_group_cancel(group);
    end_after(lw_group_close(group));
}

static void run_message(void *unit)
{
    current->message((size_t)unit);
}

static void strands(void *runtime, const struct workload *work)
{
    lw_lane *lane = lw_lane_get(runtime, "io");
    lw_lane **keys = must(calloc(work->keys, sizeof(lw_lane *)));
    for (size_t key = 0; key < work->keys; key++)
        keys[key] = must(lw_strand_new(lane, 1));
    begin(work);
    for (size_t unit = 1; unit <= work->count; unit++)
        if (lw_post(keys[unit % work->keys], LW_NORMAL, run_message, as_arg(unit), NULL) != LW_OK)
            break;
    end_after(lw_lane_idle(lane));
    for (size_t key = 0; key < work->keys; key++)
        lw_strand_close(keys[key]);
    free((void *)keys);
}

static lw_result next_item(void *unused)
{
    (void)unused;
    return lw_ok(as_arg(current->source()), NULL);
}

#define STAGE(name, index)                                                                         \
    static lw_result name(void *item, void *unused)                                                \
    {                                                                                              \
        (void)unused;                                                                              \
        return lw_ok(as_arg(current->stage(index, (size_t)item)), NULL);                           \
    }
STAGE(first_stage, 0)
STAGE(second_stage, 1)
STAGE(third_stage, 2)

static lw_result sink_item(void *item, void *unused)
{
    (void)unused;
    current->sink((size_t)item);
    return lw_ok(NULL, NULL);
}

static void pipeline(void *runtime, const struct workload *work)
{
    lw_lane *lane = lw_lane_get(runtime, "compute");
    const lw_stage stages[PIPELINE_STAGES + 1] = {
        {.lane = lane, .fn = first_stage},
        {.lane = lane, .fn = second_stage},
        {.lane = lane, .fn = third_stage},
        {.lane = lane, .fn = sink_item, .in_order = true}};
    begin(work);
    end_after(lw_pipeline(lane, next_item, stages, COUNT_OF(stages), work->window, NULL, NULL));
}

static lw_result fire(void *unit)
{
    current->fire((size_t)unit);
    return lw_ok(NULL, NULL);
}

static void timers(void *runtime, const struct workload *work)
{
    lw_lane *lane = lw_lane_get(runtime, "io");
    begin(work);
    lw_later **handles = must(calloc(work->count, sizeof(lw_later *)));
    for (size_t unit = 1; unit <= work->count; unit++)
        handles[unit - 1] = lw_after(lane, LW_NORMAL, LW_MS(timer_delay_ms((uint32_t)unit)), fire,
                                     as_arg(unit), NULL);
    work->weigh();
    for (size_t unit = 1; unit <= work->count; unit++) {
        if (lw_cancel(handles[unit - 1]))
            work->task(unit);
        lw_unref(handles[unit - 1]);
    }
    free((void *)handles);
    work->stop();
}

static void lateness(void *runtime, const struct workload *work)
{
    lw_lane *lane = lw_lane_get(runtime, "io");
    lw_later *last = NULL;
    begin(work);
    for (size_t unit = 1; unit <= work->count; unit++) {
        lw_unref(last);
        last = lw_at(lane, LW_NORMAL, work->due(unit), fire, as_arg(unit), NULL);
    }
    end_after(last);
}

static void idle(void *unopened, const struct workload *work)
{
    (void)unopened;
    work->start();
    lw_runtime *runtime = lw_open(NULL, NULL);
    work->weigh();
    if (runtime && lw_close(runtime) == LW_OK)
        work->task(1);
    work->stop();
}

const struct contender laneway_contender = {
    "laneway", open_runtime, {tasks, tree, strands, pipeline, timers, lateness, idle}};
