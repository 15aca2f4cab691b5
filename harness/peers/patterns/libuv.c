/* libuv: its thread pool and timers, on a loop that the caller runs. Requests and handles lie in
 * one array, so a unit is known by its place there. */
#include "lane/peer_pool.h"
#include "pattern/workload.h"

#include <stdio.h>
#include <stdlib.h>
#include <uv.h>

static const struct workload *current;
static void *array;

void *pattern_open(unsigned threads)
{
    char count[16];
    (void)snprintf(count, sizeof count, "%u", threads);
    return uv_os_setenv("UV_THREADPOOL_SIZE", count) == 0 ? uv_default_loop() : NULL;
}

static void *begin(const struct workload *work, size_t size)
{
    current = work;
    work->start();
    array = calloc(work->count + 1, size);
    if (!array)
        abort();
    return array;
}

static void end(uv_loop_t *loop)
{
    (void)uv_run(loop, UV_RUN_DEFAULT);
    free(array);
    current->stop();
}

static void run_task(uv_work_t *request)
{
    current->task((size_t)(request - (uv_work_t *)array));
}

void pattern_tasks(void *loop, const struct workload *work)
{
    uv_work_t *requests = begin(work, sizeof *requests);
    for (size_t unit = 1; unit <= work->count; unit++)
        (void)uv_queue_work(loop, &requests[unit], run_task, NULL);
    end(loop);
}

static void fire(uv_timer_t *timer)
{
    current->fire((size_t)(timer - (uv_timer_t *)array));
    uv_close((uv_handle_t *)timer, NULL);
}

static void arm(uv_loop_t *loop, uv_timer_t *timer, uint64_t ms)
{
    if (uv_timer_init(loop, timer) != 0 || uv_timer_start(timer, fire, ms, 0) != 0)
        abort();
}

static void note_cancelled(uv_handle_t *timer)
{
    current->task((size_t)((uv_timer_t *)timer - (uv_timer_t *)array));
}

void pattern_timers(void *loop, const struct workload *work)
{
    uv_timer_t *timers = begin(work, sizeof *timers);
    for (size_t unit = 1; unit <= work->count; unit++)
        arm(loop, &timers[unit], timer_delay_ms((uint32_t)unit));
    work->weigh();
    for (size_t unit = 1; unit <= work->count; unit++)
        uv_close((uv_handle_t *)&timers[unit], note_cancelled);
    end(loop);
}

/* The loop's time is in whole milliseconds, and no later than when it was opened. */
void pattern_lateness(void *loop, const struct workload *work)
{
    uv_timer_t *timers = begin(work, sizeof *timers);
    for (size_t unit = 1; unit <= work->count; unit++)
        arm(loop, &timers[unit], work->due(unit) / LW_MS(1) + 1 - uv_now(loop));
    end(loop);
}
