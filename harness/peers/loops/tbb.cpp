// oneTBB's parallel_for with its default partitioner. Built with AFFINITY, it has the one that
// sends each range back to the thread that last ran it, for loops that repeat over the same data.
#include "scatter/driver.h"

#include <oneapi/tbb/blocked_range.h>
#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/parallel_invoke.h>

#include <new>

namespace
{

struct Loop {
    explicit Loop(unsigned threads) : limit(tbb::global_control::max_allowed_parallelism, threads)
    {
    }

    tbb::global_control limit;
#ifdef AFFINITY
    tbb::affinity_partitioner partitioner;
#else
    tbb::auto_partitioner partitioner;
#endif
};

void *open_loop(unsigned threads)
{
    return new (std::nothrow) Loop(threads);
}

void run(void *self, size_t count, size_t batch, lw_range_fn fn, void *arg)
{
    using Range = tbb::blocked_range<size_t>;
    auto body = [fn, arg](const Range &range) { fn(range.begin(), range.end(), arg); };
    if (batch)
        tbb::parallel_for(Range(0, count, batch), body, tbb::simple_partitioner());
    else
        tbb::parallel_for(Range(0, count), body, static_cast<Loop *>(self)->partitioner);
}

#ifndef AFFINITY
void join(void *, lw_run_fn a, void *a_arg, lw_run_fn b, void *b_arg)
{
    // The last function is the one that runs on the caller.
    tbb::parallel_invoke([b, b_arg] { b(b_arg); }, [a, a_arg] { a(a_arg); });
}
#endif

void close_loop(void *self)
{
    delete static_cast<Loop *>(self);
}

} // namespace

#ifdef AFFINITY
const struct loop_driver harness_loop = {open_loop, run, close_loop, nullptr, nullptr, nullptr};
#else
const struct loop_driver harness_loop = {open_loop, run, close_loop, nullptr, join, run};
#endif
