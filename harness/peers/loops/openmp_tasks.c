/* OpenMP's tasks inside one parallel region, which is how it nests and recurses. Function pointers
 * are firstprivate by name, since clang 14 crashes when that is left implicit. */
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

static void enter(void *self, lw_run_fn root, void *arg)
{
    (void)self;
#pragma omp parallel
#pragma omp single nowait
    root(arg);
}

/* a runs at once, but as a task, or a taskwait inside it would also wait for b. */
static void join(void *self, lw_run_fn a, void *a_arg, lw_run_fn b, void *b_arg)
{
    (void)self;
#pragma omp task firstprivate(b, b_arg)
    b(b_arg);
#pragma omp task if (0) firstprivate(a, a_arg)
    a(a_arg);
#pragma omp taskwait
}

static void run_nested(void *self, size_t count, size_t batch, lw_range_fn fn, void *arg)
{
    (void)self;
    size_t step = batch_or_share(batch, count, team_size, BALANCING_RANGES);
#pragma omp taskloop grainsize(1) firstprivate(fn, arg)
    for (size_t from = 0; from < count; from += step)
        fn(from, count - from < step ? count : from + step, arg);
}

static void run(void *self, size_t count, size_t batch, lw_range_fn fn, void *arg)
{
#pragma omp parallel
#pragma omp single nowait
    run_nested(self, count, batch, fn, arg);
}

static void close_team(void *self)
{
    (void)self;
}

const struct loop_driver harness_loop = {open_team, run, close_team, enter, join, run_nested};
