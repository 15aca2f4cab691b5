/* GLib: an exclusive GThreadPool, and sources on a main context that the caller owns. */
#include "lane/peer_pool.h"
#include "pattern/workload.h"

#include <glib.h>

static const struct workload *current;
static size_t unfired;

static void run_task(gpointer unit, gpointer unused)
{
    (void)unused;
    current->task(GPOINTER_TO_SIZE(unit));
}

void *pattern_open(unsigned threads)
{
    return g_thread_pool_new(run_task, NULL, (gint)threads, TRUE, NULL);
}

static gpointer as_data(size_t unit)
{
    return GSIZE_TO_POINTER(unit); /* NOLINT(performance-no-int-to-ptr) */
}

void pattern_tasks(void *pool, const struct workload *work)
{
    current = work;
    work->start();
    for (size_t unit = 1; unit <= work->count; unit++)
        (void)g_thread_pool_push(pool, as_data(unit), NULL);
    work->stop();
}

static gboolean fire(gpointer unit)
{
    current->fire(GPOINTER_TO_SIZE(unit));
    unfired--;
    return G_SOURCE_REMOVE;
}

static GSource *arm(size_t unit, guint ms)
{
    GSource *timer = g_timeout_source_new(ms);
    g_source_set_callback(timer, fire, as_data(unit), NULL);
    g_source_attach(timer, NULL);
    return timer;
}

/* No loop runs, which favours GLib: each turn of one would look at every timer. */
void pattern_timers(void *pool, const struct workload *work)
{
    (void)pool;
    current = work;
    work->start();
    GSource **timers = g_new(GSource *, work->count);
    for (size_t unit = 1; unit <= work->count; unit++)
        timers[unit - 1] = arm(unit, timer_delay_ms((uint32_t)unit));
    work->weigh();
    for (size_t unit = 1; unit <= work->count; unit++) {
        g_source_destroy(timers[unit - 1]);
        g_source_unref(timers[unit - 1]);
        work->task(unit);
    }
    g_free((void *)timers);
    work->stop();
}

void pattern_lateness(void *pool, const struct workload *work)
{
    (void)pool;
    current = work;
    work->start();
    for (size_t unit = 1; unit <= work->count; unit++) {
        GSource *timer = arm(unit, 0);
        g_source_set_ready_time(timer, (gint64)(work->due(unit) / 1000 + 1));
        g_source_unref(timer);
    }
    for (unfired = work->count; unfired;)
        (void)g_main_context_iteration(NULL, TRUE);
    work->stop();
}
