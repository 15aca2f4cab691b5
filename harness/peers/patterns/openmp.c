/* OpenMP's tasks. The barrier that ends a parallel region waits for all of them. */
#include "pattern/workload.h"

#include <omp.h>

static const struct workload *current;

void *pattern_open(unsigned threads)
{
    omp_set_dynamic(0);
    omp_set_num_threads((int)threads);
    return (void *)&current;
}

static void in_a_team(const struct workload *work, void (*root)(size_t unit))
{
    current = work;
    work->start();
#pragma omp parallel
#pragma omp single nowait
    root(1);
    work->stop();
}

static void post_from(size_t first)
{
    for (size_t unit = first; unit <= current->count; unit++) {
#pragma omp task firstprivate(unit)
        current->task(unit);
    }
}

void pattern_tasks(void *self, const struct workload *work)
{
    (void)self;
    in_a_team(work, post_from);
}

static void visit(size_t unit)
{
    for (size_t child = 2 * unit; child <= 2 * unit + 1 && child <= current->count; child++) {
#pragma omp task firstprivate(child)
        visit(child);
    }
    current->task(unit);
}

void pattern_tree(void *self, const struct workload *work)
{
    (void)self;
    in_a_team(work, visit);
}
