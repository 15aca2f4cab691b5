/* Each pattern as ordinary calls on one thread. */
#include "pattern/contenders.h"

#include <errno.h>
#include <time.h>

static void *open_nothing(unsigned threads)
{
    (void)threads;
    static char nothing;
    return &nothing;
}

static void call_each(const struct workload *work, void (*call)(size_t unit))
{
    work->start();
    for (size_t unit = 1; unit <= work->count; unit++)
        call(unit);
    work->stop();
}

static void tasks(void *self, const struct workload *work)
{
    (void)self;
    call_each(work, work->task);
}

static void strands(void *self, const struct workload *work)
{
    (void)self;
    call_each(work, work->message);
}

static void visit(const struct workload *work, size_t unit)
{
    for (size_t child = 2 * unit; child <= 2 * unit + 1 && child <= work->count; child++)
        visit(work, child);
    work->task(unit);
}

static void tree(void *self, const struct workload *work)
{
    (void)self;
    work->start();
    visit(work, 1);
    work->stop();
}

static void pipeline(void *self, const struct workload *work)
{
    (void)self;
    work->start();
    for (size_t item; (item = work->source());) {
        for (size_t stage = 0; stage < PIPELINE_STAGES; stage++)
            item = work->stage(stage, item);
        work->sink(item);
    }
    work->stop();
}

static void lateness(void *self, const struct workload *work)
{
    (void)self;
    work->start();
    for (size_t unit = 1; unit <= work->count; unit++) {
        uint64_t due = work->due(unit);
        struct timespec time = {(time_t)(due / LW_SECONDS(1)), (long)(due % LW_SECONDS(1))};
        while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &time, NULL) == EINTR)
            continue;
        work->fire(unit);
    }
    work->stop();
}

const struct contender plain_contender = {"plain",
                                          open_nothing,
                                          {[TASKS] = tasks,
                                           [TREE] = tree,
                                           [STRANDS] = strands,
                                           [PIPELINE] = pipeline,
                                           [LATENESS] = lateness}};
