/* OpenMP's parallel for, over ranges so that the inner loop is the same code as everyone's. Static
 * gives each thread one range; built with DYNAMIC, threads take the next as they come free. */
#include "scatter/driver.h"

#include <omp.h>

static size_t team_size;

static void *open_team(unsigned threads)
{
    omp_set_dynamic(0);
    omp_set_num_threads((int)threads);
    team_size = threads;
    return &team_size;
}

static void run(void *self, size_t count, size_t batch, lw_range_fn fn, void *arg)
{
    (void)self;
#ifdef DYNAMIC
    size_t step = batch_or_share(batch, count, team_size, BALANCING_RANGES);
#pragma omp parallel for schedule(dynamic)
#else
    size_t step = batch_or_share(batch, count, team_size, 1);
#pragma omp parallel for schedule(static)
#endif
    for (size_t from = 0; from < count; from += step)
        fn(from, count - from < step ? count : from + step, arg);
}

static void close_team(void *self)
{
    (void)self;
}

const struct loop_driver harness_loop = {.open = open_team, .run = run, .close = close_team};
